"""The release fills a stack and stops. This tree migrates it, reads it and carries on.

Files here reach the product only by its released surfaces, so that no move of code and no change
of tables needs a change of theirs.
"""

import io
import json
from types import SimpleNamespace

import av
import pytest

from tests.support.calls import APPROVAL, COMMUNITY, Refusal
from tests.support.deployment import WAIT, put_parts
from tests.support.installation import EVERYTHING
from tests.support.traces import in_dump, is_done
from tests.support.waiting import eventually
from tests.upgrade import filling, operations, release, replies
from tests.upgrade.chat import Chat
from tests.upgrade.people import PHOTO, People
from waybill.client import Client, Draft, DraftState
from waybill.v1.media_approval_pb2 import MEDIA_STATE_READY

pytestmark = pytest.mark.timeout(600)
APIS = ("approval serve", "community serve")
# The send that is to be cut off must not time out first.
SETTINGS = {"WAYBILL_SEND_TIMEOUT_SECONDS": 15, "WAYBILL_LEASE_SECONDS": 16}
FEEDS = ("ListPostEvents", "ListMediaEvents")


@pytest.fixture(scope="module")
def upgrade(servers, tmp_path_factory):
    """What the release answered last, and what this tree answered before any worker ran."""
    folder = tmp_path_factory.mktemp("upgrade")
    with Chat() as chat, release.old_and_new(servers.fresh(), folder, chat, **SETTINGS) as sites:
        old, new = sites
        old.migrate()
        old.start(*EVERYTHING)
        people = People(old)
        left = filling.fill(people, old, folder)
        reads, journal = replies.reads(people), people.journal
        before = SimpleNamespace(
            wrong_fingerprints=operations.wrong_fingerprints(people),
            jobs=operations.stored_jobs(people),
            reads=replies.answers(people, reads),
            replays=replies.answers(people, journal),
            feeds={rpc: read_feed(people, rpc) for rpc in FEEDS},
            counts={post.post_id: chat.counts(post.post_id) for post in replies.all_posts(people)},
        )
        old.stop(*APIS)

        new.migrate()
        new.start(*APIS)
        people = People(new)
        after = SimpleNamespace(
            reads=replies.answers(people, reads),
            replays=replies.answers(people, journal),
            reads_after_replays=replies.answers(people, reads),
        )
        chat.mended.set()
        new.start("approval work", "community work")
        yield SimpleNamespace(
            folder=folder,
            site=new,
            people=people,
            left=left,
            reads=reads,
            journal=journal,
            before=before,
            after=after,
        )


def read_feed(people, rpc, cursor=""):
    events = []
    while (page := people.ask("operator", rpc, after=cursor)).events:
        events, cursor = [*events, *page.events], page.cursor
    return events, cursor


def test_the_golden_fingerprints_and_job_names_are_the_releases(upgrade):
    assert upgrade.before.wrong_fingerprints == []
    assert upgrade.before.jobs == operations.JOBS


@pytest.mark.parametrize(
    "enum",
    [
        "ContentState",
        "BlockReason",
        "DeliveryState",
        "RetractionState",
        "ReportState",
        "MediaState",
    ],
)
def test_the_release_stored_something_in_every_state(upgrade, enum):
    seen = json.dumps(
        [
            reply
            for call, reply in zip(upgrade.reads, upgrade.before.reads, strict=True)
            if not call.rpc.endswith("Events")
        ]
        + upgrade.before.replays
    )
    assert [value for value in replies.every(enum) if f'"{value}"' not in seen] == []


def test_every_read_agrees_with_the_releases_page_tokens_and_cursors_included(upgrade):
    paged = {call.rpc for call in upgrade.reads if {"page_token", "after"} & call.fields.keys()}
    assert paged >= {"ListPosts", "ListMedia", "SearchMedia", "ListReports", *FEEDS}
    refusals = {reply["refused"] for reply in upgrade.before.reads if "refused" in reply}
    assert refusals == {"POST_NOT_FOUND", "MEDIA_NOT_FOUND"}
    replies.assert_agree(upgrade.reads, upgrade.before.reads, upgrade.after.reads)


def test_every_operation_replays_as_it_did_and_changes_nothing(upgrade):
    replies.assert_agree(upgrade.journal, upgrade.before.replays, upgrade.after.replays)
    replayed = zip(upgrade.journal, upgrade.after.replays, strict=True)
    assert [(call, reply) for call, reply in replayed if not reply.get("replayed")] == []
    replies.assert_agree(upgrade.reads, upgrade.after.reads, upgrade.after.reads_after_replays)


def test_unfinished_deliveries_end_once_and_no_other_message_is_sent(upgrade):
    people, left, chat = upgrade.people, upgrade.left, upgrade.site.chat
    people.decided(people.ask("member", "GetMedia", media_id=left.gated.media_id).media)
    people.do("operator", "RetryAnnouncement", post_id=left.refused.post_id)
    people.do("operator", "RetryRetraction", post_id=left.kept.post_id)

    expected = dict(upgrade.before.counts)
    for posts, state, before, after in (
        (
            (left.queued, left.delayed, left.released, left.gated, left.refused),
            "SENT",
            (0, 0),
            (1, 0),
        ),
        ((left.deleted, left.taken_down, left.kept), "RETRACTED", (1, 0), (1, 1)),
        ((left.sending, left.doubtful), "UNKNOWN", (1, 0), (1, 0)),
    ):
        for post in posts:
            assert expected[post.post_id] == before
            expected[post.post_id] = after
            people.until(post, state)
    people.until(people.post("garden", people.inspected()), "SENT")
    # A post of this photo was hidden under the release.
    people.until(people.post("garden", left.photo), "HIDDEN_BY_MODERATOR")

    # The draft's post is another test's to finish.
    del expected[Draft.load(upgrade.folder / "blocked.json").post.post_id]
    assert {post_id: chat.counts(post_id) for post_id in expected} == expected


