import pytest

from tests.support.approval import delete, ids, state_of, together
from tests.support.calls import new_id, refused


def start(reviewer, media, **fields):
    fields = {"expected_version": media.version} | fields
    return reviewer.StartReview(media_id=media.media_id, **fields).media


def decide(reviewer, media, decision="APPROVE", **fields):
    return reviewer.ReviewMedia(
        media_id=media.media_id,
        expected_version=media.version,
        decision=f"REVIEW_DECISION_{decision}",
        **fields,
    )


def update(editor, media, **fields):
    return editor.UpdateMedia(media_id=media.media_id, expected_version=media.version, **fields)


def test_a_decision_records_who_made_it_and_is_final(desk):
    claimed = start(desk.reviewer, desk.inspected())
    rejected = decide(desk.reviewer, claimed, "REJECT", note="blurred").media

    assert (state_of(rejected), rejected.review_note) == ("REJECTED", "blurred")
    assert rejected.reviewer_id == desk.reviewer.id
    assert rejected.HasField("review_time")
    assert not rejected.HasField("claim_expire_time")
    for change in (start, decide):
        with refused("INVALID_TRANSITION") as error:
            change(desk.reviewer, rejected)
        assert error.value.metadata["state"] == "REJECTED"


def test_review_needs_an_inspection_and_a_decision_needs_a_claim(desk):
    with refused("INVALID_TRANSITION"):
        start(desk.reviewer, desk.uploaded())
    with refused("INVALID_TRANSITION") as error:
        decide(desk.reviewer, desk.inspected())
    assert error.value.metadata == {"state": "READY", "allowed_states": "IN_REVIEW"}


def test_of_two_decisions_on_one_version_one_wins(desk):
    claimed = start(desk.reviewer, desk.inspected())
    decisions = ["APPROVE", "REJECT"]
    replies = together(2, lambda: decide(desk.reviewer, claimed, decisions.pop()))
    assert replies.count("VERSION_CONFLICT") == 1
    assert desk.get(claimed).version == claimed.version + 1


def test_the_version_is_checked_before_the_claim(desk):
    ready = desk.inspected()
    claimed, rival = start(desk.reviewer, ready), desk.tenant.actor("reviewer")
    for change in (start, decide):
        with refused("VERSION_CONFLICT") as error:
            change(rival, ready)
        assert error.value.metadata["current_version"] == str(claimed.version)
        with refused("REVIEW_CLAIMED") as error:
            change(rival, claimed)
        assert error.value.metadata["reviewer_id"] == desk.reviewer.id


def test_the_holder_renews_without_checking_or_bumping_the_version(desk):
    ready = desk.inspected()
    claimed = start(desk.reviewer, ready)
    renewed = start(desk.reviewer, ready)
    assert renewed.version == claimed.version
    assert renewed.claim_expire_time.ToDatetime() > claimed.claim_expire_time.ToDatetime()
    assert desk.trail(ready).count("REVIEW_STARTED") == 1


@pytest.mark.parametrize("rpc", ["StartReview", "ClaimNextReview"])
def test_a_lapsed_claim_is_taken_over_and_the_first_holder_is_refused(desk, rpc):
    claimed, rival = start(desk.reviewer, desk.inspected()), desk.tenant.actor("reviewer")
    assert not rival.ClaimNextReview(operation_id=new_id()).HasField("media")
    desk.let_pass("claim_expire_time", claimed)

    if rpc == "StartReview":
        taken = start(rival, claimed)
    else:
        taken = rival.ClaimNextReview(operation_id=new_id()).media

    with refused("VERSION_CONFLICT"):
        decide(desk.reviewer, claimed)
    with refused("REVIEW_CLAIMED"):
        decide(desk.reviewer, taken)
    assert decide(rival, taken).media.reviewer_id == rival.id


def test_a_lapsed_claim_counts_until_someone_takes_it(desk):
    claimed = start(desk.reviewer, desk.inspected())
    desk.let_pass("claim_expire_time", claimed)
    assert state_of(decide(desk.reviewer, claimed).media) == "APPROVED"


def test_twenty_reviewers_at_once_never_hold_the_same_media(desk):
    waiting = [desk.inspected() for _ in range(15)]
    replies = together(
        20, lambda: desk.tenant.actor("reviewer").ClaimNextReview(operation_id=new_id())
    )
    claimed = [reply.media for reply in replies if reply.HasField("media")]
    assert sorted(ids(claimed)) == ids(waiting)
    assert len({media.reviewer_id for media in claimed}) == 15


def test_claims_go_oldest_first_within_the_tenant_and_collection(desk):
    desk.neighbour().inspected(collection="support")
    waiting = [desk.inspected(collection=name) for name in ("ads", "support", "support")]
    claimed = [
        desk.reviewer.ClaimNextReview(operation_id=new_id(), collection=name).media
        for name in ("support", "", "")
    ]
    assert ids(claimed) == ids([waiting[1], waiting[0], waiting[2]])


