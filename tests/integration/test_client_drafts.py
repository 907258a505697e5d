import io
import itertools

import pytest

from tests.support import make_media
from tests.support.deployment import review
from tests.support.loopback_http import Response
from tests.support.relay import Relay
from tests.support.waiting import eventually
from waybill.client import (
    CommunityNotFoundError,
    Draft,
    DraftError,
    DraftState,
    InvalidArgumentError,
    MediaFailedError,
    TransferError,
    UnauthenticatedError,
    VersionConflictError,
    WaybillError,
)
from waybill.devstack.inbox import Inbox
from waybill.v1 import community_post_pb2 as pb

PHOTO, OTHER_PHOTO = make_media.photo(), make_media.photo((64, 48))
EVERY_STATE = [number for number in pb.ContentState.values() if number]


@pytest.fixture
def author(tenant):
    operator = tenant.actor("operator")
    for name, require_approval in (("garden", False), ("reviewed", True)):
        community = pb.Community(
            community_id=name,
            channel="inbox",
            destination=tenant.id,
            require_approval=require_approval,
        )
        operator.PutCommunity(community=community)
    return tenant.actor("member")


@pytest.fixture
def relay(deployment):
    with Relay(deployment) as relay:
        yield relay


@pytest.fixture
def client(relay, author):
    """Makes no repeats of its own, so that every loss reaches the draft."""
    with relay.client(author.token, retry_for=0) as client:
        yield client


def new_draft(community_id="garden", **changes):
    fields = {"text": "First", "alt_text": "A rose", "has_posting_rights": True}
    return Draft(community_id, **fields | changes)


def ready_draft(client, **changes):
    draft = new_draft(**changes)
    draft.upload(client, io.BytesIO(PHOTO))
    return draft


def only_post(author):
    (post,) = author.ListPosts(content_states=EVERY_STATE).posts
    return post


def submit_unheard(draft, client):
    with pytest.raises(WaybillError, match="connection was lost"):
        draft.submit(client)
    assert draft.state == DraftState.SUBMITTING


def test_a_draft_passes_through_its_states_and_is_announced(client, author, deployment, tenant):
    saves = []
    draft = ready_draft(client, save=saves.append)

    post = draft.submit(client, wait=30)

    states = [state for state, _ in itertools.groupby(Draft.from_json(s).state for s in saves)]
    assert states == ["draft", "uploading", "ready", "submitting", "accepted"]
    assert (post.operation_id, post.media_id) == (draft.operation_id, draft.content.media_id)
    assert draft.submit(client).post_id == draft.post.post_id == only_post(author).post_id
    assert len(eventually(lambda: Inbox(deployment.inbox_url).messages(tenant.id))) == 1


def test_a_saved_draft_holds_none_of_its_posts_signed_links(client, author):
    saves = []
    draft = ready_draft(client, save=saves.append)

    def links():
        attachment = draft.submit(client).attachment
        urls = [attachment.poster.url, attachment.playback.url]
        return all(urls) and urls

    assert all("Signature" in url for url in eventually(links))
    assert Draft.from_json(saves[-1]).post.post_id == only_post(author).post_id
    assert not any("Signature" in saved for saved in saves)


def test_a_blocked_post_is_mended_by_an_edit_of_the_same_post(client, author):
    draft = ready_draft(client, alt_text="")
    blocked = draft.submit(client)
    assert draft.state == DraftState.BLOCKED
    assert blocked.block_reason == pb.BLOCK_REASON_ALT_TEXT_REQUIRED

    draft.edit(alt_text="A rose", text="")
    assert (draft.state, draft.operation_id != blocked.operation_id) == (DraftState.READY, True)
    draft.submit(client)

    post = only_post(author)
    assert (draft.state, post.post_id) == (DraftState.ACCEPTED, blocked.post_id)
    assert (post.text, post.alt_text, post.revision) == ("", "A rose", 2)


def test_the_client_hides_a_lost_reply_when_it_may_repeat(relay, author):
    relay.lose_replies("SubmitPost", times=2)

    with relay.client(author.token) as client:
        post = ready_draft(client).submit(client)

    assert (relay.calls.count("SubmitPost"), only_post(author).post_id) == (3, post.post_id)


