"""Enums that are stored by name and mirror a protobuf enum."""

import re
from enum import StrEnum
from functools import cached_property
from typing import Self

import sqlalchemy as sa

UNKNOWN_NAME = "UNSPECIFIED"


class WireEnum(StrEnum):
    """`DeliveryState.SENT` is "SENT" in the database and DELIVERY_STATE_SENT on the wire."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    @classmethod
    def prefix(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).upper() + "_"

    @classmethod
    def read(cls, stored: str) -> Self:
        """A later release's value equals no member, is UNSPECIFIED on the wire, and stays as it is
        when written back. So to every rule it is neither approved nor visible."""
        if stored in cls.__members__:
            return cls[stored]
        unknown = str.__new__(cls, stored)
        unknown._name_, unknown._value_ = UNKNOWN_NAME, stored
        return unknown

    @property
    def known(self) -> bool:
        return self.name != UNKNOWN_NAME

    @cached_property
    def wire(self) -> str:
        return self.prefix() + self.name


def wire(value: WireEnum | None) -> str | None:
    return value.wire if value else None


class _EnumAsText(sa.TypeDecorator[WireEnum]):
    impl = sa.String
    cache_ok = True

    def __init__(self, enum: type[WireEnum]) -> None:
        super().__init__()
        self.enum = enum

    def process_bind_param(self, value: WireEnum | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> WireEnum | None:
        return None if value is None else self.enum.read(value)


def enum_column(enum: type[WireEnum]) -> sa.TypeDecorator[WireEnum]:
    """Plain text, so that a new value needs no migration."""
    return _EnumAsText(enum)
