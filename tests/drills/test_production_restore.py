"""The manual's own commands back up one cluster and restore it into a clone of its image."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from tests.support import make_media
from tests.support.calls import APPROVAL, refused
from tests.support.deployment import review, upload
from tests.support.installation import EVERYTHING, Installation, ready_to_post
from tests.support.loopback_http import Response
from tests.support.stack import clean_environment
from tests.support.waiting import eventually
from waybill.devstack.ports import Ports
from waybill.devstack.programs import install_programs
from waybill.devstack.provision import provision_database
from waybill.devstack.servers import LocalPostgres
from waybill.devstack.supervisor import Supervisor
from waybill.v1 import community_post_pb2 as pb

ROOT = Path(__file__).parents[2]


def run_from_manual(program, folder, url):
    page = (ROOT / "docs" / "backup.md").read_text()
    [command] = re.findall(rf"^ *({program} .*)$", page, re.MULTILINE)
    variables = {"PATH": f"{install_programs()}:{os.defpath}", "ADMINISTRATOR_URL": url}
    subprocess.run(command, shell=True, check=True, cwd=folder, env=variables)


def run_after_restore(site):
    command = [sys.executable, "-m", "community_svc", "after-restore"]
    variables = clean_environment(**site.environments["community"])
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def announcement(member, post):
    return member.GetPost(post_id=post.post_id).post.announcement


def submit_until(state, member, fields):
    post = member.SubmitPost(**fields()).post
    eventually(lambda: announcement(member, post).state == state)
    return post


def read_until(list_events, after, wanted):
    """The feed from `after`, once it holds an event that is `wanted`."""

    def reached():
        page = list_events(after=after, page_size=200)
        return any(map(wanted, page.events)) and page

    return eventually(reached)


def next_xid(url):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT pg_current_xact_id()::text::bigint").fetchone()[0]


def system_identifier(url):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT system_identifier FROM pg_control_system()").fetchone()


def clones(folder, *names):
    """Clusters that share a system identifier, as those from one machine image do."""
    ports, supervisor = Ports(any_free=True), Supervisor(folder / "image logs")

    def cluster(name):
        return LocalPostgres(install_programs(), folder / name, ports.port(name), "secret")

    try:
        cluster("image").start(supervisor)
    finally:
        supervisor.stop()
    for name in names:
        subprocess.run(["cp", "-a", folder / "image", folder / name], check=True)
    return map(cluster, names)


@pytest.fixture(scope="module")
def story(servers, tmp_path_factory):
    """A backup, some more work that it misses, and then the restore."""
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as cleanup:
        supervisor = Supervisor(folder / "logs")
        cleanup.callback(supervisor.stop)
        old_cluster, new_cluster = clones(folder, "old", "new")
        old_supervisor = Supervisor(folder / "old logs")
        cleanup.callback(old_supervisor.stop)
        old_cluster.start(old_supervisor)
        site = cleanup.enter_context(Installation(servers.fresh(old_cluster), folder))
        old_url = site.servers.database_url
        with psycopg.connect(old_url, autocommit=True) as connection:
            # A cluster that has lived, so that a new one's transaction ids are far behind.
            connection.execute(
                "DO $$ BEGIN FOR n IN 1..20000 LOOP PERFORM pg_current_xact_id(); COMMIT; "
                "END LOOP; END $$"
            )
        # With a dedupe window, an ordinary UNKNOWN is sent again by itself.
        site.write_channels(dedupe_window_seconds=3600)
        site.environments["community"]["WAYBILL_BACKOFF_SECONDS"] = 0.001
        site.migrate()
        site.start(*EVERYTHING)
        tenant = site.tenant()
        member, fields = ready_to_post(tenant)
        operator = tenant.actor("operator")
        s = SimpleNamespace(site=site, tenant=tenant, member=member, operator=operator)
        s.fields, s.sent_fields = fields, fields()

        s.sent = submit_until(pb.DELIVERY_STATE_SENT, member, lambda: s.sent_fields)
        site.chat.script(Response(403))
        s.failed = submit_until(pb.DELIVERY_STATE_FAILED, member, fields)
        site.stop("community work")
        s.queued = submit_until(pb.DELIVERY_STATE_QUEUED, member, fields)
        s.post_cursor = read_until(
            operator.ListPostEvents, "", lambda event: event.post_id == s.queued.post_id
        ).cursor
        s.media_cursor = read_until(operator.ListMediaEvents, "", lambda e: e.facts.kind).cursor
        run_from_manual("pg_dump", folder, old_url)

        site.start("community work")
        operator.RetryAnnouncement(post_id=s.failed.post_id)
        s.lost = submit_until(pb.DELIVERY_STATE_SENT, member, fields)
        eventually(lambda: len(site.chat.announcements()) == 4)
        s.lost_cursor = read_until(
            operator.ListPostEvents, "", lambda event: event.post_id == s.lost.post_id
        ).cursor
        site.stop(*EVERYTHING)

        new_cluster.start(supervisor)
        new_url = new_cluster.ensure_database("restored")
        assert system_identifier(new_url) == system_identifier(old_url)
        provision_database(new_url, list(site.servers.accounts.values()))
        run_from_manual("pg_restore", folder, new_url)
        assert next_xid(new_url) < next_xid(old_url) - 10000
        for service, account in site.servers.accounts.items():
            site.environments[service] |= account.environment(new_url, site.servers.store)
        site.migrate()
        site.start("approval serve", "approval work")
        s.marking = run_after_restore(site)
        site.start("community serve", "community work")
        yield s


def test_what_was_waiting_in_the_backup_is_unknown_and_is_not_sent_again(story):
    # Once a later post has gone out, the workers have had their chance at the earlier ones.
    submit_until(pb.DELIVERY_STATE_SENT, story.member, story.fields)

    assert (story.marking.returncode, story.marking.stdout) == (0, "Marked as UNKNOWN: 2 of 2\n")
    assert announcement(story.member, story.sent).state == pb.DELIVERY_STATE_SENT
    for post in (story.queued, story.failed):
        doubted = announcement(story.member, post)
        assert doubted.state == pb.DELIVERY_STATE_UNKNOWN
        assert not doubted.HasField("next_attempt_time")
        latest = story.operator.ListAnnouncementAttempts(post_id=post.post_id).attempts[0]
        assert "restored from a backup" in latest.detail
    for post in (story.sent, story.queued, story.failed, story.lost):
        assert len(story.site.chat.announcements(post_id=post.post_id)) == 1


def test_a_person_can_resend_a_doubted_announcement_or_have_it_retracted(story):
    chat, member = story.site.chat, story.member

    story.operator.ResolveAnnouncement(
        post_id=story.failed.post_id,
        expected_attempts=announcement(member, story.failed).attempts,
        resolution=pb.RESOLUTION_NOT_FOUND,
    )
    member.DeletePost(post_id=story.queued.post_id, expected_version=story.queued.version)

    eventually(lambda: announcement(member, story.failed).state == pb.DELIVERY_STATE_SENT)
    first, again = chat.announcements(post_id=story.failed.post_id)
    assert (first.webhook_id, first.data) == (again.webhook_id, again.data)
    [shown] = chat.announcements(post_id=story.queued.post_id)
    eventually(lambda: chat.retractions(announcement_id=shown.webhook_id))


def test_a_reader_of_the_post_feed_goes_on_from_its_cursor_and_misses_nothing(story):
    post = submit_until(pb.DELIVERY_STATE_SENT, story.member, story.fields)
    trail = story.operator.ListPostEvents(post_id=post.post_id).events

    page = read_until(story.operator.ListPostEvents, story.post_cursor, trail[-1].__eq__)

    assert [event for event in page.events if event.post_id == post.post_id] == list(trail)
    assert story.queued.post_id in {event.post_id for event in page.events}
    assert story.sent.post_id not in {event.post_id for event in page.events}


def test_a_cursor_from_after_the_backup_is_refused(story):
    with refused("CURSOR_LOST"):
        story.operator.ListPostEvents(after=story.lost_cursor)


def test_the_media_feed_goes_on_and_a_rejection_still_reaches_its_post(story):
    media = upload(story.member, make_media.photo())
    post = story.member.SubmitPost(**story.fields() | {"media_id": media.media_id}).post

    review(story.tenant.actor("reviewer"), media, "REJECT")

    operator = story.operator.at(APPROVAL)
    trail = operator.ListMediaEvents(media_id=media.media_id).events
    page = read_until(operator.ListMediaEvents, story.media_cursor, trail[-1].__eq__)
    assert [event for event in page.events if event.media_id == media.media_id] == list(trail)
    eventually(lambda: story.member.GetPost(post_id=post.post_id).post.block_reason)


def test_operations_in_the_backup_still_replay_and_later_ones_are_gone(story):
    replay = story.member.SubmitPost(**story.sent_fields)

    assert (replay.replayed, replay.post.post_id) == (True, story.sent.post_id)
    with refused("POST_NOT_FOUND"):
        story.member.GetPost(post_id=story.lost.post_id)
