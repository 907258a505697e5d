"""Searches for what an erasure should have removed, and does the workers' part of one."""

import base64
import subprocess
from contextlib import closing

import psycopg
from psycopg import sql

from waybill.devstack.programs import install_programs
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


def in_dump(database_url, *texts):
    """The lines of `pg_dump`'s output that hold any of these, as text, hexadecimal or base64."""
    command = [install_programs() / "pg_dump", "--dbname", database_url]
    dump = subprocess.run(command, capture_output=True, check=True).stdout.lower()
    wanted = [spelling.lower() for text in texts for spelling in _spellings(text.encode())]
    return [line[:200] for line in dump.splitlines() if any(each in line for each in wanted)]


def in_buckets(store, *texts):
    """The objects, in any bucket, whose key, metadata or bytes hold any of these."""
    found = []
    for bucket in store.list_buckets():
        for entry in store.list_objects(bucket.name, recursive=True):
            with closing(store.get_object(bucket.name, entry.object_name)) as body:
                whole = f"{entry.object_name} {body.headers}".encode() + body.read()
            if any(text.encode() in whole for text in texts):
                found.append(f"{bucket.name}/{entry.object_name}")
    return found


def _spellings(raw):
    shifted = (raw[start:][: (len(raw) - start) // 3 * 3] for start in range(3))
    return [raw, raw.hex().encode(), *map(base64.b64encode, shifted)]
