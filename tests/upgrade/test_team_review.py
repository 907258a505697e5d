"""Reopenings and holds during a rollout, while the release's workers still run."""

import pytest

from tests.support.calls import refused
from tests.support.installation import EVERYTHING
from tests.support.posting import states
from tests.support.waiting import eventually
from tests.upgrade import release
from tests.upgrade.chat import Chat
from tests.upgrade.people import PHOTO, People, current
from tests.upgrade.replies import fetch

COMMUNITY = ("community serve", "community work")
# Each history, and what it must leave a gated and an ungated post as.
HISTORIES = {
    "APPROVE reopen": ("PENDING_APPROVAL", "VISIBLE"),
    "APPROVE reopen APPROVE": ("VISIBLE", "VISIBLE"),
    "APPROVE reopen REJECT": ("MEDIA_REJECTED", "MEDIA_REJECTED"),
    "APPROVE reopen delete": ("MEDIA_DELETED", "MEDIA_DELETED"),
    "REJECT reopen": ("MEDIA_REJECTED", "MEDIA_REJECTED"),
    "REJECT reopen APPROVE": ("VISIBLE", "VISIBLE"),
    "REJECT reopen REJECT": ("MEDIA_REJECTED", "MEDIA_REJECTED"),
    "REJECT reopen delete": ("MEDIA_DELETED", "MEDIA_DELETED"),
}


def take(people, media, step):
    if step in ("APPROVE", "REJECT"):
        return people.decided(media, step)
    rpc = "ReopenReview" if step == "reopen" else "DeleteMedia"
    return people.do("librarian", rpc, **current(media)).media


def wait_until_followed(people, media):
    known = "SELECT version FROM community.media_states WHERE media_id = %s"
    eventually(lambda: people.sql(known, media.media_id) == [(media.version,)])


@pytest.mark.timeout(600)
def test_released_workers_go_on_and_the_upgrade_puts_their_posts_right(servers, tmp_path):
    no_retention = {"WAYBILL_RETENTION_SECONDS": 0}
    with (
        Chat() as chat,
        release.old_and_new(servers.fresh(), tmp_path, chat, **no_retention) as sites,
    ):
        old_site, new_site = sites
        old_site.migrate()
        assert new_site.run("approval migrate").returncode == 0
        old_site.start(*EVERYTHING)
        new_site.start("approval serve")
        old, new = People(old_site), People(new_site)
        old.community("gated", require_approval=True)
        old.community("garden")

        posts = {}
        for history in HISTORIES:
            media = new.inspected()
            posts[history] = [old.post(name, media) for name in ("gated", "garden")]
            for step in history.split():
                media = take(new, media, step)
                wait_until_followed(old, media)

        held, unheld = new.inspected(), new.inspected()
        new.do("custodian", "PlaceHold", media_id=held.media_id, reason="Case 7")
        for media in (held, unheld):
            new.do("reviewer", "AddComment", media_id=media.media_id, text="Blur the address")
            take(new, media, "delete")
        purged = "SELECT purged FROM approval.media WHERE media_id = %s"
        eventually(lambda: old.sql(purged, unheld.media_id) == [(True,)])
        link = new.ask("custodian", "DownloadHeldMedia", media_id=held.media_id).link
        assert fetch(link.url) == PHOTO
        with refused("PURGE_BEGUN"):
            new.do("custodian", "PlaceHold", media_id=unheld.media_id, reason="Case 7")
        new.ask("operator", "Reconcile", repair=True, page_size=100)
        assert new.sql("SELECT media_id::text FROM approval.comments") == [(held.media_id,)]

        for name in EVERYTHING:
            assert '"level": "error"' not in old_site.log(name)
        assert old_site.stop(*COMMUNITY) == [0, 0]
        assert new_site.run("community migrate").returncode == 0
        new_site.start(*COMMUNITY)
        eventually(lambda: "refresh_media" not in str(new.jobs()))
        for history, expected in HISTORIES.items():
            for post, state in zip(posts[history], expected, strict=True):
                now = new.ask("moderator", "GetPost", post_id=post.post_id).post
                assert state in states(now), history
                if state == "VISIBLE":
                    new.until(post, "SENT")
                assert chat.counts(post.post_id)[0] <= 1
        new.until(posts["APPROVE reopen"][0], "RETRACTED")
