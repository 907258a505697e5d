"""An export is whole, or says what it lacks."""

from datetime import UTC, datetime
from types import SimpleNamespace

import psycopg
import pytest

from approval_svc.library.lists import EVENTS
from shared.db.pruning import OldEvents
from waybill.cli import trails
from waybill.devstack.errors import StackError


def export(desk, by=None):
    reader = desk.tenant.actor("custodian", "librarian")
    rpcs = SimpleNamespace(ListMediaEvents=reader.ListMediaEvents, GetMedia=reader.GetMedia)
    entries = trails.of_media(SimpleNamespace(approval=rpcs), None, trails.Filter(by, None, None))
    return [entry["type"] for entry in entries]


def test_a_feed_that_is_held_back_is_not_taken_for_whole(desk, monkeypatch):
    with psycopg.connect(desk.parts.db.conninfo) as other, monkeypatch.context() as impatient:
        impatient.setattr(trails, "_HELD_BACK_SECONDS", 1)
        other.execute("SELECT pg_current_xact_id()")
        desk.approved()
        with pytest.raises(StackError, match="incomplete: a transaction that stays open"):
            export(desk)
    assert export(desk)[-1] == "APPROVED"


def test_pruning_is_named_even_if_the_filter_hides_it(desk, capsys):
    desk.approved()
    assert export(desk, desk.reviewer.id) == ["REVIEW_STARTED", "APPROVED"]
    assert "Pruning" not in capsys.readouterr().err

    list(OldEvents(desk.parts.db, EVENTS).prune(datetime.now(UTC)))

    assert export(desk, desk.member.id) == []
    assert "Pruning has removed the start of 1 of" in capsys.readouterr().err
