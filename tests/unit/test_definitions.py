"""What is written down twice agrees: tables with migrations, and enums with protos."""

import psycopg
import pytest
import sqlalchemy as sa

import approval_svc.db.tables
import approval_svc.wiring
import community_svc.db.tables
import community_svc.wiring
from shared.enums import WireEnum
from tests.support.approval import approval_settings
from tests.support.community_world import community_settings
from waybill.v1 import common_pb2, community_post_pb2, errors_pb2, media_approval_pb2

DEFINITIONS = sa.text("""
    WITH ours AS (
        SELECT oid, relname FROM pg_class
        WHERE relnamespace = CAST(:schema AS regnamespace) AND relkind IN ('r', 'p')
          AND NOT relispartition AND relname !~ '^(procrastinate|alembic)_')
    SELECT concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull,
                     pg_get_expr(adbin, adrelid))
    FROM ours JOIN pg_attribute ON attrelid = ours.oid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    UNION ALL
    SELECT concat_ws(' ', relname, conname,
                     replace(pg_get_constraintdef(pg_constraint.oid), 'community.', ''))
    FROM ours JOIN pg_constraint ON conrelid = ours.oid
    UNION ALL
    SELECT regexp_replace(pg_get_indexdef(indexrelid), '\\w+\\.', '')
    FROM ours JOIN pg_index ON indrelid = ours.oid
""")
PROTO_ENUMS = {
    name: enum
    for module in (common_pb2, community_post_pb2, errors_pb2, media_approval_pb2)
    for name, enum in module.DESCRIPTOR.enum_types_by_name.items()
}
# It holds only the states that posted media can be in.
PARTIAL = community_svc.domain.states.MediaState


@pytest.mark.parametrize(
    ("service", "settings"),
    [(approval_svc, approval_settings), (community_svc, community_settings)],
    ids=["approval", "community"],
)
def test_the_migration_and_the_tables_agree(servers, service, settings):
    fresh = servers.fresh()
    service.wiring.migrate(settings(fresh))
    engine = sa.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(fresh.database_url),
        poolclass=sa.NullPool,
    )
    with engine.connect() as conn:
        conn.exec_driver_sql("CREATE SCHEMA declared; SET LOCAL search_path = declared, public")
        service.db.tables.metadata.create_all(conn)
        declared, migrated = (
            set(conn.scalars(DEFINITIONS, {"schema": name}))
            for name in ("declared", service.db.tables.SCHEMA)
        )
    assert len(migrated) > 90
    assert declared == migrated


@pytest.mark.parametrize(
    "enum", WireEnum.__subclasses__(), ids=lambda enum: f"{enum.__module__}.{enum.__name__}"
)
def test_each_enum_has_the_values_of_its_proto(enum):
    on_the_wire = {value.name for value in PROTO_ENUMS[enum.__name__].values if value.number}
    ours = {value.wire for value in enum}
    assert ours < on_the_wire if enum is PARTIAL else ours == on_the_wire


def test_the_records_have_the_columns_of_their_tables():
    tables = community_svc.db.tables
    assert set(community_svc.domain.post.Announcement._fields) == set(tables.announcements.c.keys())
    assert set(community_svc.db.media_table.Media._fields) == set(tables.media_states.c.keys())
