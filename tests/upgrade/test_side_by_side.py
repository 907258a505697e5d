"""A rollout. The release's approval service serves through `migrate`, and then beside this tree's.
Its community service must be stopped first, and does no harm if it is not.
"""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.support import calls
from tests.support.calls import OverChannel, Tenant, refused
from tests.support.deployment import WAIT, put_parts
from tests.support.installation import EVERYTHING
from tests.support.posting import states
from tests.support.traces import is_done
from tests.support.waiting import eventually
from tests.upgrade import release, replies
from tests.upgrade.chat import Chat
from tests.upgrade.people import PHOTO, TENANT, People, current
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceStub
from waybill.v1.media_approval_pb2_grpc import MediaApprovalServiceStub

COMMUNITY = ("community serve", "community work")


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


def community_rows(people):
    tables = people.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'community'")
    return {name: people.sql(f"SELECT r::text FROM community.{name} r") for (name,) in tables}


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
            migration = pool.submit(new_site.run, "approval migrate")
            while not migration.done() and len(posts) < 20:
                posts.append(old.until(old.post("garden", old.inspected()), "SENT"))
            assert migration.result().returncode == 0

        # The release's community service follows media that either release has handled.
        new_site.start("approval serve", "approval work")
        new.tenant = mixed(new_site, community=old_site)
        assert old_site.stop("community work") == [0]
        old_site.start("community work", WAYBILL_APPROVAL_ADDRESS=new_site.address("approval"))
        both_ways(old, new)

        # Against the manual, it is left running, and gets calls, while its schema is migrated.
        eventually(lambda: not old.jobs())
        with ThreadPoolExecutor() as pool:
            migration = pool.submit(new_site.run, "community migrate")
            with refused("UNAVAILABLE"):
                for _ in range(1000):
                    posts.append(old.post("garden", photo))
                    wait([migration], 0.1)
            assert migration.result().returncode == 0
        migrated, log = community_rows(new), old_site.log("community work")
        with refused("UNAVAILABLE"):
            old.community("late")
        old.do("librarian", "DeleteMedia", **current(old.inspected()))
        eventually(lambda: '"follow media"' in old_site.log("community work").removeprefix(log))
        assert community_rows(new) == migrated
        old_site.stop(*COMMUNITY)
        for name in (*COMMUNITY, "community migrate"):
            again = old_site.run(name)
            assert again.returncode != 0
            assert "Stop this process, and start the new release." in again.stderr

        # The new community service works with the release's approval service too.
        new_site.start(*COMMUNITY, WAYBILL_APPROVAL_ADDRESS=old_site.address("approval"))
        new.tenant, old.tenant = mixed(new_site, new_site), mixed(old_site, community=new_site)
        both_ways(old, new)

        # A rollback: the release's approval worker starts on the new schema.
        assert new_site.stop("approval work") + old_site.stop("approval work") == [0, 0]
        assert old_site.run("approval migrate").returncode == 0
        old_site.start("approval work")
        take_turns(new, old)

        for post in posts:
            # A send that the migration cut off is in doubt, like any whose worker is lost.
            settled = eventually(lambda post=post: settled_state(new, post))
            assert chat.counts(post.post_id) in [(1, 0)] + [(0, 0)] * (settled == "UNKNOWN")
        for people, other in ((old, new), (new, old)):
            assert [call for call in people.journal if not other.send(call).replayed] == []
        assert new_site.stop("community work") + old_site.stop("approval work") == [0, 0]
        reads = replies.reads(new)
        replies.assert_agree(reads, replies.answers(old, reads), replies.answers(new, reads))

        # The release's API knows nothing of erasures, and still lets no replay through.
        new_site.start("approval work")
        erasure = new.ask("custodian", "EraseActor", calls.APPROVAL, actor_id="member").erasure
        ask = {"erasure_id": erasure.erasure_id, "wait": WAIT}
        eventually(
            lambda: is_done(new.ask("custodian", "GetErasure", calls.APPROVAL, **ask).erasure)
        )
        with pytest.raises(calls.Refusal):
            old.send(next(call for call in old.journal if call.rpc == "CreateUpload"))
        assert not old.ask("librarian", "ListMedia").media


def mixed(approval, community):
    """The tenant, calling each service at another installation."""
    secret = approval.servers.jwt_secret
    return Tenant(
        secret,
        OverChannel(calls.COMMUNITY, CommunityPostServiceStub(community.channel("community"))),
        OverChannel(calls.APPROVAL, MediaApprovalServiceStub(approval.channel("approval"))),
        tenant_id=TENANT,
    )


def settled_state(people, post):
    now = people.ask("moderator", "GetPost", post_id=post.post_id).post
    return next(iter(states(now) & {"SENT", "UNKNOWN"}), None)
