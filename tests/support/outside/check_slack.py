"""A case is {method, arguments}."""

import inspect
import json
import sys

from slack_sdk import WebClient
from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block


def objection(method, arguments):
    known = inspect.signature(getattr(WebClient, method.replace(".", "_"))).parameters
    if unknown := set(arguments) - set(known):
        return f"unknown arguments: {unknown}"
    for block in arguments.get("blocks", []):
        try:
            if Block.parse(block).to_dict() != block:
                return f"not kept as it is: {block}"
        except SlackObjectFormationError as error:
            return str(error)
    return None


json.dump([objection(**case) for case in json.load(sys.stdin)], sys.stdout)
