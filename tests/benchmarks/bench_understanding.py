"""Inspections behind more than an hour of queued transcription, beside the same with none.

One `waybill dev` with its default settings holds two-minute videos of a synthetic voice, in several
tenants, since each has only so many jobs queued. For a busy round their collections get
`understand`, and the round starts once a transcription runs with an hour more behind it. For a
quiet round they lose it, and the round starts once no job is left.

A figure is the median of CompleteUpload calls for a 1080p JPEG, each answered when it is READY.
"""

import statistics
from contextlib import closing

import numpy as np

from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.studio import PATIENCE_SECONDS, timed
from tests.support.calls import APPROVAL
from tests.support.deployment import WAIT, Deployment, send_file, upload
from tests.support.make_media import noise, photo
from tests.support.stack import running_stack
from tests.support.transcripts import set_understand
from tests.support.waiting import eventually
from tests.understanding import TEXT_MODEL, recordings
from waybill.v1.common_pb2 import JOB_STATE_QUEUED, JOB_STATE_RUNNING
from waybill.v1.media_approval_pb2 import MEDIA_STATE_READY

MINUTES_EACH, TENANTS, VIDEOS_EACH = 2, 4, 12
SENTENCE = "To reset the password, hold the small button on the back until the light turns green."


def run(options):
    calls = 2 if options.smoke else 20
    sound = np.resize(recordings.speak(SENTENCE), MINUTES_EACH * 60 * recordings.RATE)
    talk, picture = recordings.with_sound(sound), photo(picture=noise((1920, 1080)))
    with (
        running_stack({"WAYBILL_TEXT_MODEL": TEXT_MODEL}) as stack,
        closing(Deployment(stack.community, stack.approval, None, stack.jwt_secret)) as apis,
    ):
        staff = [apis.tenant().actor("member", "librarian", "operator") for _ in range(TENANTS)]
        for each in staff * VIDEOS_EACH:
            upload(each, talk, collection="talks")
        member = staff[0]

        def jobs():
            return [job for each in staff for job in each.at(APPROVAL).ListJobs(page_size=99).jobs]

        def is_busy():
            states = [job.state for job in jobs() if job.kind == "transcribe"]
            minutes = states.count(JOB_STATE_QUEUED) * MINUTES_EACH
            return JOB_STATE_RUNNING in states and minutes >= 60

        def inspect():
            sent = send_file(member, picture)
            seconds, reply = timed(member.CompleteUpload, media_id=sent.media_id, wait=WAIT)
            assert reply.media.state == MEDIA_STATE_READY
            return 1000 * seconds

        def one_round(understand):
            for each in staff:
                set_understand(each, "talks", understand)
            eventually(is_busy if understand else lambda: not jobs(), PATIENCE_SECONDS, 0.5)
            figure = statistics.median(inspect() for _ in range(calls))
            assert not any(job.last_error for job in jobs())
            return figure

        found = interleave(
            options.rounds, busy=lambda: one_round(True), quiet=lambda: one_round(False)
        )
    work = "Inspection behind an hour of queued transcription"
    yield Comparison(work, "with none", "ms", found["busy"], found["quiet"], at_most=1.1)
