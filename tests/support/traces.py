"""Searches for what an erasure should have removed, and does the workers' part of one."""

import psycopg
from psycopg import sql

from waybill.v1.common_pb2 import ERASURE_STATE_DONE

_TABLES = """
    SELECT relname FROM pg_class
    WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'p')
      AND NOT relispartition
"""


def tables_with(db, *texts):
    """The tables of the service's schema in which any of these stands, in any column."""
    search = sql.SQL("SELECT FROM {} AS r WHERE r::text ILIKE ANY (%s) LIMIT 1")
    patterns = [f"%{text}%" for text in texts]
    with psycopg.connect(db.conninfo) as connection:
        return {
            name
            for (name,) in connection.execute(_TABLES).fetchall()
            if connection.execute(search.format(sql.Identifier(name)), [patterns]).rowcount
        }


def exhaust(run_once):
    while run_once():
        pass


def is_done(erasure):
    return erasure.state == ERASURE_STATE_DONE
