"""Keyset paging, with tokens that are bound to the filters they were made for."""

import base64
import hashlib
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Generic, TypeVar
from uuid import UUID

import sqlalchemy as sa
from pydantic import AwareDatetime, Field, FiniteFloat, TypeAdapter
from pydantic_core import to_json

from shared.db.rows import Row
from shared.errors import InvalidArgument

T = TypeVar("T")

# A token comes from outside: these types admit only values that Postgres will take.
TokenInt = Annotated[int, Field(ge=0, lt=2**63)]
TokenText = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_POSITION_TYPES: list[tuple[type[sa.types.TypeEngine[Any]], Any]] = [
    (sa.Uuid, UUID),
    (sa.BigInteger, TokenInt),
    (sa.Integer, Annotated[int, Field(ge=0, lt=2**31)]),
    (sa.Float, FiniteFloat),
    (sa.DateTime, AwareDatetime),
    (sa.String, TokenText),
]

_adapter = cache(TypeAdapter)


@dataclass(frozen=True)
class PageRequest:
    size: int
    token: str
    # A digest of the request's type, tenant and filters.
    scope: bytes
    token_field: str = "page_token"

    def position(self, shape: Any) -> Any:
        """What `token_for` was given, checked to be of type `shape`; None on the first page."""
        if not self.token:
            return None
        try:
            raw = base64.urlsafe_b64decode(self.token)
            if raw.startswith(self.scope):
                return _adapter(shape).validate_json(raw.removeprefix(self.scope))
        except ValueError:
            pass
        raise InvalidArgument(
            (self.token_field, "must come from a reply to a request with the same filters")
        )

    def token_for(self, position: object) -> str:
        return base64.urlsafe_b64encode(self.scope + to_json(position)).decode()


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    next_token: str


def scope_of(*parts: object) -> bytes:
    return hashlib.sha256(to_json(parts)).digest()[:9]


def paginate(
    conn: sa.Connection,
    query: sa.Select[*tuple[Any, ...]],
    page: PageRequest,
    *key: sa.ColumnElement[Any],
    ascending: bool = False,
) -> Page[Row]:
    """One page of `query` in the order of `key`, which is unique and among its columns."""
    is_beyond, order = (operator.gt, sa.asc) if ascending else (operator.lt, sa.desc)
    if (after := page.position(tuple[*map(_position_type, key)])) is not None:  # type: ignore[misc]
        values = (sa.literal(value, column.type) for column, value in zip(key, after, strict=True))
        query = query.where(is_beyond(sa.tuple_(*key), sa.tuple_(*values)))
    rows = conn.execute(query.order_by(*map(order, key)).limit(page.size + 1)).all()
    return page_of(rows, page, *key)


def page_of(rows: Sequence[Row], page: PageRequest, *key: sa.ColumnElement[Any]) -> Page[Row]:
    """`rows` hold one more than the page, if there is more."""
    if len(rows) <= page.size:
        return Page(rows, "")
    last = rows[page.size - 1]._mapping
    return Page(rows[: page.size], page.token_for([last[column] for column in key]))


def _position_type(column: sa.ColumnElement[Any]) -> Any:
    return next(shape for type_, shape in _POSITION_TYPES if isinstance(column.type, type_))
