"""Database rows as the fields of a protobuf message, and records as a statement's JSON."""

from typing import Any
from uuid import UUID

import sqlalchemy as sa
from pydantic_core import to_json

from shared.enums import WireEnum

Row = sa.Row[*tuple[Any, ...]]


def as_fields(row: Row, *names: str) -> dict[str, Any]:
    """Each name is that of both a column and a field."""
    columns = row._mapping
    return {name: _to_wire(columns[name]) for name in names}


def as_json(value: object) -> str:
    return to_json(value).decode()


def _to_wire(value: object) -> object:
    if isinstance(value, WireEnum):
        return value.wire
    return str(value) if isinstance(value, UUID) else value
