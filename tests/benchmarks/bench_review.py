"""From claiming the review of a 6 s HEVC clip to a link that plays it, beside release 0.1.

The time is that of `ClaimNextReview` and then `RetrieveMedia`. Here the collection has
`prepare_playback`, and the reviewer comes once the workers have nothing left to do: the encoding
is as long as ever, but has been done. The release has no such rule, and encodes on that request.
"""

from tests.benchmarks import footage
from tests.benchmarks.bench_playback import check_playback
from tests.benchmarks.measure import RELEASE, Comparison, in_turns
from tests.benchmarks.studio import PATIENCE_SECONDS, download, studios_beside_release, timed
from tests.support.calls import new_id
from tests.support.waiting import eventually
from waybill.v1 import media_approval_pb2 as pb
from waybill.v1 import media_review_pb2 as review_pb

COLLECTION = "prepared"


def run(options):
    path = footage.clip("hevc", 2 if options.smoke else 6)
    with studios_beside_release() as studios:
        rules = review_pb.Collection(collection_id=COLLECTION, prepare_playback=True)
        studios["ours"].client.review.PutCollection(
            review_pb.PutCollectionRequest(collection=rules)
        )
        found = in_turns(options.rounds, studios, _seconds, path)
    work = "From claiming a review to a playable link, HEVC"
    yield Comparison(work, RELEASE, "s", **found, at_most=0.02)


def _seconds(studio, path):
    approval = studio.client.approval
    waiting = studio.complete(studio.send(path, COLLECTION))
    every_job = pb.MediaApprovalServiceListJobsRequest()
    eventually(lambda: not approval.ListJobs(every_job).jobs, PATIENCE_SECONDS, 0.25)

    def claim_and_retrieve():
        claimed = approval.ClaimNextReview(pb.ClaimNextReviewRequest(operation_id=new_id())).media
        assert claimed.media_id == waiting.media_id
        return studio.playback(claimed)

    seconds, link = timed(claim_and_retrieve)
    check_playback(download(link), path)
    return seconds
