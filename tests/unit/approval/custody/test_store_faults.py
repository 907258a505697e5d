"""The store refuses or fails some objects, and serves the others."""

import pytest
from structlog.testing import capture_logs

from approval_svc.custody import retention
from shared.errors import Outage
from tests.support.approval import PHOTO, delete, ids, state_of
from tests.support.calls import refused
from tests.support.deployment import send_file
from tests.support.fault_proxy import Refuse, any_request
from tests.support.store_faults import (
    REMOVAL,
    denying,
    error_body,
    is_completion,
    s3_error,
    store_proxy,
)
from tests.unit.approval.custody.test_reconcile import findings, plant_orphan


@pytest.fixture
def hasty(desk_with, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    desk = desk_with(retention_seconds=0)
    desk.sweep()
    return desk


@pytest.fixture
def proxy_and_desk(approval_servers, desk_with):
    with store_proxy(approval_servers) as (proxy, through):
        yield proxy, desk_with(**through)


def keeping(desk, media, actions=REMOVAL):
    return denying(desk.servers, "approval", actions, *(f"*/{each}*" for each in ids(media)))


def complaints(logs):
    return sorted((str(entry["media_id"]), entry["error"]) for entry in logs if "error" in entry)


@pytest.mark.parametrize("sweep", ["purge", "discard_uploads"])
def test_more_refused_media_than_a_batch_hold_up_no_other_and_go_when_allowed(
    hasty, monkeypatch, sweep
):
    def deleted():
        media = hasty.uploaded() if sweep == "purge" else send_file(hasty.member, PHOTO)
        return delete(hasty.member, media).media

    def run_until_idle():
        assert 0 in (getattr(hasty.parts.retention, sweep)() for _ in range(10))

    *stuck, behind = (deleted() for _ in range(6))
    same_moment = "UPDATE media SET purge_time = now(), update_time = now() WHERE tenant_id = %s"
    hasty.sql(same_moment, hasty.tenant.id)

    with keeping(hasty, stuck), capture_logs() as logs:
        run_until_idle()
        later = deleted()
        run_until_idle()

    assert hasty.remains(behind) == hasty.remains(later) == []
    assert all(map(hasty.remains, stuck))
    assert complaints(logs) == [(media_id, "AccessDenied") for media_id in ids(stuck)]

    monkeypatch.setattr(retention, "_RETRY_SECONDS", 0)
    run_until_idle()
    run_until_idle()
    assert not any(map(hasty.remains, stuck))


def test_a_refused_purge_is_not_recorded_and_shows_as_deletion_lag(hasty):
    media = delete(hasty.member, hasty.uploaded()).media
    hasty.let_pass("purge_time", media)

    with keeping(hasty, [media]):
        hasty.sweep()

    stats = hasty.operator.GetQueueStats()
    assert (stats.awaiting_purge, hasty.trail(media)[-1]) == (1, "DELETED")
    assert stats.deletion_lag.seconds >= 60


def test_an_object_that_always_fails_is_passed_over_but_an_outage_passes_over_none(
    hasty, proxy_and_desk
):
    proxy, proxied = proxy_and_desk
    first, broken, last = (delete(hasty.member, hasty.uploaded()).media for _ in range(3))
    proxy.inject(s3_error(503, "SlowDown"), times=None, when=any_request)
    with pytest.raises(Outage):
        proxied.sweep()
    proxy.heal()

    proxy.inject(
        s3_error(500, "InternalError"), times=None, when=lambda r: broken.media_id in r.target
    )
    proxied.sweep()

    assert [hasty.remains(media) for media in (first, broken, last)] == [[], ["originals"], []]


def test_reconcile_reports_what_it_may_not_remove_and_repairs_the_rest(desk):
    with_upload, stuck, free = desk.inspected(), plant_orphan(desk), plant_orphan(desk, "previews")
    desk.store.start_upload(desk.key("originals", with_upload))

    with keeping(desk, [with_upload, stuck]):
        assert findings(desk, repair=True) == {
            ("ORPHAN_OBJECT", media.media_id, media is free) for media in (with_upload, stuck, free)
        }


def test_the_periodic_pass_goes_on_past_what_it_may_not_read_or_remove(desk_with):
    desk = desk_with(reconcile_repair=True)
    unreadable, stuck, free = desk.inspected(), plant_orphan(desk), plant_orphan(desk, "previews")

    with keeping(desk, [unreadable, stuck], [*REMOVAL, "s3:GetObject"]), capture_logs() as logs:
        desk.reconcile_periodically()

    assert (desk.remains(stuck), desk.remains(free)) == (["originals"], [])
    assert complaints(logs) == sorted((each, "AccessDenied") for each in ids([unreadable, stuck]))
    assert desk.sql("SELECT tenant_id FROM reconcile_progress") != [(desk.tenant.id,)]


@pytest.mark.parametrize("body", [error_body("InternalError"), b"  "], ids=["error", "spaces"])
def test_a_seal_that_fails_after_its_200_is_unavailable_and_can_be_repeated(
    desk, proxy_and_desk, body
):
    proxy, proxied = proxy_and_desk
    media = send_file(desk.member, PHOTO)
    proxy.inject(Refuse(200, body), when=is_completion)

    with refused("UNAVAILABLE"):
        proxied.tenant.bearing(desk.member.token).CompleteUpload(media_id=media.media_id)

    assert state_of(desk.member.CompleteUpload(media_id=media.media_id).media) == "UPLOADED"


def test_a_seal_that_a_replaced_part_spoils_after_its_200_is_made_again(desk, proxy_and_desk):
    proxy, proxied = proxy_and_desk
    key = desk.key("originals", media := send_file(desk.member, PHOTO))
    upload_id = desk.row(media).upload_id
    proxy.inject(Refuse(200, error_body("InvalidPart")), when=is_completion)

    for size in (None, len(PHOTO)):
        proxied.store.seal(key, upload_id, desk.store.parts(key, upload_id))
        assert desk.store.size(key) == size
