"""Drafts and `waybill upload --post` with several files, or none."""

import io
import itertools

import pytest

from tests.support import make_media
from tests.support.calls import new_id
from tests.support.loopback_http import Response
from tests.support.posting import Club
from tests.support.relay import Relay
from tests.support.stack import run_waybill
from tests.support.waiting import eventually
from waybill.client import (
    Draft,
    DraftError,
    DraftState,
    InvalidArgumentError,
    MediaFailedError,
    TransferError,
    VersionConflictError,
    WaybillError,
)
from waybill.v1 import community_post_pb2 as pb

PHOTOS = [make_media.photo((64 + number, 48)) for number in range(11)]


@pytest.fixture
def club(tenant):
    return Club(tenant, allow_text_only=True, mirrors=[{"channel": "inbox", "destination": "all"}])


@pytest.fixture
def relay(deployment):
    with Relay(deployment) as relay:
        yield relay


@pytest.fixture
def client(relay, club):
    with relay.client(club.author.token, retry_for=0) as client:
        yield client


def files(*numbers):
    return [(io.BytesIO(PHOTOS[number]), f"Photo {number}") for number in numbers]


def draft_of(club, client, *numbers, **fields):
    draft = Draft(club.id, text="Roses", has_posting_rights=True, **fields)
    draft.attach(client, files(*numbers))
    return draft


def only_post(club):
    (post,) = club.author.ListPosts(content_states=pb.ContentState.values()[1:]).posts
    return post


def shown(post):
    """Each file's number, which its width tells, and its alt text."""
    return [(file.width - 64, file.alt_text) for file in post.attachments]


def as_attached(*numbers):
    return [(number, f"Photo {number}") for number in numbers]


def edit_elsewhere(club, **fields):
    post = only_post(club)
    club.author.EditPost(
        operation_id=new_id(), post_id=post.post_id, expected_version=post.version, **fields
    )


def test_files_are_posted_in_order_once_and_no_save_holds_their_links(club, client, relay):
    saves = []
    draft = draft_of(club, client, 0, 1, save=saves.append)
    draft.attach(client, files(2))
    relay.lose_replies("SubmitPost")
    with pytest.raises(WaybillError, match="connection was lost"):
        draft.submit(client)

    restored = Draft.from_json(saves[-1], save=saves.append)
    eventually(lambda: all(file.poster.url for file in restored.submit(client).attachments))

    assert shown(only_post(club)) == as_attached(0, 1, 2)
    assert not any("Signature" in saved for saved in saves)
    states = [state for state, _ in itertools.groupby(Draft.from_json(s).state for s in saves)]
    assert states == ["draft", *["uploading", "ready"] * 2, "submitting", "accepted"]


def test_the_same_call_skips_the_files_that_are_done_and_resumes_the_next(club, client, relay):
    draft = Draft(club.id, has_posting_rights=True)
    relay.store.spoil = lambda _, forward: Response(503) if relay.store.stored else forward()
    with pytest.raises(TransferError) as stopped:
        draft.attach(client, files(0, 1, 2))
    with pytest.raises(DraftError, match="upload_failed"):
        draft.submit(client)
    relay.store.spoil = lambda _, forward: forward()

    restored = Draft.from_json(draft.to_json())
    for _ in range(2):
        restored.attach(client, files(0, 1, 2))
    post = restored.submit(client)

    assert shown(post) == as_attached(0, 1, 2)
    assert post.attachments[1].media_id == stopped.value.metadata["media_id"]
    assert len(relay.store.stored) == len(club.author.ListMedia().media) == 3


def test_a_file_that_is_no_photo_can_be_given_up(club, client):
    draft = Draft(club.id, has_posting_rights=True)
    with pytest.raises(MediaFailedError):
        draft.attach(client, [*files(0), (io.BytesIO(b"Not a photo. " * 100), "Notes")])
    assert draft.state == DraftState.UPLOAD_FAILED

    draft.discard_upload()

    assert shown(draft.submit(client)) == as_attached(0)


def test_too_many_files_or_one_twice_are_refused_before_any_upload(club, client, relay):
    draft = Draft(club.id, alt_text="Photo 0")
    draft.upload(client, io.BytesIO(PHOTOS[0]))
    draft.attach(client, files(1))
    before = draft.to_json()
    relay.calls.clear()

    for more, cause in [
        (files(*range(2, 11)), "at most 10 files, and this would be 11"),
        (files(2, 3, 2), "same file twice"),
        ([*files(2), (io.BytesIO(PHOTOS[0]), "Other words")], "same file twice"),
    ]:
        with pytest.raises(DraftError, match=cause):
            draft.attach(client, more)
    with pytest.raises(DraftError, match="same file twice"):
        draft.upload(client, io.BytesIO(PHOTOS[1]))
    assert draft.to_json() == before
    with pytest.raises(FileNotFoundError):
        draft.attach(client, [*files(2), ("missing.jpg", "Gone")])

    assert "CreateUpload" not in relay.calls


