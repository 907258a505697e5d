"""Reads `WAYBILL_*` settings from where the services read them."""

from collections.abc import Mapping
from pathlib import Path

from waybill.devstack.errors import StackError


def setting(environment: Mapping[str, str], name: str) -> str | None:
    """The variable, or else the file of that name, in either case, in WAYBILL_SECRETS_DIR."""
    if value := environment.get(name):
        return value
    if folder := environment.get("WAYBILL_SECRETS_DIR"):
        for file in Path(folder).iterdir():
            if file.name.upper() == name:
                return file.read_text(encoding="utf-8").strip()
    return None


def required_setting(environment: Mapping[str, str], name: str) -> str:
    if value := setting(environment, name):
        return value
    raise StackError(f"{name} is not set")
