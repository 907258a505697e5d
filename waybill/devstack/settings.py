"""Reads `WAYBILL_*` settings from where the services read them."""

from collections.abc import Mapping
from pathlib import Path

from waybill.devstack.errors import StackError


def setting(environment: Mapping[str, str], name: str) -> str | None:
    """The text of the file that NAME_FILE names, or else the variable NAME."""
    if not (path := environment.get(f"{name}_FILE")):
        return environment.get(name) or None
    try:
        value = Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise StackError(f"{name}_FILE: cannot read {path} as text") from error
    if not value:
        raise StackError(f"{name}_FILE: {path} is empty")
    return value


def required_setting(environment: Mapping[str, str], name: str) -> str:
    if value := setting(environment, name):
        return value
    raise StackError(f"{name} is not set")
