import psycopg
import pytest

from approval_svc.decoding import Flaw
from approval_svc.domain import states


def test_every_flaw_that_a_decoder_finds_is_a_failure_reason():
    assert set(Flaw) < set(states.FailureReason)


@pytest.mark.parametrize("state", ["UPLOADING", "IN_REVIEW", "APPROVED", "FAILED", "DELETED"])
def test_the_database_refuses_a_state_without_its_columns(desk, state):
    media = desk.inspected()
    with pytest.raises(psycopg.errors.CheckViolation):
        desk.sql("UPDATE media SET state = %s WHERE media_id = %s", state, media.media_id)
