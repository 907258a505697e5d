"""The two services lose each other, and media is taken away at the worst moments."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
import urllib3
from minio import Minio

from tests.support.calls import Refusal, new_id, refused
from tests.support.deployment import review, upload
from tests.support.make_media import photo
from tests.support.posting import Club, drill_stack, states
from tests.support.waiting import eventually
from waybill.devstack.inbox import Inbox

TAKEN_AWAY = ["MEDIA_REJECTED", "MEDIA_DELETED"]
COMMUNITY = ("community_api", "community_worker")


@pytest.fixture(scope="module")
def running():
    # A submit has to be able to wait for a lock while the test works around it.
    with drill_stack(WAYBILL_DATABASE_TIMEOUT_SECONDS=50) as stack:
        yield stack


@pytest.fixture
def stack(running):
    yield running
    for name in (*COMMUNITY, "approval_api"):
        running.resume(name)


def copies_of(stack, club):
    s3 = stack.s3
    client = Minio(s3["endpoint"], s3["access_key"], s3["secret_key"], secure=False)
    return list(client.list_objects("waybill-community", f"{club.tenant.id}/", recursive=True))


def events_about(stack, post):
    return [message["type"] for message in Inbox(stack.inbox).messages(post_id=post.post_id)]


def waiting_for(database, pid):
    """The id of a Postgres process that waits for a lock of `pid`'s, if there is one."""
    query = "SELECT min(pid) FROM pg_locks WHERE NOT granted AND %s = ANY (pg_blocking_pids(pid))"
    return database.execute(query, [pid]).fetchone()[0]


def hold_a_submit(database, pool, club):
    """Stops a submit after it has read its media's state, until `database` commits."""
    submission = club.submission()
    database.execute("LOCK TABLE community.operations IN SHARE MODE")
    submit = pool.submit(lambda: club.author.SubmitPost(**submission).post)
    blocked = (
        "SELECT FROM pg_locks WHERE relation = 'community.operations'::regclass AND NOT granted"
    )
    eventually(lambda: database.execute(blocked).rowcount)
    return submit


@pytest.mark.parametrize("how", TAKEN_AWAY)
def test_a_submit_does_not_miss_news_that_overtakes_it(stack, how):
    club = Club(stack.tenant())
    earlier = club.with_links(club.until(club.post(), "SENT"))
    assert len(copies_of(stack, club)) == 3

    with ThreadPoolExecutor(1) as pool, psycopg.connect(stack.database_url) as database:
        submit = hold_a_submit(database, pool, club)
        club.take_media_away(club.media, how)
        club.until(earlier, "BLOCKED", how)

    if how == "MEDIA_DELETED":
        with refused("MEDIA_NOT_FOUND"):
            submit.result()
    else:
        assert states(submit.result()) == {"BLOCKED", how, "NOT_APPLICABLE"}
    club.until(earlier, "RETRACTED")
    assert len(Inbox(stack.inbox).messages(club.destination, type="post.announced")) == 1
    eventually(lambda: not copies_of(stack, club))


@pytest.mark.parametrize("how", TAKEN_AWAY)
def test_news_does_not_miss_a_submit_that_commits_just_before_it(stack, how):
    club = Club(stack.tenant())
    submission = club.submission()

    with ThreadPoolExecutor(1) as pool, psycopg.connect(stack.database_url) as database:
        # An uncommitted row under its operation id stops the submit after it has locked its media.
        database.execute("SET search_path = community")
        database.execute(
            "INSERT INTO operations VALUES (%s, %s, %s, '', '', '')",
            [club.tenant.id, club.author.id, submission["operation_id"]],
        )
        submit = pool.submit(lambda: club.author.SubmitPost(**submission).post)
        submitter = eventually(lambda: waiting_for(database, database.info.backend_pid))
        club.take_media_away(club.media, how)
        eventually(lambda: waiting_for(database, submitter))
        database.rollback()

    post = submit.result()
    assert "VISIBLE" in states(post)
    club.until(post, "BLOCKED", how)
    # The sender and the news now race, and either may win.
    shown = {"CANCELLED": [], "RETRACTED": ["post.announced", "post.retracted"]}
    (end,) = eventually(lambda: states(club.read(post)) & set(shown))
    assert events_about(stack, post) == shown[end]
    eventually(lambda: not club.operator.ListJobs().jobs)
    eventually(lambda: not copies_of(stack, club))


def test_what_happened_to_media_while_the_community_service_was_down_is_caught_up_on(stack):
    clubs = {how: Club(stack.tenant()) for how in TAKEN_AWAY}
    posts = {how: club.with_links(club.until(club.post(), "SENT")) for how, club in clubs.items()}
    assert all(copies_of(stack, club) for club in clubs.values())
    gated = Club(stack.tenant(), require_approval=True)
    waiting = gated.post()

    for name in COMMUNITY:
        stack.pause(name)
    for how, club in clubs.items():
        club.take_media_away(club.media, how)
    review(gated.reviewer, gated.media)
    for name, pid in [(name, stack.kill(name)) for name in COMMUNITY]:
        stack.wait_for_restart(name, pid)

    for how, club in clubs.items():
        club.until(posts[how], "BLOCKED", how, "RETRACTED")
        assert events_about(stack, posts[how]) == ["post.announced", "post.retracted"]
    eventually(lambda: not any(copies_of(stack, club) for club in clubs.values()))
    assert events_about(stack, gated.until(waiting, "VISIBLE", "SENT")) == ["post.announced"]


def test_posts_are_read_replayed_and_announced_while_the_approval_service_is_down(stack):
    club = Club(stack.tenant())
    submission = club.submission()
    post = club.with_links(club.author.SubmitPost(**submission).post)
    stack.pause("community_worker")
    unheard_of = club.submission(media_id=upload(club.author, photo()).media_id)
    stack.pause("approval_api")
    # Killed, since its call for events may have been answered while it was frozen.
    stack.restart("community_worker")

    (listed,) = club.tenant.actor("member").ListPosts(community_id=club.id).posts
    for link in (listed.attachment.poster, listed.attachment.playback):
        assert urllib3.request("GET", link.url).status == 200
    replay = club.author.SubmitPost(**submission)
    assert (replay.replayed, replay.post.post_id) == (True, post.post_id)
    another = club.author.SubmitPost(**submission | {"operation_id": new_id()}).post
    assert events_about(stack, club.until(another, "SENT")) == ["post.announced"]
    with refused("UNAVAILABLE"):
        club.author.SubmitPost(**unheard_of)

    stack.restart("approval_api")

    def accepted():
        with suppress(Refusal):
            return club.author.SubmitPost(**unheard_of)

    reply = eventually(accepted)
    assert not reply.replayed
    club.with_links(club.until(reply.post, "SENT"))
