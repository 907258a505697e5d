"""Which media get the models' jobs, and what a worker does that lacks the extra, as this one does.

tests/understanding has the jobs with their models.
"""

import pytest

from approval_svc import wiring
from approval_svc.jobs import understanding
from tests.support.approval import PHOTO, approval_settings, delete, ids, open_desk, state_of
from tests.support.deployment import review, upload
from tests.support.transcripts import CLIP, set_understand
from tests.support.waiting import eventually


def queued(desk):
    while understanding.queue_next(desk.parts.db):
        pass
    jobs = desk.operator.ListJobs().jobs
    return {(job.media_id, job.kind) for job in jobs if job.kind in understanding.KINDS}


def test_only_inspected_media_of_a_collection_that_asks_get_jobs_and_only_once(desk):
    video, photo = (desk.inspected(each, collection="help") for each in (CLIP, PHOTO))
    desk.uploaded(collection="help")
    desk.inspected(b"no picture", collection="help")
    desk.inspected(collection="other")
    delete(desk.librarian, desk.inspected(collection="help"))
    (neighbour := desk.neighbour()).inspected(collection="help")
    assert queued(desk) == set()
    assert not desk.reviewer.GetTranscript(media_id=video.media_id).pending

    set_understand(desk.librarian, "help")

    assert desk.reviewer.GetTranscript(media_id=video.media_id).pending
    assert queued(desk) == {
        *((video.media_id, kind) for kind in ("sketch", "transcribe", "read_text")),
        *((photo.media_id, kind) for kind in ("sketch", "read_text")),
    }
    assert queued(neighbour) == set()
    assert (desk.get(video).version, desk.trail(video)[-1]) == (video.version, "INSPECTED")
    desk.run(id, video)
    delete(desk.librarian, photo)
    assert queued(desk) == set()


def test_a_backlog_is_queued_newest_first_and_a_new_upload_goes_before_its_rest(desk, monkeypatch):
    monkeypatch.setattr(understanding, "MOST_WAITING", 2)
    old, newer = (desk.inspected(collection="help") for _ in range(2))
    set_understand(desk.librarian, "help")
    assert {media_id for media_id, _ in queued(desk)} == set(ids([newer]))
    new = desk.inspected(collection="help")
    for done, following in (newer, new), (new, old):
        desk.run(id, done)
        assert {media_id for media_id, _ in queued(desk)} == set(ids([following]))


def test_jobs_end_unworked_once_it_is_turned_off_and_come_back_with_it(desk):
    media = desk.inspected(collection="help")
    set_understand(desk.librarian, "help")
    before = queued(desk)
    set_understand(desk.librarian, "help", False)
    desk.run(desk.parts.understanding().handlers[understanding.SKETCH], media)
    assert queued(desk) == set()
    set_understand(desk.librarian, "help")
    assert queued(desk) == before != set()


def test_without_the_extra_the_jobs_wait_with_their_cause_and_all_else_works(servers):
    own = servers.fresh()
    settings = approval_settings(own, poll_seconds=0.2, understand_niceness=0, job_max_failures=1)
    wiring.migrate(settings)
    with wiring.work(settings), open_desk(own, None) as desk:
        set_understand(desk.librarian, "help")
        media = review(desk.reviewer, upload(desk.member, CLIP, collection="help", title="Toner"))

        def tried():
            jobs = desk.operator.ListJobs(states=["JOB_STATE_QUEUED"]).jobs
            return len(jobs) == 3 and all(job.attempts for job in jobs) and jobs

        for job in eventually(tried, 120):
            assert "lacks the extra waybill-grpc[understand]" in job.last_error
        waiting = {each.kind for each in desk.operator.GetQueueStats().jobs if each.queued}
        assert waiting == set(understanding.KINDS)
        assert desk.reviewer.GetTranscript(media_id=media.media_id).pending
        assert state_of(desk.get(media)) == "APPROVED"
        assert ids(desk.viewer.SearchMedia(query="toner").media) == ids([media])


@pytest.mark.parametrize("model", ["openai/whisper-base", "openai/whisper-base@main", "a/folder/b"])
def test_a_speech_model_that_is_not_pinned_is_refused(approval_servers, model):
    with pytest.raises(ValueError, match="speech_model"):
        approval_settings(approval_servers, speech_model=model)
