"""Media that the release indexed, cut wrongly or refused is put right, some of it in a rollout."""

import io
from types import SimpleNamespace

import av
import pytest
from PIL import Image, ImageOps

from tests.support import make_media
from tests.support.alter_media import with_edits, with_pixel_crop
from tests.support.approval import failure_of, ids, state_of
from tests.support.calls import refused
from tests.support.deployment import WAIT
from tests.support.installation import EVERYTHING
from tests.support.waiting import eventually
from tests.upgrade import release
from tests.upgrade.chat import Chat
from tests.upgrade.people import People, current
from tests.upgrade.replies import fetch

pytestmark = pytest.mark.timeout(600)

KEPT, CUT = (20, 150, 60), (200, 30, 30)
SIZE, MARGINS, FRAMED_SIZE = (160, 96), (16, 16, 16, 16), (192, 128)


def first_and_last_second_cut(number):
    return Image.new("RGB", SIZE, KEPT if 10 <= number < 20 else CUT)


def framed(_):
    return ImageOps.expand(Image.new("RGB", SIZE, KEPT), MARGINS, CUT)


CLIPS = {
    "trimmed": with_edits(
        make_media.clip(SIZE, 3, audio=None, paint=first_and_last_second_cut), (1, 1)
    ),
    "cropped": with_pixel_crop(
        make_media.clip(FRAMED_SIZE, audio=None, format="matroska", paint=framed),
        FRAMED_SIZE,
        MARGINS,
    ),
    "whole": make_media.clip(),
}
FLV = make_media.clip(format="flv", codec="flv", audio=None)
# A title, a query that only the new terms answer, and those that the release answered.
TITLES = [
    ("Wi-Fi router", "wifi", ["wi-fi", "fi rou"]),
    ("Don\u02bct stack", "dont", ["don\u02bct"]),
    ("Firmware v2.1", "2.1", ["v2.1", "firmware 1"]),
    ("کیف چرم", "كيف", ["کیف"]),
    ("بسته\u200cها", "بستهها", ["بسته\u200cها", "ها"]),
    ("جديــد", "جديد", ["جديــد"]),
]


def found(people, query="", **filters):
    return ids(people.ask("viewer", "SearchMedia", query=query, **filters).media)


def released_queries(people):
    """What each finds, by title and then by tag."""
    return [
        [*(found(people, query) for query in queries), found(people, tags=[title])]
        for title, _, queries in TITLES
    ]


def attachment(people, post):
    """Once it has both copies."""

    def copied():
        shown = people.ask("neighbour", "GetPost", post_id=post.post_id).post.attachment
        return shown.poster.url and shown.playback.url and shown

    return eventually(copied)


def shows_cut_footage(url):
    """Also to a player that ignores edit lists and crops."""
    with av.open(io.BytesIO(fetch(url)), options={"ignore_editlist": "1"}) as file:
        corners = [frame.to_image().getpixel((2, 2)) for frame in file.decode(video=0)]
    return any(red > green for red, green, _ in corners)


def key_of(link):
    return link.url.partition("?")[0].split("/", 4)[4]


def keys_in(people, service):
    servers = people.site.servers
    bucket = servers.accounts[service].bucket
    return {each.object_name for each in servers.minio().list_objects(bucket, recursive=True)}


@pytest.fixture(scope="module")
def rollout(servers, tmp_path_factory):
    """Both approval APIs serve. The community service is still the release's, and has read the
    feed's corrections. The last test upgrades it."""
    folder = tmp_path_factory.mktemp("stored-media")
    with Chat() as chat, release.old_and_new(servers.fresh(), folder, chat) as (old_site, new_site):
        old_site.migrate()
        old_site.start(*EVERYTHING)
        old, new = People(old_site), People(new_site)
        old.community("garden")
        titled = [old.decided(old.inspected(title=title, tags=[title])) for title, *_ in TITLES]
        videos = {name: old.inspected(content) for name, content in CLIPS.items()}
        posts = {name: old.post("garden", media) for name, media in videos.items()}
        copies = {name: attachment(old, post) for name, post in posts.items()}
        flv, searches = old.inspected(FLV), [released_queries(old)]
        for name in ("trimmed", "cropped"):
            assert shows_cut_footage(copies[name].playback.url)
        assert shows_cut_footage(copies["cropped"].poster.url)
        assert videos["cropped"].width == FRAMED_SIZE[0]
        old_site.stop("approval work", "community work")

        assert new_site.run("approval migrate").returncode == 0
        new_site.start("approval serve")
        searches.append(released_queries(new))
        new_site.start("approval work")
        old_site.start("community work", WAYBILL_APPROVAL_ADDRESS=new_site.address("approval"))
        for media in videos.values():
            eventually(lambda media=media: reread(new, media).HasField("trimmed"))
        # The release's worker can block this post only once it is past those in the feed.
        last = old.inspected()
        last_post = old.post("garden", last)
        old.decided(last, "REJECT")
        old.until(last_post, "MEDIA_REJECTED")
        yield SimpleNamespace(
            old=old,
            new=new,
            titled=titled,
            searches=searches,
            videos=videos,
            posts=posts,
            copies=copies,
            flv=flv,
        )


