import psycopg
import pytest
import sqlalchemy as sa
from minio.commonconfig import ENABLED, Filter
from minio.lifecycleconfig import Expiration, LifecycleConfig, Rule

from approval_svc import states, tables, wiring
from approval_svc.media import Flaw
from approval_svc.reconcile import FindingKind
from shared.enums import WireEnum
from tests.support.approval import approval_settings
from waybill.v1 import media_approval_pb2 as pb

DEFINITIONS = sa.text("""
    WITH ours AS (
        SELECT oid, relname FROM pg_class
        WHERE relnamespace = CAST(:schema AS regnamespace) AND relkind IN ('r', 'p')
          AND NOT relispartition AND relname !~ '^(procrastinate|alembic)_')
    SELECT concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull,
                     pg_get_expr(adbin, adrelid))
    FROM ours JOIN pg_attribute ON attrelid = ours.oid AND attnum > 0
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    UNION ALL
    SELECT concat_ws(' ', relname, conname, pg_get_constraintdef(pg_constraint.oid))
    FROM ours JOIN pg_constraint ON conrelid = ours.oid
    UNION ALL
    SELECT regexp_replace(pg_get_indexdef(indexrelid), '\\w+\\.', '')
    FROM ours JOIN pg_index ON indrelid = ours.oid
""")
ENUMS = [enum for enum in WireEnum.__subclasses__() if enum.__module__ == states.__name__]


def test_the_migration_and_the_tables_agree(approval_servers):
    address = approval_servers.database_url
    engine = sa.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(address), poolclass=sa.NullPool
    )
    with engine.connect() as conn:
        conn.exec_driver_sql("CREATE SCHEMA declared; SET LOCAL search_path = declared, public")
        tables.metadata.create_all(conn)
        declared, migrated = (
            set(conn.scalars(DEFINITIONS, {"schema": name})) for name in ("declared", "approval")
        )
    assert len(migrated) > 90
    assert declared == migrated


@pytest.mark.parametrize("enum", [*ENUMS, FindingKind])
def test_each_enum_has_the_values_of_its_proto(enum):
    values = pb.DESCRIPTOR.pool.FindEnumTypeByName(f"waybill.v1.{enum.__name__}").values
    on_the_wire = {value.name for value in values if value.number}
    assert {value.wire for value in enum} == on_the_wire


def test_every_flaw_that_a_decoder_finds_is_a_failure_reason():
    assert set(Flaw) < set(states.FailureReason)


@pytest.mark.parametrize("state", ["UPLOADING", "IN_REVIEW", "APPROVED", "FAILED", "DELETED"])
def test_the_database_refuses_a_state_without_its_columns(desk, state):
    media = desk.inspected()
    with pytest.raises(psycopg.errors.CheckViolation):
        desk.sql("UPDATE media SET state = %s WHERE media_id = %s", state, media.media_id)


def test_migrate_sets_the_preview_rule_and_keeps_an_operators_rules(desk):
    client, bucket = desk.servers.minio(), desk.store.name
    theirs = Rule(ENABLED, Filter(prefix="logs/"), "theirs", expiration=Expiration(days=90))
    rules = client.get_bucket_lifecycle(bucket).rules
    assert [(r.rule_filter.prefix, r.expiration.days) for r in rules] == [("previews/", 7)]
    client.set_bucket_lifecycle(bucket, LifecycleConfig([*rules, theirs]))

    wiring.migrate(approval_settings(desk.servers, preview_days=3))

    rules = client.get_bucket_lifecycle(bucket).rules
    assert sorted((r.rule_filter.prefix, r.expiration.days) for r in rules) == [
        ("logs/", 90),
        ("previews/", 3),
    ]
