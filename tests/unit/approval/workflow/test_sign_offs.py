"""Collections' rules, sign-offs, releasing, reopening and batches."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.approval import at_version, delete, ids, pages, state_of
from tests.support.calls import Refusal, new_id, refused
from tests.support.deployment import review
from waybill.v1 import media_approval_pb2 as pb

APPROVE = "REVIEW_DECISION_APPROVE"


def put(desk, expected_version=0, **rules):
    collection = {"collection_id": "legal"} | rules
    reply = desk.librarian.PutCollection(collection=collection, expected_version=expected_version)
    return reply.collection


def signers(media):
    return [each.reviewer_id for each in media.sign_offs]


def next_for(reviewer):
    return reviewer.ClaimNextReview(operation_id=new_id()).media


def test_a_collection_is_put_once_and_then_by_version(desk):
    default = desk.reviewer.GetCollection(collection_id="legal").collection
    assert (default.required_approvals, default.version) == (1, 0)
    with refused("VERSION_CONFLICT"):
        put(desk, expected_version=1)

    first = put(desk, required_approvals=2)
    assert put(desk, required_approvals=2) == first
    with refused("VERSION_CONFLICT"):
        put(desk, required_approvals=3)
    second = put(desk, expected_version=1, forbid_self_review=True)
    assert (second.required_approvals, second.forbid_self_review, second.version) == (1, True, 2)

    put(desk, collection_id="adverts")
    listed = pages(desk.librarian.ListCollections, page_size=1)
    assert [c.collection_id for page in listed for c in page.collections] == ["adverts", "legal"]
    for bad in ({"collection_id": ""}, {"required_approvals": 11}, {"required_approvals": -1}):
        with refused("INVALID_ARGUMENT") as error:
            put(desk, **bad)
        assert list(error.value.violations) == [f"collection.{name}" for name in bad]


def test_the_first_of_two_approvals_returns_the_media_to_the_others_queue(desk):
    put(desk, required_approvals=2)
    first, second = desk.reviewer, desk.tenant.actor("reviewer")
    media = review(first, desk.inspected(collection="legal"))
    assert (state_of(media), signers(media), media.reviewer_id) == ("READY", [first.id], "")
    assert not desk.viewer.SearchMedia().media

    with refused("ALREADY_SIGNED_OFF") as error:
        first.StartReview(**at_version(media))
    assert error.value.metadata == {"required_approvals": "2"}
    assert not next_for(first).media_id

    media = review(second, next_for(second))
    assert (state_of(media), signers(media)) == ("APPROVED", [first.id, second.id])
    assert desk.trail(media)[-3:] == ["SIGNED_OFF", "REVIEW_STARTED", "APPROVED"]
    [seen] = desk.viewer.SearchMedia().media
    assert first.id not in str(seen)
    assert second.id not in str(seen)


def test_one_rejection_rejects_whatever_was_signed(desk):
    put(desk, required_approvals=3)
    media = review(desk.reviewer, desk.inspected(collection="legal"))
    assert state_of(review(desk.tenant.actor("reviewer"), media, "REJECT")) == "REJECTED"


def test_a_signer_can_end_a_review_whose_rule_was_lowered(desk):
    put(desk, required_approvals=2)
    media = review(desk.reviewer, desk.inspected(collection="legal"))
    put(desk, expected_version=1, required_approvals=1)
    media = review(desk.reviewer, next_for(desk.reviewer))
    assert (state_of(media), signers(media)) == ("APPROVED", [desk.reviewer.id])


def test_an_uploader_neither_claims_nor_decides_their_own(desk):
    both = desk.tenant.actor("member", "reviewer")
    claimed, waiting = (desk.inspected(collection="legal", by=both) for _ in range(2))
    claimed = both.StartReview(**at_version(claimed)).media
    put(desk, forbid_self_review=True)

    with refused("SELF_REVIEW_FORBIDDEN"):
        both.StartReview(**at_version(waiting))
    with refused("SELF_REVIEW_FORBIDDEN"):
        both.ReviewMedia(**at_version(claimed), decision=APPROVE)
    assert not next_for(both).media_id
    elsewhere = desk.inspected(by=both)
    assert next_for(both).media_id == elsewhere.media_id


def test_reviewers_who_race_give_two_sign_offs_and_the_uploader_none(desk):
    put(desk, required_approvals=2, forbid_self_review=True)
    uploader = desk.tenant.actor("member", "reviewer")
    reviewers = [desk.tenant.actor("reviewer") for _ in range(2)]

    def keep_approving(reviewer, in_a_batch):
        while state_of(now := desk.get(media)) != "APPROVED":
            try:
                if in_a_batch:
                    reviewer.BatchReviewMedia(items=[at_version(now)], decision=APPROVE)
                else:
                    review(reviewer, now)
            except Refusal as refusal:
                refusals.add(refusal.reason)

    refusals = set()
    for _ in range(5):
        media = desk.inspected(collection="legal", by=uploader)
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(keep_approving, [uploader, *reviewers] * 2, [False] * 3 + [True] * 3))
        assert sorted(signers(desk.get(media))) == sorted(each.id for each in reviewers)
        assert desk.trail(media)[3:] == [
            "REVIEW_STARTED",
            "SIGNED_OFF",
            "REVIEW_STARTED",
            "APPROVED",
        ]
    assert not refusals & {"INTERNAL", "OVERLOADED"}


def test_a_claim_is_released_by_its_holder_or_a_librarian(desk):
    media = desk.inspected()
    with refused("INVALID_TRANSITION"):
        desk.reviewer.ReleaseReview(**at_version(media))
    for releaser in (desk.reviewer, desk.librarian):
        media = desk.reviewer.StartReview(**at_version(media)).media
        with refused("REVIEW_CLAIMED"):
            desk.tenant.actor("reviewer").ReleaseReview(**at_version(media))
        media = releaser.ReleaseReview(**at_version(media)).media
        assert (state_of(media), media.reviewer_id) == ("READY", "")
    assert desk.trail(media).count("RELEASED") == 2


@pytest.mark.parametrize("decision", ["APPROVE", "REJECT"])
def test_a_reopened_media_is_reviewed_afresh(desk, decision):
    decided = review(desk.reviewer, desk.inspected(title="cairn"), decision)
    media = desk.librarian.ReopenReview(**at_version(decided), reason="A slip").media

    assert (state_of(media), media.reopened_from) == ("READY", decided.state)
    assert (media.reopener_id, media.reopen_reason) == (desk.librarian.id, "A slip")
    assert (signers(media), media.reviewer_id, media.HasField("review_time")) == ([], "", False)
    assert not desk.viewer.SearchMedia(query="cairn").media
    with refused("NOT_DOWNLOADABLE"):
        desk.librarian.DownloadMedia(media_id=media.media_id, rendition="RENDITION_ORIGINAL")
    with refused("INVALID_TRANSITION"):
        desk.librarian.ReopenReview(**at_version(media))
    assert "A slip" not in str(desk.service.GetMedia(media_id=media.media_id))

    media = review(desk.reviewer, next_for(desk.reviewer))
    assert (media.reopened_from, media.reopen_reason) == (0, "")
    assert ids(desk.viewer.SearchMedia(query="cairn").media) == [media.media_id]


def test_a_batch_decides_what_it_can_and_its_replay_decides_nothing(desk):
    free, own, taken, stale, gone = (desk.inspected() for _ in range(5))
    own = desk.reviewer.StartReview(**at_version(own)).media
    other = desk.tenant.actor("reviewer")
    taken = other.StartReview(**at_version(taken)).media
    desk.tagger.UpdateMedia(**at_version(stale), title="Changed")
    delete(desk.member, gone)
    items = [gone, stale, taken, own, free]
    request = {"items": [*map(at_version, items)], "decision": APPROVE, "operation_id": new_id()}

    first = desk.reviewer.BatchReviewMedia(**request, note="Fine")
    desk.let_pass("claim_expire_time", taken)
    again = desk.reviewer.BatchReviewMedia(**request, note="Fine")

    assert (first.replayed, again.replayed) == (False, True)
    assert first.results[2].error.metadata["reviewer_id"] == other.id
    for reply in (first, again):
        assert ids(reply.results) == ids(items)
        assert [each.error.reason or each.media.review_note for each in reply.results] == [
            *("MEDIA_NOT_FOUND", "VERSION_CONFLICT", "REVIEW_CLAIMED", "Fine", "Fine")
        ]
    assert [state_of(desk.get(each)) for each in items[1:]] == [
        *("READY", "IN_REVIEW", "APPROVED", "APPROVED")
    ]


@pytest.mark.parametrize(
    ("others", "copies", "field"), [(0, 0, "items"), (100, 1, "items"), (0, 2, "items[1].media_id")]
)
def test_a_batch_that_is_empty_too_long_or_repeats_itself_decides_nothing(
    desk, others, copies, field
):
    media = desk.inspected()
    strangers = [{"media_id": new_id(), "expected_version": 1} for _ in range(others)]
    with refused("INVALID_ARGUMENT") as error:
        desk.reviewer.BatchReviewMedia(
            items=[at_version(media)] * copies + strangers, decision=APPROVE
        )
    assert list(error.value.violations) == [field]
    assert state_of(desk.get(media)) == "READY"


@pytest.mark.parametrize("prepare_playback", [True, False])
def test_a_collection_can_have_its_playback_made_before_anyone_asks(desk, prepare_playback):
    put(desk, prepare_playback=prepare_playback)
    media = desk.uploaded(collection="legal")
    desk.jobs.inspect(desk.job(media))
    queued = desk.operator.ListJobs(kind="preview").jobs
    assert ids(queued) == [media.media_id] * prepare_playback
    if queued:
        desk.run(desk.jobs.make_preview, media)
        retrieved = desk.reviewer.RetrieveMedia(media_id=media.media_id)
        assert retrieved.playback_state == pb.PLAYBACK_STATE_READY


def test_lists_go_oldest_first_and_by_reviewer(desk):
    everything = [desk.inspected(), desk.approved(), desk.inspected(), desk.approved()]

    def listed(**filters):
        found = pages(desk.librarian.ListMedia, page_size=1, **filters)
        return [media_id for page in found for media_id in ids(page.media)]

    assert listed(oldest_first=True) == ids(everything) == listed()[::-1]
    assert listed(reviewer_id=desk.reviewer.id, oldest_first=True) == ids(everything[1::2])


def test_only_a_librarian_who_asks_sees_deleted_media_and_why(desk):
    live, media = desk.inspected(), desk.inspected(title="Secret")
    delete(desk.member, media, reason="Wrong file")
    asking = {"media_id": media.media_id, "show_deleted": True}

    tombstone = desk.librarian.GetMedia(**asking).media
    assert (tombstone.delete_reason, tombstone.title) == ("Wrong file", "")
    assert desk.librarian.ListMedia(show_deleted=True).media[0] == tombstone
    assert ids(desk.librarian.ListMedia().media) == [live.media_id]
    with refused("PERMISSION_DENIED"):
        desk.reviewer.GetMedia(**asking)
    with refused("PERMISSION_DENIED"):
        desk.member.ListMedia(show_deleted=True)


@pytest.mark.parametrize("rejected_before", [False, True])
def test_a_librarian_takes_back_a_sign_off_that_was_a_slip(desk, rejected_before):
    put(desk, required_approvals=2)
    media = desk.inspected(collection="legal")
    if rejected_before:
        media = review(desk.reviewer, media, "REJECT")
        media = desk.librarian.ReopenReview(**at_version(media)).media
    with refused("INVALID_TRANSITION"):
        desk.librarian.ReopenReview(**at_version(media))
    signed = review(desk.reviewer, media)

    reopened = desk.librarian.ReopenReview(**at_version(signed), reason="A slip").media

    assert (state_of(reopened), signers(reopened)) == ("READY", [])
    assert (reopened.reopened_from, reopened.reopen_reason) == (media.reopened_from, "A slip")
    assert signers(review(desk.reviewer, reopened)) == [desk.reviewer.id]
