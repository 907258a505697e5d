"""Enums that are stored by name and mirror a protobuf enum."""

import re
from enum import StrEnum
from functools import cached_property

import sqlalchemy as sa


class WireEnum(StrEnum):
    """`DeliveryState.SENT` is "SENT" in the database and DELIVERY_STATE_SENT on the wire."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    @classmethod
    def prefix(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).upper() + "_"

    @cached_property
    def wire(self) -> str:
        return self.prefix() + self.name


def wire(value: WireEnum | None) -> str | None:
    return value.wire if value else None


def enum_column(enum: type[WireEnum]) -> sa.Enum:
    """Plain text, so that a new value needs no migration."""
    return sa.Enum(enum, native_enum=False, length=None)
