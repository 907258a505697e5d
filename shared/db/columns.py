"""Shorthands for table definitions and queries."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

NAMING = {
    "pk": "%(table_name)s_pkey",
    "fk": "%(table_name)s_%(referred_table_name)s_fkey",
    "ck": "%(table_name)s_%(constraint_name)s",
}
Timestamp = sa.DateTime(timezone=True)


def required(name: str, type_: Any = sa.Text, default: str | None = None) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False, server_default=default)


def time_now(name: str) -> sa.Column[datetime]:
    return sa.Column(name, Timestamp, nullable=False, server_default=sa.func.now())


def age(time: sa.ColumnElement[Any]) -> sa.ColumnElement[timedelta]:
    return sa.type_coerce(sa.func.now() - time, sa.Interval)
