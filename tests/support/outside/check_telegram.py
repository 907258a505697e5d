"""A case is {method, arguments} and, if it is to be checked too, the reply."""

import json
import sys

from aiogram import methods
from pydantic import BaseModel, ValidationError


def unknown_keys(model):
    inner = (value for value in vars(model).values() if isinstance(value, BaseModel))
    return [*model.model_extra, *(key for value in inner for key in unknown_keys(value))]


def objection(method, arguments, reply=None):
    model = getattr(methods, method[0].upper() + method[1:])
    try:
        unknown = unknown_keys(model(**arguments))
        if reply:
            methods.Response[model.__returning__].model_validate(reply)
    except ValidationError as error:
        return str(error)
    return f"unknown arguments: {unknown}" if unknown else None


json.dump([objection(**case) for case in json.load(sys.stdin)], sys.stdout)
