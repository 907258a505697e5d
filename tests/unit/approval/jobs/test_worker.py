"""With the real worker running in this process."""

import io
import threading
from datetime import timedelta

import psycopg
import pytest
from prometheus_client import REGISTRY

from approval_svc import wiring
from approval_svc.bucket.store import MediaStore
from approval_svc.decoding import Decoder
from tests.support.approval import PHOTO, approval_settings, delete, open_desk, state_of
from tests.support.calls import refused
from tests.support.deployment import WAIT, send_file, upload
from tests.support.waiting import eventually
from waybill.v1 import common_pb2
from waybill.v1 import media_approval_pb2 as pb

SETTINGS = {"poll_seconds": 0.2, "preview_concurrency": 1, "retention_seconds": 0}


@pytest.fixture(scope="module")
def worked_servers(servers):
    own = servers.fresh()
    settings = approval_settings(own, **SETTINGS)
    wiring.migrate(settings)
    with wiring.work(settings):
        yield own


@pytest.fixture
def live(worked_servers):
    with open_desk(worked_servers, None, **SETTINGS) as desk:
        yield desk


def held_up(monkeypatch, owner, name):
    """Calls of a method do not start until the yielded event is set."""
    release, real = threading.Event(), getattr(owner, name)

    def later(*arguments):
        release.wait()
        return real(*arguments)

    monkeypatch.setattr(owner, name, later)
    yield release
    release.set()


@pytest.fixture
def slow_encode(monkeypatch):
    yield from held_up(monkeypatch, Decoder, "make_playback")


@pytest.fixture
def slow_purge(monkeypatch):
    yield from held_up(monkeypatch, MediaStore, "erase")


def retrieve(desk, media, wait=WAIT):
    return desk.reviewer.RetrieveMedia(media_id=media.media_id, wait=wait)


def preview_stats(desk):
    return next(entry for entry in desk.operator.GetQueueStats().jobs if entry.kind == "preview")


def metric(name, **labels):
    return REGISTRY.get_sample_value(f"waybill_{name}", labels)


def test_a_long_encode_shows_in_the_queue_and_holds_up_no_inspection(live, slow_encode):
    opened = [upload(live.member, PHOTO) for _ in range(2)]
    for media in opened:
        retrieve(live, media, wait=None)
    eventually(lambda: preview_stats(live).running)

    assert state_of(upload(live.member, PHOTO)) == "READY"

    stats = preview_stats(live)
    assert (stats.queued, stats.running, stats.failed) == (1, 1, 0)
    assert stats.oldest_age.ToTimedelta() > timedelta()
    assert metric("jobs", kind="preview", state="queued") == 1
    assert metric("job_oldest_age_seconds", kind="preview") > 0
    assert preview_stats(live.neighbour()) == common_pb2.JobStats(kind="preview")
    slow_encode.set()
    assert [retrieve(live, media).playback_state for media in opened] == [
        pb.PLAYBACK_STATE_READY
    ] * 2


def test_an_encode_that_outlasts_the_purge_leaves_no_object_and_no_job(live, slow_encode):
    media = upload(live.member, PHOTO)
    retrieve(live, media, wait=None)
    eventually(lambda: preview_stats(live).running)
    delete(live.member, media)
    eventually(lambda: live.trail(media)[-1] == "PURGED")
    assert live.remains(media) == ["job"]

    slow_encode.set()
    eventually(lambda: live.remains(media) == [])


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (bytes(len(PHOTO)), "UNSUPPORTED_FORMAT"),
        (None, "the original is missing from the object store"),
    ],
    ids=["damaged", "lost"],
)
def test_a_failed_preview_is_visible_and_is_mended_by_retrying_its_job(live, content, error):
    media = upload(live.member, PHOTO)
    key = live.key("originals", media)
    live.store.remove(key)
    if content:
        live.store.put(key, io.BytesIO(content), len(content), "image/jpeg")

    failed = retrieve(live, media)
    assert (failed.playback_state, failed.media.version) == (
        pb.PLAYBACK_STATE_FAILED,
        media.version,
    )
    [job] = live.operator.ListJobs(states=["JOB_STATE_FAILED"]).jobs
    assert (job.kind, job.media_id, job.last_error) == ("preview", media.media_id, error)
    with refused("JOB_NOT_FOUND"):
        live.neighbour().operator.RetryJob(job_id=job.job_id)

    live.store.put(key, io.BytesIO(PHOTO), len(PHOTO), "image/jpeg")
    assert live.operator.RetryJob(job_id=job.job_id).job.state == common_pb2.JOB_STATE_QUEUED
    assert retrieve(live, media).playback_state == pb.PLAYBACK_STATE_READY


def test_the_worker_cleans_up_an_abandoned_upload(live):
    media = send_file(live.member, PHOTO)
    live.let_pass("upload_expire_time", media)
    eventually(lambda: live.remains(media) == [])
    assert state_of(live.get(media)) == "FAILED"


def test_prometheus_counts_uploads_previews_and_refusals(live):
    counters = [
        ("media_awaiting_review", {}),
        ("time_to_metadata_seconds_count", {}),
        ("preview_requests_total", {"result": "miss"}),
        ("preview_requests_total", {"result": "hit"}),
        ("rejected_transitions_total", {}),
    ]
    before = [metric(name, **labels) for name, labels in counters]

    media = upload(live.member, PHOTO)
    retrieve(live, media)
    retrieve(live, media)
    with refused("VERSION_CONFLICT"):
        live.reviewer.StartReview(media_id=media.media_id, expected_version=1)

    assert [metric(name, **labels) for name, labels in counters] == [n + 1 for n in before]


def test_prometheus_shows_the_feed_lagging_while_a_transaction_holds_it_back(live):
    with psycopg.connect(live.servers.database_url) as other:
        other.execute("SELECT pg_current_xact_id()")
        send_file(live.member, PHOTO)
        assert metric("feed_lag_seconds") > 0
    eventually(lambda: metric("feed_lag_seconds") == 0)


def test_prometheus_shows_an_overdue_purge_until_it_is_done(live, slow_purge):
    def figures():
        return metric("media_awaiting_purge"), metric("deletion_lag_seconds")

    media = delete(live.member, upload(live.member, PHOTO)).media
    live.let_pass("purge_time", media)
    waiting, lag = figures()
    assert waiting == 1
    assert lag >= 60

    slow_purge.set()
    eventually(lambda: figures() == (0, 0))
