"""A person is erased while the processes are killed in the middle of it, and then searched for."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest
from minio import Minio

from tests.support.approval import at_version, delete
from tests.support.calls import APPROVAL, COMMUNITY, Refusal, new_id
from tests.support.deployment import WAIT, review, send_file, upload
from tests.support.make_media import photo
from tests.support.posting import Club, drill_stack
from tests.support.stack import run_waybill
from tests.support.traces import in_buckets, in_dump, is_done
from tests.support.waiting import eventually
from waybill.devstack.inbox import Inbox
from waybill.v1.common_pb2 import Erasure

LEAVER, WORDS = "leaver-7f3a91", "quokka5d1c"
# A JPEG may have anything after its end, so the original holds their words too.
PHOTO = photo() + WORDS.encode()
POSTS = 70


class Scene:
    """Someone who has done a bit of everything, and a neighbour whose things must stay."""

    def __init__(self, stack):
        self.club = club = Club(tenant := stack.tenant("acme"))
        self.inbox, self.calls = Inbox(stack.inbox), []
        roles = ("member", "reviewer", "librarian", "moderator", "operator")
        self.leaver, self.custodian = tenant.actor(*roles, name=LEAVER), tenant.actor("custodian")
        editor = tenant.actor("member", "librarian")
        said = {"title": WORDS, "tags": [WORDS], "references": [WORDS]}
        shown, self.held, dropped = (upload(self.leaver, PHOTO, WORDS, **said) for _ in range(3))
        unfinished = send_file(self.leaver, PHOTO, **said)
        self.do("CreateUpload", size_bytes=1, **said)
        self.media = [review(club.reviewer, shown), self.held, dropped, unfinished]
        self.later_cut = upload(editor, photo(), replaces_media_id=shown.media_id)
        delete(self.leaver, dropped, reason=WORDS)
        self.hold = self.custodian.PlaceHold(media_id=self.held.media_id, reason="Case 7").hold

        self.bystander = club.with_links(club.until(club.post(), "SENT"))
        self.do("ReportPost", post_id=self.bystander.post_id, reason=WORDS)
        self.do("AddComment", media_id=club.media.media_id, text=WORDS)
        verdict = {"decision": "REVIEW_DECISION_APPROVE", "note": WORDS}
        self.do("BatchReviewMedia", items=[at_version(club.media)], **verdict)
        borrowed = editor.SubmitPost(**club.submission(media_id=shown.media_id)).post
        self.borrowed = club.with_links(club.until(borrowed, "SENT"))

        content = club.submission(media_id=shown.media_id, text=WORDS, alt_text=WORDS)
        self.posts = [self.do("SubmitPost", **content).post for _ in range(POSTS)]
        for post in self.posts:
            club.until(post, "SENT")
        self.do("EditPost", post_id=post.post_id, expected_version=1, text=f"{WORDS} again")
        club.author.ReportPost(post_id=post.post_id, reason=f"It says {WORDS}")
        self.inbox.set_fault(club.destination, "hang_up", times=1)
        self.posts.append(club.until(self.do("SubmitPost", **content).post, "UNKNOWN"))

    def do(self, rpc, **fields):
        self.calls.append((rpc, fields | {"operation_id": f"{WORDS}-{new_id()}"}))
        return getattr(self.leaver, rpc)(**self.calls[-1][1])


@pytest.fixture
def stack():
    with drill_stack() as running:
        yield running


@contextmanager
def killed_at(stack, worker, row, *parameters):
    """Lets the worker run until it needs this row, and kills it in that transaction."""
    blocked = "SELECT FROM pg_locks WHERE NOT granted AND %s = ANY (pg_blocking_pids(pid))"
    with psycopg.connect(stack.database_url) as obstacle:
        assert obstacle.execute(f"SELECT FROM {row} FOR UPDATE", parameters).rowcount
        yield
        eventually(lambda: obstacle.execute(blocked, [obstacle.info.backend_pid]).rowcount)
        stack.kill(worker)


def test_after_an_erasure_with_kills_nothing_of_the_person_is_found(stack):
    scene = Scene(stack)
    club, custodian, s3 = scene.club, scene.custodian, stack.s3
    store = Minio(s3["endpoint"], s3["access_key"], s3["secret_key"], secure=False)
    media_ids = [media.media_id for media in scene.media]
    assert (
        len(in_dump(stack.database_url, LEAVER)) > POSTS < len(in_dump(stack.database_url, WORDS))
    )
    assert len(in_buckets(store, WORDS)) == 3
    assert {key.split("/")[0] for key in in_buckets(store, *media_ids)} == {
        "waybill-approval",
        "waybill-community",
    }

    def erase_from(service):
        return custodian.at(service).EraseActor(actor_id=LEAVER, operation_id=f"erase-{LEAVER}")

    def finished(service):
        with suppress(Refusal):
            erasure_id = erase_from(service).erasure.erasure_id
            return custodian.at(service).GetErasure(erasure_id=erasure_id, wait=WAIT).erasure
        return Erasure(actor_id=LEAVER)

    def interrupt_community():
        # Between two chunks of posts, and then with retractions on their way.
        last = "community.announcements WHERE post_id = %s", scene.posts[-1].post_id
        with killed_at(stack, "community_worker", *last):
            scene.inbox.set_fault(club.destination, "stall", times=8)
            erase_from(COMMUNITY)
        eventually(lambda: scene.inbox.messages(type="post.retracted"))
        stack.kill("community_worker")
        stack.kill("community_api")
        scene.inbox.clear_fault(club.destination)

    interrupt_community()
    with killed_at(stack, "approval_worker", "approval.comments"):
        erase_from(APPROVAL)
    stack.restart("postgres")
    with ThreadPoolExecutor() as pool:
        posts, media = pool.map(
            lambda service: eventually(lambda: is_done(it := finished(service)) and it, 120),
            (COMMUNITY, APPROVAL),
        )

    assert (posts.post_count, posts.retracted_message_count) == (POSTS + 1, POSTS + 2)
    assert (posts.report_count, posts.remaining_message_count) == (1, 0)
    assert (media.media_count, media.comment_count, media.hold_ids) == (4, 1, [scene.hold.hold_id])
    held = scene.held.media_id
    assert in_buckets(store, WORDS) == [f"waybill-approval/originals/acme/{held}"]
    left = in_dump(stack.database_url, LEAVER, WORDS)
    assert [line for line in left if not (held.encode() in line or b"erased-" in line)] == []

    stack.kill("approval_worker")
    custodian.ReleaseHold(hold_id=scene.hold.hold_id)
    eventually(lambda: not finished(APPROVAL).actor_id)
    for rpc, fields in scene.calls:
        with pytest.raises(Refusal) as refusal:
            getattr(scene.leaver, rpc)(**fields)
        assert refusal.value.reason in ("ACTOR_ERASED", "MEDIA_NOT_FOUND"), rpc

    assert in_dump(stack.database_url, LEAVER, WORDS) == []
    assert in_buckets(store, LEAVER, WORDS, *media_ids) == []
    club.until(scene.borrowed, "MEDIA_DELETED", "RETRACTED")
    announced, retracted = (
        {message["data"]["post_id"] for message in scene.inbox.messages(type=f"post.{kind}")}
        for kind in ("announced", "retracted")
    )
    assert retracted == {post.post_id for post in (*scene.posts, scene.borrowed)}
    assert announced - retracted == {scene.bystander.post_id}
    assert club.with_links(scene.bystander).version == scene.bystander.version
    assert club.reviewer.GetMedia(media_id=scene.later_cut.media_id).media.title == ""

    again = run_waybill("erase", LEAVER, "--yes", "--data-dir", stack.data_dir)
    assert (again.returncode, again.stdout.count("  DONE  ")) == (0, 2), again.stderr
    assert in_dump(stack.database_url, LEAVER) == []
