"""A rollout: the release serves through `migrate`, and then beside this tree's processes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.deployment import put_parts
from tests.support.installation import EVERYTHING
from tests.support.waiting import eventually
from tests.upgrade import release, replies
from tests.upgrade.chat import Chat
from tests.upgrade.people import PHOTO, People, current

WORKERS = ("approval work", "community work")


def take_turns(one, other):
    """A photo's and a post's whole lives, each step through the other API than the last."""
    created = one.do("member", "CreateUpload", size_bytes=len(PHOTO), tags=["garden"])
    put_parts(created.parts, PHOTO)
    media = other.after_inspection(created.media)
    post = one.post("gated", media)
    media = other.decided(media)
    post = one.until(post, "VISIBLE", "SENT")
    other.do("member", "EditPost", **current(post), text="Second thoughts")
    assert media.media_id in [m.media_id for m in one.ask("viewer", "SearchMedia").media]
    one.do("librarian", "DeleteMedia", **current(media))
    assert other.until(post, "MEDIA_DELETED", "RETRACTED").text == "Second thoughts"
    assert one.site.chat.counts(post.post_id) == (1, 1)


def both_ways(old, new):
    take_turns(old, new)
    take_turns(new, old)


@pytest.mark.timeout(600)
def test_old_and_new_processes_share_the_work_and_do_each_piece_once(servers, tmp_path):
    with Chat() as chat, release.old_and_new(servers.fresh(), tmp_path, chat) as sites:
        old_site, new_site = sites
        old_site.migrate()
        old_site.start(*EVERYTHING)
        old, new = People(old_site), People(new_site)
        old.community("garden")
        old.community("gated", require_approval=True)
        photo = old.inspected()

        posts = []
        with ThreadPoolExecutor() as pool:
            migration = pool.submit(new_site.migrate)
            while not migration.done() and len(posts) < 20:
                posts.append(old.until(old.post("garden", photo), "SENT"))
            migration.result()

        new_site.start("approval serve", "community serve")
        both_ways(old, new)

        new_site.start("approval work")
        new_site.start("community work", WAYBILL_APPROVAL_ADDRESS=old_site.address("approval"))
        posts += [people.post("garden", photo) for _ in range(10) for people in (old, new)]
        for post in posts:
            new.until(post, "SENT")

        assert old_site.stop(*WORKERS) == [0, 0]
        both_ways(old, new)

        # A rollback: the release starts on the new schema, and follows the new service's feed.
        assert new_site.stop(*WORKERS) == [0, 0]
        old_site.migrate()
        old_site.start(*WORKERS, WAYBILL_APPROVAL_ADDRESS=new_site.address("approval"))
        take_turns(new, old)
        eventually(lambda: not old.jobs())
        assert old_site.stop(*WORKERS) == [0, 0]

        assert {chat.counts(post.post_id) for post in posts} == {(1, 0)}
        for people, other in ((old, new), (new, old)):
            assert [call for call in people.journal if not other.send(call).replayed] == []
        reads = replies.reads(new)
        replies.assert_agree(reads, replies.answers(old, reads), replies.answers(new, reads))
