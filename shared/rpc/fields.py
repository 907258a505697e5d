"""Reads a request's fields, and reports together all that break a rule."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, Literal, Self, TypeVar, overload
from uuid import UUID

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from shared.db.paging import PageRequest, scope_of
from shared.enums import WireEnum
from shared.errors import InvalidArgument
from shared.process.settings import ServiceSettings
from shared.rpc.identity import Caller

E = TypeVar("E", bound=WireEnum)

DEFAULT_PAGE_SIZE = 50
# For ids and names that callers choose.
MAX_NAME_LENGTH = 255
_MAX_SECONDS = 10**9
_NOT_FILTERS = {"page_size", "page_token", "after", "wait", "operation_id"}


def unstorable(message: Message, path: str = "") -> Iterator[tuple[str, str]]:
    """What no request may hold: NUL, which Postgres cannot store, and unknown enum values."""
    for field, value in message.ListFields():
        name = path + field.name
        values = value if field.is_repeated else (value,)
        if field.type == FieldDescriptor.TYPE_STRING:
            if any("\0" in text for text in values):
                yield name, "must not contain NUL"
        elif field.enum_type:
            if any(number not in field.enum_type.values_by_number for number in values):
                yield name, f"must be a value of {field.enum_type.name}"
        elif field.message_type:
            for child in values:
                yield from unstorable(child, f"{name}.")


class Fields:
    """Raises InvalidArgument at the end of its `with` block; until then values are provisional."""

    def __init__(self, request: Message, settings: ServiceSettings) -> None:
        self._request = request
        self._settings = settings
        self._violations: list[tuple[str, str]] = []
        self._path = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._violations and not error_type:
            raise InvalidArgument(*self._violations)

    def check(self, holds: object, name: str, rule: str) -> None:
        if not holds:
            self._violations.append((self._path + name, rule))

    def text(self, name: str, limit: int = MAX_NAME_LENGTH, *, required: bool = False) -> str:
        text: str = self._get(name)
        self.check(text or not required, name, "is required")
        self.check(len(text) <= limit, name, f"must have at most {limit} characters")
        return text

    def texts(self, name: str, count: int, limit: int) -> list[str]:
        texts = list(self._get(name))
        self.check(len(texts) <= count, name, f"must have at most {count} entries")
        self.check(
            all(0 < len(text) <= limit for text in texts),
            name,
            f"must have entries of 1 to {limit} characters",
        )
        return texts

    def uuid(self, name: str) -> UUID:
        text = self._get(name)
        try:
            return UUID(text)
        except ValueError:
            self.check(False, name, "must be a UUID" if text else "is required")
            return UUID(int=0)

    def optional_uuid(self, name: str) -> UUID | None:
        return self.uuid(name) if self._get(name) else None

    def positive(self, name: str, *, required: bool = True) -> int:
        """0 when it is optional and not set."""
        number: int = self._get(name)
        self.check(number or not required, name, "is required")
        self.check(number >= 0, name, "must be positive")
        return number

    def enum(self, name: str, enum: type[E]) -> E:
        value = self._to_enum(name, enum, self._get(name))
        self.check(value, name, "is required")
        return value or next(iter(enum))

    def enums(self, name: str, enum: type[E]) -> frozenset[E]:
        values = {self._to_enum(name, enum, number) for number in set(self._get(name))}
        self.check(None not in values, name, "must not hold UNSPECIFIED")
        return frozenset(filter(None, values))

    @overload
    def time(self, name: str, *, required: Literal[True]) -> datetime: ...
    @overload
    def time(self, name: str) -> datetime | None: ...
    def time(self, name: str, *, required: bool = False) -> datetime | None:
        if not self._request.HasField(name):
            self.check(not required, name, "is required")
            return None
        try:
            time: datetime = self._get(name).ToDatetime(UTC)
        except (ValueError, OverflowError):
            self.check(False, name, "must be a time in the years 1 to 9999")
            return None
        return time

    def duration(self, name: str) -> timedelta | None:
        if not self._request.HasField(name):
            return None
        given = self._get(name)
        is_valid = 0 <= given.seconds < _MAX_SECONDS and 0 <= given.nanos < 10**9
        self.check(is_valid, name, f"must be from 0 to {_MAX_SECONDS} seconds")
        return given.ToTimedelta() if is_valid else timedelta()

    def mask(self, *editable: str) -> Sequence[str]:
        """The fields that update_mask names or, without one, those that are set."""
        paths = set(self._get("update_mask.paths")) or {n for n in editable if self._get(n)}
        self.check(
            paths and paths <= set(editable),
            "update_mask",
            f"must name one or more of {', '.join(editable)}",
        )
        return [name for name in editable if name in paths]

    def operation_id(self, *, required: bool = False) -> str:
        return self.text("operation_id", self._settings.max_operation_id_length, required=required)

    def wait(self) -> float:
        limit = self._settings.max_wait_seconds
        wait = self._get("wait")
        seconds: float = wait.seconds + wait.nanos / 1e9
        self.check(0 <= seconds <= limit, "wait", f"must be from 0 to {limit:g} seconds")
        return seconds

    def page(self, caller: Caller, token_field: str = "page_token") -> PageRequest:
        limit = self._settings.max_page_size
        size = self._get("page_size")
        self.check(0 <= size <= limit, "page_size", f"must be from 0 to {limit}")
        filters = [
            (field.number, sorted(value) if field.is_repeated else value)
            for field, value in self._request.ListFields()
            if field.name not in _NOT_FILTERS
        ]
        scope = scope_of(self._request.DESCRIPTOR.name, caller.tenant_id, filters)
        size = size or min(DEFAULT_PAGE_SIZE, limit)
        return PageRequest(size, self._get(token_field), scope, token_field)

    def each(self, name: str, limit: int) -> list["Fields"]:
        """For the messages in a repeated field. Their violations are reported with ours."""
        entries = self._get(name)
        self.check(len(entries) <= limit, name, f"must have at most {limit} entries")
        children = [Fields(entry, self._settings) for entry in entries[:limit]]
        for index, child in enumerate(children):
            child._violations, child._path = self._violations, f"{self._path}{name}[{index}]."
        return children

    def _get(self, name: str) -> Any:
        return attrgetter(name)(self._request)

    def _to_enum(self, name: str, enum: type[E], number: int) -> E | None:
        values = self._request.DESCRIPTOR.fields_by_name[name].enum_type
        assert values
        return enum.__members__.get(
            values.values_by_number[number].name.removeprefix(enum.prefix())
        )