def test_a_restored_draft_replays_a_submit_whose_reply_was_lost(client, relay, author, tmp_path):
    relay.lose_replies("SubmitPost")
    submit_unheard(ready_draft(client, save=tmp_path / "draft.json"), client)
    landed = only_post(author)

    restored = Draft.load(tmp_path / "draft.json")

    assert restored.submit(client).post_id == landed.post_id == only_post(author).post_id
    assert (restored.state, relay.calls.count("SubmitPost")) == (DraftState.ACCEPTED, 2)


@pytest.mark.parametrize("loss", ["lose_requests", "lose_replies"])
def test_edits_during_doubt_settle_it_first_and_make_no_second_post(client, relay, author, loss):
    draft = ready_draft(client)
    getattr(relay, loss)("SubmitPost")
    getattr(relay, loss)("EditPost")

    submit_unheard(draft, client)
    draft.edit(text="Second")
    submit_unheard(draft, client)
    draft.edit(text="Third")
    draft.submit(client)

    post = only_post(author)
    assert (draft.state, post.text, post.revision) == (DraftState.ACCEPTED, "Third", 3)


def test_new_media_during_doubt_goes_into_the_same_post(client, relay, author):
    draft = ready_draft(client)
    relay.lose_replies("SubmitPost")
    submit_unheard(draft, client)

    media = draft.upload(client, io.BytesIO(OTHER_PHOTO))
    draft.submit(client)

    assert only_post(author).media_id == media.media_id


def test_a_bad_token_does_not_end_the_doubt(client, relay, author):
    draft = ready_draft(client)
    relay.lose_replies("SubmitPost")
    submit_unheard(draft, client)
    draft.edit(text="Second")

    with pytest.raises(UnauthenticatedError):
        draft.submit(client.acting_as("expired"))
    assert draft.state == DraftState.SUBMITTING
    draft.submit(client)

    assert only_post(author).text == "Second"


def test_a_bad_wait_does_not_end_the_doubt(client, relay, author):
    draft = ready_draft(client)
    relay.lose_replies("SubmitPost")
    submit_unheard(draft, client)

    with pytest.raises(InvalidArgumentError):
        draft.submit(client, wait=-1)
    draft.edit(text="Second")
    draft.submit(client)

    assert only_post(author).text == "Second"


def test_a_copy_does_not_post_again_or_silently_undo_what_another_submitted(client, author):
    original = ready_draft(client)
    saved = original.to_json()
    copy = Draft.from_json(saved)
    copy.edit(text="Second", has_posting_rights=False)
    submitted = copy.submit(client)

    for outdated in (original, Draft.from_json(saved)):
        with pytest.raises(VersionConflictError):
            outdated.submit(client)
        assert (outdated.post.text, only_post(author).version) == ("Second", submitted.version)

    assert original.submit(client).text == only_post(author).text == "First"


def test_a_draft_follows_an_edit_made_elsewhere_and_can_undo_it(client, author):
    draft = ready_draft(client)
    post = draft.submit(client)
    author.EditPost(
        operation_id="elsewhere", post_id=post.post_id, expected_version=post.version, text="Else"
    )

    draft.submit(client)
    assert (draft.state, draft.content.text) == (DraftState.ACCEPTED, "Else")
    draft.edit(text="First")

    assert draft.submit(client).text == "First"


def test_discarding_a_failed_upload_keeps_the_earlier_media(client):
    draft, empty = ready_draft(client), new_draft()
    post = draft.submit(client)
    for each in (draft, empty):
        with pytest.raises(FileNotFoundError):
            each.upload(client, "missing.jpg")
        each.discard_upload()

    draft.edit(text="Second")
    edited = draft.submit(client)

    assert (edited.text, edited.media_id) == ("Second", post.media_id)
    assert empty.state == DraftState.DRAFT


