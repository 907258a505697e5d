"""Whom the current call is for, so that what calls compete for can be shared out by tenant."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Tenancy(NamedTuple):
    tenant_id: str
    # Whether other tenants have called this process lately.
    has_neighbours: bool


# Background work is one more tenant, with no name.
_BACKGROUND = Tenancy("", has_neighbours=False)
_current = ContextVar("tenancy", default=_BACKGROUND)


@contextmanager
def acting_for(tenant_id: str, *, has_neighbours: bool) -> Iterator[None]:
    token = _current.set(Tenancy(tenant_id, has_neighbours))
    try:
        yield
    finally:
        _current.reset(token)


def current() -> Tenancy:
    return _current.get()