def test_queued_jobs_end_once(upgrade):
    people, left = upgrade.people, upgrade.left
    assert people.after_inspection(left.uninspected).state == MEDIA_STATE_READY
    eventually(lambda: not people.jobs())
    trail = people.ask("operator", "ListMediaEvents", media_id=left.uninspected.media_id).events
    assert [event.new_state for event in trail].count(MEDIA_STATE_READY) == 1


def test_videos_play_whether_or_not_the_release_had_made_their_playback(upgrade):
    people, left = upgrade.people, upgrade.left
    for post in (left.video_post, left.released):

        def links(post=post):
            copy = people.ask("member", "GetPost", post_id=post.post_id).post.attachment
            media = people.ask("member", "RetrieveMedia", media_id=post.media_id, wait=WAIT)
            urls = [copy.playback.url, media.playback.url]
            return all(urls) and urls

        for url in eventually(links):
            with av.open(io.BytesIO(replies.fetch(url))) as video:
                assert len(list(video.decode(video=0))) == 10


def test_approved_media_is_found_and_downloads_byte_for_byte(upgrade):
    people, left = upgrade.people, upgrade.left
    found = eventually(lambda: people.ask("viewer", "SearchMedia", query="cafe ros").media)
    assert [media.media_id for media in found] == [left.photo.media_id]
    for media, content in ((left.photo, PHOTO), (left.approved_video, filling.CLIP)):
        original = {"media_id": media.media_id, "rendition": "RENDITION_ORIGINAL"}
        assert (
            replies.fetch(people.ask("librarian", "DownloadMedia", **original).link.url) == content
        )


def test_an_unfinished_upload_needs_only_its_missing_part(upgrade):
    resumed = upgrade.people.send(upgrade.left.half_upload)
    assert [part.part_number for part in resumed.parts] == [2]
    put_parts(resumed.parts, filling.TWO_PARTS)
    assert upgrade.people.after_inspection(resumed.media).state == MEDIA_STATE_READY


def test_saved_drafts_each_become_one_post_with_one_message(upgrade):
    site, people, folder = upgrade.site, upgrade.people, upgrade.folder
    drafts = [Draft.load(folder / f"{n}.json") for n in ("blocked", "unanswered", "interrupted")]
    blocked, _, interrupted = drafts
    states = [DraftState.BLOCKED, DraftState.SUBMITTING, DraftState.UPLOAD_FAILED]
    assert [draft.state for draft in drafts] == states
    uploading = people.ask("member", "ListMedia", states=["MEDIA_STATE_UPLOADING"]).media

    token = people.tenant.actor("member", name="member").token
    addresses = {service: site.address(service) for service in ("community", "approval")}
    with Client(**addresses, token=token) as client:
        blocked.edit(alt_text="A rose")
        resumed = interrupted.upload(client, folder / "rose.jpg")
        ids = [people.until(draft.submit(client), "SENT").post_id for draft in drafts]

    assert resumed.media_id in [media.media_id for media in uploading]
    assert [post_id in upgrade.before.counts for post_id in ids] == [True, True, False]
    assert [site.chat.counts(post_id) for post_id in ids] == [(1, 0)] * 3


def test_the_releases_client_works_against_the_new_servers(upgrade):
    post_id = release.run_old_program_on(upgrade.site, "journey", upgrade.folder)
    assert upgrade.site.chat.counts(post_id) == (1, 0)


@pytest.mark.parametrize("rpc", FEEDS)
def test_a_feed_goes_on_from_the_releases_cursor_with_no_gap_and_no_repeat(upgrade, rpc):
    people = upgrade.people
    earlier, cursor = upgrade.before.feeds[rpc]
    people.until(people.post("garden", people.inspected()), "SENT")

    later = eventually(lambda: read_feed(people, rpc, cursor)[0])
    whole, _ = read_feed(people, rpc)

    def keys(events):
        return [(getattr(e, "post_id", None) or e.media_id, e.sequence) for e in events]

    assert keys(earlier + later) == keys(whole)[: len(earlier + later)]


def test_whoever_the_release_knew_can_be_erased_and_their_replays_create_nothing(upgrade):
    """Last, since it leaves little."""
    people, url = upgrade.people, upgrade.site.servers.database_url
    words = ("First rose", "A red rose", "Seen twice")
    assert all(in_dump(url, each) for each in words)
    for name in ("member", "neighbour", "reviewer", "librarian", "tagger", "moderator", "operator"):
        for service in (APPROVAL, COMMUNITY):
            people.ask("custodian", "EraseActor", service, actor_id=name)

    def are_done(service):
        return all(map(is_done, people.ask("custodian", "ListErasures", service).erasures))

    eventually(lambda: are_done(APPROVAL) and are_done(COMMUNITY), 120)
    for call in upgrade.journal:
        with pytest.raises(Refusal) as refusal:
            people.send(call)
        assert refusal.value.reason not in (None, "INTERNAL"), call
    assert in_dump(url, *words, *(f"\t{name}\t" for name in ("member", "reviewer"))) == []