def test_edits_reorder_describe_and_remove_the_files_of_one_post(club, client):
    draft = draft_of(club, client, 0, 1, 2)
    draft.submit(client)
    first, second, third = draft.content.attachments

    draft.edit(attachments=[third, first, (second.media_id, "")])
    assert draft.submit(client).block_reason == pb.BLOCK_REASON_ALT_TEXT_REQUIRED
    draft.edit(attachments=[third, second])
    assert shown(draft.submit(client)) == as_attached(2, 1)
    draft.edit(alt_text="New words")
    assert shown(draft.submit(client)) == [(2, "New words"), (1, "Photo 1")]
    draft.edit(attachments=[first])
    assert shown(draft.submit(client)) == as_attached(0)
    draft.edit(attachments=[])
    draft.submit(client)

    assert (draft.state, shown(only_post(club))) == (DraftState.ACCEPTED, [])


def test_an_alt_text_stays_with_its_file_when_another_edit_reorders_them(club, client):
    draft = draft_of(club, client, 0, 1)
    edit_elsewhere(club, attachments=draft.submit(client).attachments[::-1], text="Tulips")
    draft.edit(alt_text="New words")

    with pytest.raises(VersionConflictError):
        draft.submit(client)
    post = draft.submit(client)

    assert (post.text, shown(post)) == ("Tulips", [(0, "New words"), (1, "Photo 1")])


def test_text_alone_is_posted_where_it_is_allowed_and_can_gain_a_file(club, client, tenant):
    draft = Draft(Club(tenant).id, text="No roses yet", attachments=[])
    with pytest.raises(InvalidArgumentError, match="allow_text_only"):
        draft.submit(client)

    draft.edit(community_id=club.id)
    assert draft.submit(client, wait=30).announcement.state == pb.DELIVERY_STATE_SENT
    draft.edit(has_posting_rights=True)
    draft.attach(client, files(0))
    draft.submit(client)

    assert (draft.state, shown(only_post(club))) == (DraftState.ACCEPTED, as_attached(0))


def test_a_draft_keeps_an_edit_that_waits_for_a_moderator(club, client):
    def approve():
        post = only_post(club)
        club.moderator.ModeratePost(
            post_id=post.post_id, action="MODERATION_ACTION_APPROVE", expected_version=post.version
        )

    club.point_at("inbox", club.destination, review_posts=True)
    saves = []
    draft = draft_of(club, client, 0, 1, save=saves.append)
    draft.submit(client)
    approve()

    draft.edit(text="Second")
    eventually(lambda: draft.submit(client).pending_revision.attachments[1].poster.url)
    assert (draft.state, draft.content.text, draft.post.text) == ("accepted", "Second", "Roses")
    assert not any("Signature" in saved for saved in saves)

    approve()
    draft.edit(text="Third")
    assert draft.submit(client).pending_revision.text == "Third"

    edit_elsewhere(club, text="Elsewhere")
    draft.edit(text="Fourth")
    with pytest.raises(VersionConflictError):
        draft.submit(client)


@pytest.fixture
def post_command(relay, club):
    def run(*arguments):
        remote = ("--approval", relay.address, "--community", relay.address)
        token = club.author.token
        return run_waybill("upload", "--post", club.id, *remote, *arguments, WAYBILL_TOKEN=token)

    return run


def test_the_command_posts_only_when_every_file_is_good_and_only_once(
    club, relay, post_command, tmp_path
):
    paths = [tmp_path / "0.jpg", tmp_path / "1.jpg"]
    paths[0].write_bytes(PHOTOS[0])
    paths[1].write_text("Not a photo. " * 100)
    arguments = (*paths, "--alt-text=Photo 0", "--alt-text=Photo 1", "--posting-rights")

    failed = post_command(*arguments)
    assert (failed.returncode, "SubmitPost" in relay.calls) == (1, False)
    assert failed.stderr == "waybill upload: nothing was posted, since a file failed\n"

    paths[1].write_bytes(PHOTOS[1])
    first, again = post_command(*arguments), post_command(*arguments)

    post = only_post(club)
    assert (shown(post), first.returncode, again.returncode) == (as_attached(0, 1), 0, 0)
    assert again.stdout.splitlines()[2:] == [
        f"{post.post_id}  VISIBLE  {post.receipt.message}",
        f"{post.announcements[0].announcement_id}  SENT  inbox {club.destination}",
        f"{post.announcements[1].announcement_id}  SENT  inbox all",
    ]
    assert len(relay.store.stored) == 3


def test_the_command_posts_the_same_text_again_only_under_another_id(club, post_command):
    runs = [post_command("--text=Hello", *more) for more in ([], [], ["--operation-id=again"])]

    first, same, other = (run.stdout.split()[0] for run in runs)
    assert first == same != other
    assert [post.text for post in club.author.ListPosts().posts] == ["Hello"] * 2
