"""Whether Postgres, as the settings reach it, can carry the service."""

import secrets
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from shared import migrations
from shared.db.connections import Database, explaining_faults
from shared.db.sessions import Address
from shared.doctor.report import Finding, expect
from shared.process.settings import ServiceSettings

OLDEST_POSTGRES = 15
_NOTIFICATION_SECONDS = 3
_FACTS = """
    SELECT current_setting('server_version_num')::int / 10000 AS version, current_user AS role,
           current_setting('transaction_read_only')::bool AS is_read_only,
           current_setting('is_superuser')::bool AS is_superuser,
           EXISTS (SELECT FROM pg_extension WHERE extname = 'btree_gin'
                   AND extnamespace = to_regnamespace('public')) AS has_extension
"""


def examine(settings: ServiceSettings, schema: str, scripts: Path) -> Iterator[Finding]:
    address = Address(settings, schema)
    with migrations.connect(address, schema) as conn:
        facts = conn.exec_driver_sql(_FACTS).one()
    route = "through a pooler" if address.is_pooler else "directly"
    yield expect(
        facts.version >= OLDEST_POSTGRES,
        f"Postgres {facts.version} is reached {route}, as {facts.role}.",
        f"Postgres {facts.version} is too old. Upgrade it to {OLDEST_POSTGRES} or later.",
    )
    if facts.is_superuser:
        yield Finding(None, "The role is a superuser. Use the one that `waybill provision` makes.")
    if not facts.has_extension:
        yield Finding(False, "The extension btree_gin is not in public. Run `waybill provision`.")
    if facts.is_read_only:
        yield Finding(False, "It is read-only. Point WAYBILL_DATABASE_URL at the primary.")
        return
    yield _notifications(settings, schema)
    migrations.require_current(settings, schema, scripts)
    yield Finding(True, f"The schema '{schema}' is up to date.")


def _notifications(settings: ServiceSettings, schema: str) -> Finding:
    direct = Address(settings, schema, direct=True)
    if direct.is_pooler:
        return Finding(
            None,
            f"New work is found only by polling, every {settings.poll_seconds:g} s. "
            "Set WAYBILL_DATABASE_DIRECT_URL to have it start at once.",
        )
    with migrations.connect(direct, schema):
        channel = f"doctor_{secrets.token_hex(8)}"
    with closing(Database(settings, schema)) as db, explaining_faults(), db.open() as listener:
        listener.execute(f"LISTEN {channel}")
        db.fetch("SELECT pg_notify(%(channel)s, '')", {"channel": channel})
        heard = list(listener.notifies(timeout=_NOTIFICATION_SECONDS, stop_after=1))
    return expect(
        heard,
        "Notifications arrive.",
        f"No notification arrived. {direct.variable} must lead to the service's own database, "
        "and not through a pooler.",
    )