def reread(people, media):
    return people.ask("librarian", "GetMedia", media_id=media.media_id).media


def test_search_works_throughout_and_gains_the_new_spellings(rollout):
    expected = [
        [ids([media])] * (len(queries) + 1)
        for media, (_, _, queries) in zip(rollout.titled, TITLES, strict=True)
    ]
    assert rollout.searches == [expected, expected]
    for media, (_, query, _) in zip(rollout.titled, TITLES, strict=True):
        assert eventually(lambda query=query: found(rollout.new, query)) == ids([media])
    assert released_queries(rollout.old) == released_queries(rollout.new) == expected


def test_what_the_release_writes_in_a_rollout_is_indexed_again(rollout):
    old, new = rollout.old, rollout.new
    media = old.decided(old.inspected(title="E-mail"))
    assert eventually(lambda: found(new, "email")) == ids([media])
    old.do("tagger", "UpdateMedia", **current(media), title="T-shirt")
    assert eventually(lambda: found(new, "tshirt")) == ids([media])


@pytest.mark.parametrize("name", ["trimmed", "cropped"])
def test_cut_footage_leaves_a_medias_facts_poster_and_playback(rollout, name):
    before = rollout.videos[name]
    assert not [key for key in keys_in(rollout.new, "approval") if f"{before.media_id}.v1" in key]
    for people in (rollout.new, rollout.old):
        now = people.ask("member", "RetrieveMedia", media_id=before.media_id, wait=WAIT)
        assert (now.media.width, now.media.height, now.media.duration.seconds) == (*SIZE, 1)
        assert not shows_cut_footage(now.media.poster.url)
        assert not shows_cut_footage(now.playback.url)


def test_a_video_gains_a_thumbnail_and_a_photos_poster_stands_in_for_one(rollout):
    links = {name: reread(rollout.new, media).thumbnail for name, media in rollout.videos.items()}
    assert all(key_of(link).endswith(".thumbnail.jpg") for link in links.values())
    assert fetch(links["whole"].url)
    assert not any(shows_cut_footage(links[name].url) for name in ("trimmed", "cropped"))
    photo = reread(rollout.new, rollout.titled[0])
    assert fetch(photo.thumbnail.url) == fetch(photo.poster.url)


def test_a_whole_video_is_left_alone_until_its_playback_is_asked_for(rollout):
    new, media = rollout.new, rollout.videos["whole"]

    def previews():
        keys = keys_in(new, "approval")
        return [key[-2:] for key in keys if key.startswith("previews/") and media.media_id in key]

    assert (reread(new, media).version, previews()) == (media.version, ["v1"])
    assert new.ask("member", "RetrieveMedia", media_id=media.media_id, wait=WAIT).playback.url
    assert previews() == ["v2"]


def test_a_file_that_the_release_refused_is_ready_after_a_retry(rollout):
    old, new, flv = rollout.old, rollout.new, rollout.flv
    assert failure_of(flv) == "UNSUPPORTED_FORMAT"
    retried = new.do("operator", "RetryInspection", media_id=flv.media_id, wait=WAIT)
    assert state_of(retried.media) == "READY"
    assert len(old.ask("operator", "ListMediaEvents", media_id=flv.media_id).events) == 5

    # The release's worker can block this post only if it has got past the retry in the feed.
    post = old.post("garden", flv)
    old.decided(reread(old, flv), "REJECT")
    old.until(post, "MEDIA_REJECTED")
    with refused("INVALID_TRANSITION"):
        new.do("operator", "RetryInspection", media_id=flv.media_id)


def test_posts_stop_showing_cut_footage_and_keep_their_other_copies(rollout):
    new, before = rollout.new, rollout.copies
    assert rollout.old.site.stop("community serve", "community work") == [0, 0]
    new.site.migrate()
    new.site.start("community serve", "community work")

    def keys(shown):
        return {key_of(shown.poster), key_of(shown.playback)}

    cut = keys(before["trimmed"]) | keys(before["cropped"])
    eventually(lambda: not cut & keys_in(new, "community"))
    for name in ("trimmed", "cropped"):
        shown = attachment(new, rollout.posts[name])
        assert (shown.width, shown.height) == SIZE
        assert not shows_cut_footage(shown.poster.url)
        assert not shows_cut_footage(shown.thumbnail.url)
        assert not shows_cut_footage(shown.playback.url)
    unchecked = "SELECT FROM community.copies WHERE check_time IS NOT NULL AND sweep_time IS NULL"
    eventually(lambda: not new.sql(unchecked))
    assert keys(attachment(new, rollout.posts["whole"])) == keys(before["whole"])
    assert keys(before["whole"]) <= keys_in(new, "community")
    assert key_of(attachment(new, rollout.posts["whole"]).thumbnail) == key_of(
        before["whole"].poster
    )
