"""A post follows its media: copies, approval, rejection and deletion."""

import io

import av
import pytest
import urllib3
from PIL import Image

from tests.support.calls import new_id
from tests.support.deployment import review, upload
from tests.support.make_media import clip, photo
from tests.support.posting import Club, states
from tests.support.waiting import eventually
from waybill.v1 import common_pb2
from waybill.v1 import community_post_pb2 as pb

TAKEN_AWAY = ["MEDIA_REJECTED", "MEDIA_DELETED"]


def get(link, **headers):
    return urllib3.request("GET", link.url, headers=headers)


def statuses(attachment):
    return {get(getattr(attachment, link)).status for link in ("poster", "thumbnail", "playback")}


def types(inbox, post):
    return [message["type"] for message in inbox.messages(post_id=post.post_id)]


def test_another_member_sees_a_posted_clips_poster_and_can_seek_in_it(tenant):
    club = Club(tenant)
    media = upload(club.author, clip(format="matroska"))
    club.with_links(club.post(media_id=media.media_id))

    (listed,) = tenant.actor("member").ListPosts(community_id=club.id).posts

    shown = listed.attachment
    assert (shown.kind, shown.duration) == (common_pb2.MEDIA_KIND_VIDEO, media.duration)
    assert Image.open(io.BytesIO(get(shown.poster).data)).size == (media.width, media.height)
    whole = get(shown.playback)
    assert whole.headers["Content-Type"] == "video/mp4"
    with av.open(io.BytesIO(whole.data)) as container:
        assert next(container.decode(video=0)).width == media.width
    part = get(shown.playback, Range="bytes=100-199")
    assert (part.status, part.data) == (206, whole.data[100:200])


def test_a_media_and_its_post_have_a_thumbnail_and_links_that_a_browser_may_keep(tenant):
    club = Club(tenant)
    media = upload(club.author, photo((1600, 1200)))
    attachment = club.with_links(club.post(media_id=media.media_id)).attachment
    playback = club.author.RetrieveMedia(media_id=media.media_id).playback

    for shown in (media, attachment):
        assert Image.open(io.BytesIO(get(shown.thumbnail).data)).size == (320, 240)
    links = [media.poster, media.thumbnail, playback]
    links += [attachment.poster, attachment.thumbnail, attachment.playback]
    assert {get(link).headers["Cache-Control"] for link in links} == {"private, max-age=300"}


def test_the_copies_go_with_the_last_post_and_return_with_the_next(tenant):
    club = Club(tenant)
    first, second = club.post(), club.post()
    attachment = club.with_links(first).attachment

    club.delete(first)
    assert statuses(club.read(second).attachment) == {200}

    club.delete(second)
    eventually(lambda: statuses(attachment) == {404})

    assert statuses(club.with_links(club.post()).attachment) == {200}


def test_new_media_replaces_the_copies_and_retracts_the_message(tenant, inbox):
    club = Club(tenant)
    post = club.with_links(club.until(club.post(), "SENT"))

    club.author.EditPost(
        operation_id=new_id(),
        post_id=post.post_id,
        expected_version=post.version,
        media_id=upload(club.author, photo()).media_id,
    )

    assert statuses(club.with_links(post).attachment) == {200}
    eventually(lambda: statuses(post.attachment) == {404})
    club.until(post, "VISIBLE", "RETRACTED")
    assert types(inbox, post) == ["post.announced", "post.retracted"]


def test_a_gated_post_waits_for_approval_and_is_then_announced_once(tenant, inbox):
    club = Club(tenant, require_approval=True)
    post = club.post()
    approved = review(club.reviewer, upload(club.author, photo()))
    club.until(club.post(media_id=approved.media_id), "SENT")

    assert states(club.read(post)) == {"PENDING_APPROVAL", "NOT_APPLICABLE"}
    assert post.receipt.next_action == pb.NEXT_ACTION_WAIT
    assert len(tenant.actor("member").ListPosts(community_id=club.id).posts) == 1
    assert not types(inbox, post)

    media = review(club.reviewer, club.media)
    club.until(post, "VISIBLE", "SENT")
    # One more event about approved media must not release the post a second time.
    club.reviewer.UpdateMedia(media_id=media.media_id, expected_version=media.version, title="Fog")
    club.take_media_away(approved, "MEDIA_DELETED")
    eventually(lambda: inbox.messages(club.destination, type="post.retracted"))
    club.let_the_outbox_turn()
    assert types(inbox, post) == ["post.announced"]


@pytest.mark.parametrize("how", TAKEN_AWAY)
def test_a_waiting_post_whose_media_is_taken_away_is_never_announced(tenant, inbox, how):
    club = Club(tenant, require_approval=True)
    post = club.with_links(club.post())

    club.take_media_away(club.media, how)

    club.until(post, "BLOCKED", how, "NOT_APPLICABLE")
    eventually(lambda: statuses(post.attachment) == {404})
    assert not inbox.messages(club.destination)


@pytest.mark.parametrize("how", TAKEN_AWAY)
def test_taking_media_away_blocks_its_post_retracts_it_and_removes_the_copies(tenant, inbox, how):
    club = Club(tenant)
    post = club.with_links(club.until(club.post(), "SENT"))
    assert statuses(post.attachment) == {200}

    club.take_media_away(club.media, how)

    blocked = club.until(post, "BLOCKED", how, "RETRACTED")
    assert blocked.attachment.poster.url == blocked.attachment.playback.url == ""
    assert not tenant.actor("member").ListPosts(community_id=club.id).posts
    assert types(inbox, post) == ["post.announced", "post.retracted"]
    eventually(lambda: statuses(post.attachment) == {404})
