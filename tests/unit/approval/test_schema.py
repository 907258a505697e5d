import psycopg
import pytest
from minio.commonconfig import ENABLED, Filter
from minio.lifecycleconfig import Expiration, LifecycleConfig, Rule

from approval_svc import states, wiring
from approval_svc.media import Flaw
from tests.support.approval import approval_settings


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