def test_every_save_can_be_restored_and_edited_without_a_second_post(client, author):
    saves = []
    draft = ready_draft(client, save=saves.append)
    draft.edit(text="Second")
    post_id = draft.submit(client).post_id

    for number, saved in enumerate(saves):
        restored = Draft.from_json(saved)
        restored.edit(text=f"From save {number}")
        if restored.state in (DraftState.DRAFT, DraftState.UPLOADING):
            restored.upload(client, io.BytesIO(PHOTO))
        try:
            restored.submit(client)
        except VersionConflictError:
            restored.submit(client)

        post = only_post(author)
        assert (post.post_id, post.text) == (post_id, f"From save {number}")


@pytest.mark.parametrize(
    ("mistake", "correction", "refusal"),
    [
        ({"text": "x" * 2001}, {"text": "Short"}, InvalidArgumentError),
        ({"text": "x" * 300_000}, {"text": "Short"}, WaybillError),
        ({"community_id": "gardn"}, {"community_id": "garden"}, CommunityNotFoundError),
    ],
    ids=["too long", "too large for gRPC", "no such community"],
)
def test_a_refused_draft_can_be_corrected(client, author, mistake, correction, refusal):
    draft = ready_draft(client, **mistake)

    with pytest.raises(refusal):
        draft.submit(client)
    assert draft.state == DraftState.READY
    draft.edit(**correction)

    assert draft.submit(client).post_id == only_post(author).post_id


def test_a_refusal_that_was_lost_does_not_hold_up_the_corrected_draft(client, relay, author):
    draft = ready_draft(client, text="x" * 2001)
    relay.lose_replies("SubmitPost")
    submit_unheard(draft, client)

    draft.edit(text="Short")
    draft.submit(client)

    assert (only_post(author).text, only_post(author).revision) == ("Short", 1)


@pytest.mark.parametrize(
    ("source", "failure"),
    [(io.BytesIO(b"Not a photo. " * 100), MediaFailedError), ("missing.jpg", FileNotFoundError)],
)
def test_after_a_failed_upload_not_even_the_earlier_media_is_submitted(
    client, relay, author, source, failure
):
    draft = ready_draft(client)

    with pytest.raises(failure):
        draft.upload(client, source)
    draft.edit(text="Second")
    for copy in (draft, Draft.from_json(draft.to_json())):
        with pytest.raises(DraftError, match="upload_failed"):
            copy.submit(client)
    assert "SubmitPost" not in relay.calls

    media = draft.upload(client, io.BytesIO(OTHER_PHOTO))
    assert draft.submit(client).media_id == media.media_id


@pytest.mark.parametrize(
    ("content", "resumes"), [(PHOTO + b"1", True), (PHOTO + b"2", False)], ids=["same", "other"]
)
def test_a_stopped_upload_is_resumed_only_with_the_same_bytes(client, relay, content, resumes):
    draft = new_draft()
    relay.store.spoil = lambda part_number, forward: Response(503)
    with pytest.raises(TransferError) as stopped:
        draft.upload(client, io.BytesIO(PHOTO + b"1"))
    assert draft.state == DraftState.UPLOAD_FAILED
    relay.store.spoil = lambda part_number, forward: forward()

    restored = Draft.from_json(draft.to_json())
    media = restored.upload(client, io.BytesIO(content))

    assert restored.state == DraftState.READY
    assert (media.media_id == stopped.value.metadata["media_id"]) is resumes


def test_an_approval_in_between_is_no_conflict(client, author, tenant):
    draft = ready_draft(client, community_id="reviewed")
    pending = draft.submit(client)
    review(tenant.actor("reviewer"), author.GetMedia(media_id=pending.media_id).media)
    eventually(lambda: only_post(author).version > pending.version)

    draft.edit(text="Second")

    assert draft.submit(client).text == "Second"


def test_an_edit_made_elsewhere_is_shown_before_it_can_be_overwritten(client, author):
    draft = ready_draft(client)
    post = draft.submit(client)
    author.EditPost(
        operation_id="elsewhere",
        post_id=post.post_id,
        expected_version=post.version,
        text="Elsewhere",
        alt_text="A tulip",
    )
    draft.edit(text="Here")

    with pytest.raises(VersionConflictError):
        draft.submit(client)
    assert (draft.state, draft.post.text) == (DraftState.READY, "Elsewhere")
    edited = draft.submit(client)

    assert (edited.text, edited.alt_text) == ("Here", "A tulip")