def test_a_claim_that_finds_nothing_stores_nothing_and_leaves_its_id_free(desk):
    for reply in together(5, lambda: desk.reviewer.ClaimNextReview(operation_id="poll")):
        assert (reply.replayed, reply.HasField("media")) == (False, False)
    assert not desk.sql("SELECT * FROM operations WHERE tenant_id = %s", desk.tenant.id)

    media = desk.inspected()
    assert desk.reviewer.ClaimNextReview(operation_id="poll").media.media_id == media.media_id


def test_twin_claims_get_one_media_and_replay_it_when_the_queue_is_empty_too(desk):
    first, second = desk.inspected(), desk.inspected()
    twins = together(5, lambda: desk.reviewer.ClaimNextReview(operation_id="op"))
    assert ids(twin.media for twin in twins) == [first.media_id] * 5
    assert sum(twin.replayed for twin in twins) == 4

    start(desk.reviewer, second)
    replay = desk.reviewer.ClaimNextReview(operation_id="op")
    assert (replay.replayed, replay.media.media_id) == (True, first.media_id)


def test_an_empty_claim_that_an_earlier_release_stored_still_replays(desk):
    desk.sql(
        "INSERT INTO operations"
        " (tenant_id, actor_id, operation_id, fingerprint, resource_field, resource_id)"
        " VALUES (%s, %s, 'old', sha256(%s), 'media_id', '')",
        desk.tenant.id,
        desk.reviewer.id,
        b'["ClaimNextReview",""]',
    )
    desk.inspected()
    for _ in range(2):
        replay = desk.reviewer.ClaimNextReview(operation_id="old")
        assert (replay.replayed, replay.HasField("media")) == (True, False)


@pytest.mark.parametrize("roles", [["viewer"], ["viewer", "member", "moderator", "operator"]])
def test_a_viewer_sees_only_when_the_review_was(desk, roles):
    media = decide(desk.reviewer, start(desk.reviewer, desk.inspected()), note="asked legal").media
    desk.run(desk.jobs.make_preview, media)
    viewer, target = desk.tenant.actor(*roles), {"media_id": media.media_id}

    for shown in (
        viewer.GetMedia(**target).media,
        viewer.RetrieveMedia(**target).media,
        viewer.DownloadMedia(**target, rendition="RENDITION_PLAYBACK").media,
        viewer.SearchMedia().media[0],
    ):
        told = [field.name for field, _ in shown.ListFields() if "review" in field.name]
        assert told == ["review_time"]
    assert not viewer.SearchMedia(query="legal").media


def test_a_tombstone_names_no_reviewer_to_someone_who_is_no_longer_staff(desk):
    media = desk.approved()
    request = {"media_id": media.media_id, "expected_version": media.version, "operation_id": "op"}
    assert desk.librarian.DeleteMedia(**request).media.reviewer_id == desk.reviewer.id

    replay = desk.tenant.actor("member", "viewer", name=desk.librarian.id).DeleteMedia(**request)
    assert (replay.replayed, replay.media.reviewer_id) == (True, "")


@pytest.mark.parametrize("decision", ["APPROVE", "REJECT"])
def test_the_uploader_and_the_staff_read_the_review(desk, decision):
    media = decide(
        desk.reviewer, start(desk.reviewer, desk.inspected()), decision, note="why"
    ).media
    for reader in (desk.member, desk.tenant.actor("reviewer"), desk.librarian, desk.tagger):
        for shown in (reader.GetMedia(media_id=media.media_id).media, reader.ListMedia().media[0]):
            assert (shown.review_note, shown.reviewer_id) == ("why", desk.reviewer.id)
            assert shown.review_time == media.review_time


def test_a_replay_gives_the_current_state_and_after_deletion_a_tombstone(desk):
    claimed = start(desk.reviewer, desk.inspected(title="private"))
    decide(desk.reviewer, claimed, operation_id="op")
    update(desk.tagger, desk.get(claimed), title="edited")

    replay = decide(desk.reviewer, claimed, operation_id="op")
    assert (replay.replayed, replay.media.title) == (True, "edited")
    with refused("OPERATION_ID_REUSED"):
        decide(desk.reviewer, claimed, "REJECT", operation_id="op")

    tombstone = delete(desk.librarian, claimed).media
    assert decide(desk.reviewer, claimed, operation_id="op").media == tombstone


def test_an_edit_makes_a_reviewers_open_tab_stale(desk):
    claimed = start(desk.reviewer, desk.inspected())
    edited = update(desk.tagger, claimed, tags=["cat"]).media
    with refused("VERSION_CONFLICT"):
        decide(desk.reviewer, claimed)
    assert decide(desk.reviewer, edited).media.tags == ["cat"]


def test_an_edit_changes_only_what_its_mask_names_or_else_what_is_set(desk):
    media = desk.inspected(title="old", tags=["a"], references=["ticket-1"])
    media = update(desk.tagger, media, title="new").media
    media = update(desk.tagger, media, title="ignored", update_mask={"paths": ["tags"]}).media
    assert (media.title, media.tags, media.references) == ("new", [], ["ticket-1"])
    with refused("INVALID_ARGUMENT"):
        update(desk.tagger, media, update_mask={"paths": ["collection"]})
