"""Database rows as the fields of a protobuf message, and records as a statement's JSON."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import orjson
import sqlalchemy as sa
from google.protobuf.timestamp_pb2 import Timestamp

from shared.enums import WireEnum

Row = sa.Row[*tuple[Any, ...]]

_EPOCH = datetime.fromtimestamp(0, UTC)


def as_fields(row: Row, *names: str) -> dict[str, Any]:
    """Each name is that of both a column and a field."""
    columns = row._mapping
    return {name: _to_wire(columns[name]) for name in names}


def as_json(value: object) -> str:
    return orjson.dumps(value).decode()


def timestamp(time: datetime) -> Timestamp:
    """In a quarter of the time that protobuf takes over a datetime."""
    since = time - _EPOCH
    return Timestamp(seconds=since.days * 86_400 + since.seconds, nanos=since.microseconds * 1000)


def _to_wire(value: object) -> object:
    if isinstance(value, datetime):
        return timestamp(value)
    if isinstance(value, WireEnum):
        return value.wire
    return str(value) if isinstance(value, UUID) else value
