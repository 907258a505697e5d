"""The README's program and the runbook's commands, as they are printed, against `waybill dev`."""

import re
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
from minio import Minio, S3Error

from approval_svc.domain.recipes import RECIPE_VERSION
from tests.support import make_media
from tests.support.calls import APPROVAL, new_id
from tests.support.deployment import WAIT, Deployment, upload
from tests.support.loopback_http import Response
from tests.support.servers import running_servers
from tests.support.stack import running_stack
from tests.support.waiting import eventually
from tests.support.webhook_receiver import WebhookReceiver
from waybill.devstack.accounts import Account
from waybill.devstack.inbox import Inbox
from waybill.v1 import community_post_pb2 as posts_pb
from waybill.v1 import media_approval_pb2 as media_pb

ROOT = Path(__file__).parents[2]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


STEPS = {
    section.partition("\n")[0]: blocks(section, "sh")
    for section in (ROOT / "docs/runbook.md").read_text("utf-8").split("\n## ")[1:]
}
SECTIONS = {title: "".join(steps) for title, steps in STEPS.items()}


class Operator:
    """Follows the runbook in a shell, with a member at hand to make work."""

    def __init__(self, stack, deployment):
        self.stack, self.inbox = stack, Inbox(stack.inbox)
        self.channels_file = stack.data_dir / "channels.generated.toml"
        self.member = deployment.tenant("acme").actor("member", "operator")

    def follow(self, section, step=None, **answers):
        """Paste a section, or one of its steps, into a new shell, and answer in order."""
        commands = SECTIONS[section] if step is None else STEPS[section][step]
        shell = subprocess.run(
            ["bash", "-eu", "-c", SECTIONS["Set up"] + commands],
            cwd=self.stack.data_dir.parent,
            env={"PATH": "/usr/bin:/bin"},
            input="".join(f"{answer}\n" for answer in answers.values()),
            capture_output=True,
            text=True,
        )
        assert (shell.returncode, shell.stderr) == (0, "".join(f"{name}? " for name in answers))
        return shell.stdout

    def post(self, fault=None, channel="inbox", wait=WAIT):
        """A post whose first attempt has met `fault`. Its community is also its destination."""
        name = new_id()
        community = {"community_id": name, "channel": channel, "destination": name}
        self.member.PutCommunity(community=community)
        if fault:
            self.inbox.set_fault(name, fault, times=1)
        return self.member.SubmitPost(
            operation_id=new_id(),
            community_id=name,
            media_id=upload(self.member, make_media.photo()).media_id,
            alt_text="Four colours",
            has_posting_rights=True,
            wait=wait,
        ).post

    def add_channel(self, name, receiver):
        place = {"CHANNELS_FILE": self.channels_file, "CHANNEL": name}
        output = self.follow("Add a channel", **place, URL=receiver.url, TENANT="acme")
        receiver.secret = output.split()[0]
        return output

    def read(self, post):
        return self.member.GetPost(post_id=post.post_id, wait=WAIT).post


@pytest.fixture(scope="module")
def operator(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    (checkout / ".venv").symlink_to(sys.prefix)
    with running_stack(data_dir=checkout / ".waybill") as stack:
        endpoints = (stack.community, stack.approval, stack.inbox, stack.jwt_secret)
        with closing(Deployment(*endpoints)) as deployment:
            yield Operator(stack, deployment)


def test_the_readmes_program_posts_and_prints_what_it_says(operator):
    readme, folder = (ROOT / "README.md").read_text("utf-8"), operator.stack.data_dir.parent
    (folder / "clip.mp4").write_bytes(make_media.clip())
    (program,) = blocks(readme, "python")
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True)
    assert f"It prints `{printed.strip()}`" in readme
    assert [m["data"]["text"] for m in operator.inbox.messages("general")] == ["First roses"]


def test_every_section_of_the_runbook_is_followed_here():
    followed = re.findall(r'follow\(\s*"([^"]+)"', Path(__file__).read_text("utf-8"))
    # test_key_rotation.py follows the last, with processes that it can restart.
    assert {*followed, "Set up", "Rotate a signing key"} == set(SECTIONS)


def test_the_queues_show_what_is_waiting(operator):
    operator.post("hang_up")
    output = operator.follow("Read the queues")
    assert "DELIVERY_STATE_UNKNOWN" in output
    assert "awaiting_review" in output


@pytest.mark.parametrize(
    ("seen", "state", "messages"),
    [
        ("FOUND", posts_pb.DELIVERY_STATE_SENT, 1),
        ("NOT_FOUND", posts_pb.DELIVERY_STATE_SENT, 2),
        ("ABANDON", posts_pb.DELIVERY_STATE_ABANDONED, 1),
    ],
)
def test_an_unknown_delivery_is_listed_and_settled(operator, seen, state, messages):
    post = operator.post("hang_up")
    output = operator.follow("Settle unknown deliveries", POST=post.post_id, ATTEMPTS=1, SEEN=seen)
    assert output.count(post.post_id) == 2
    assert "ATTEMPT_OUTCOME_UNCERTAIN" in output
    assert operator.read(post).announcement.state == state
    assert len(operator.inbox.messages(post_id=post.post_id)) == messages


def test_failed_announcements_are_retried_singly_and_in_bulk(operator):
    one, *others = (operator.post("refuse") for _ in range(3))
    assert "DELIVERY_STATE_SENT" in operator.follow("Retry a failed announcement", POST=one.post_id)
    output = operator.follow("Retry everything after an outage", CHANNEL="inbox")
    assert output.count('"failed_count": "2"') == 2
    assert {operator.read(post).announcement.state for post in others} == {
        posts_pb.DELIVERY_STATE_SENT
    }


def test_a_second_round_resends_the_post_that_got_a_429_in_the_first_and_no_other(operator):
    earlier = operator.post("hang_up")
    outage = {"CHANNEL": "inbox", "START": datetime.now(UTC).isoformat()}
    lucky, limited = (operator.post("error") for _ in range(2))
    operator.inbox.set_fault(limited.community_id, "refuse", status=429, retry_after=1, times=1)

    output = operator.follow("Resend unknown deliveries after an outage", **outage)
    assert output.count('"unknown_count": "2"') == 2
    assert operator.read(lucky).announcement.state == posts_pb.DELIVERY_STATE_SENT
    assert operator.read(limited).announcement.state == posts_pb.DELIVERY_STATE_UNKNOWN

    output = operator.follow("Resend unknown deliveries after an outage", **outage)
    assert output.count('"unknown_count": "1"') == 2
    assert operator.read(limited).announcement.state == posts_pb.DELIVERY_STATE_SENT
    # The inbox records what it answers with an error, so one resend makes two.
    received = [len(operator.inbox.messages(post_id=p.post_id)) for p in (earlier, lucky, limited)]
    assert received == [1, 2, 2]


def test_a_new_channel_goes_through_an_outage_and_its_doubts_are_settled_together(operator):
    began, channel = datetime.now(UTC).isoformat(), {"CHANNEL": "outage"}
    with WebhookReceiver() as receiver:
        assert '"ok": true' in operator.add_channel("outage", receiver)
        receiver.script(Response(502), times=5)
        doubts = [operator.post(channel="outage") for _ in range(5)]
        receiver.close()
        waiting = operator.post(channel="outage", wait=None)

        output = operator.follow("Recover from an outage", step=0, **channel, ROOM="lobby")
        for sign in ("CHANNEL_HEALTH_DOWN", '"last_fault": "HTTP 502"', '"ok": false'):
            assert sign in output
        receiver.start()
        assert '"outage"' in operator.follow("Recover from an outage", step=1, **channel)
        assert operator.read(waiting).announcement.state == posts_pb.DELIVERY_STATE_SENT

    answers = {"START": began, "SEEN": "ABANDON", "LIMIT": 3}
    output = operator.follow("Settle many unknown deliveries", **channel, **answers)
    assert output.count('"unknown_count": "3"') == output.count('"remaining_count": "2"') == 2
    assert [operator.read(post).announcement.state for post in doubts] == [
        *[posts_pb.DELIVERY_STATE_ABANDONED] * 3,
        *[posts_pb.DELIVERY_STATE_UNKNOWN] * 2,
    ]


def test_a_pause_holds_a_post_until_it_ends(operator):
    assert '"paused": true' in operator.follow("Pause a channel", step=0, CHANNEL="inbox")
    held = operator.post(wait=timedelta(seconds=1))
    operator.follow("Pause a channel", step=1, CHANNEL="inbox")
    assert held.announcement.state == posts_pb.DELIVERY_STATE_QUEUED
    assert operator.read(held).announcement.state == posts_pb.DELIVERY_STATE_SENT


def test_a_webhooks_secret_is_rotated_and_no_other_channels(operator):
    place = {"CHANNELS_FILE": operator.channels_file, "CHANNEL": "rotated"}

    def signatures():
        assert operator.post(channel="rotated").announcement.state == posts_pb.DELIVERY_STATE_SENT
        return len(receiver.requests[-1].headers["webhook-signature"].split())

    with WebhookReceiver() as receiver, WebhookReceiver() as neighbour:
        operator.add_channel("rotated", receiver)
        operator.add_channel("rotated-not", neighbour)
        before = operator.channels_file.read_text()
        output = operator.follow("Rotate a webhook's secret", step=0, **place)
        new, old = re.findall(r'"(.*?)"', output)
        eventually(lambda: signatures() == 2)
        receiver.secret = new
        operator.follow("Rotate a webhook's secret", step=1, **place)
        eventually(lambda: signatures() == 1)
    assert operator.channels_file.read_text() == before.replace(old, new)


def test_a_channels_credentials_are_checked(operator):
    output = operator.follow("Rotate a chat token", CHANNEL="inbox", ROOM="lobby")
    assert '"name": "credentials"' in output


def test_a_database_password_and_a_key_are_replaced(operator, tmp_path):
    path = tmp_path / "provision.env"
    table = (ROOT / "docs/local-stack.md").read_text("utf-8")
    names = re.findall(r"^\| (?:role|key) .*`(WAYBILL_\w+)`", table, re.MULTILINE)

    def rotate(name):
        operator.follow(
            "Rotate a database password or an object-store key", ENV_FILE=path, NAME=name
        )
        values = dict(line.split("=", 1) for line in path.read_text().splitlines())
        return Account.named("community", values.__getitem__)

    def connect(account):
        login = {"user": account.role, "password": account.database_password}
        psycopg.connect(servers.database_url, **login).close()

    # Its own servers: a role belongs to the whole cluster.
    with running_servers() as servers:
        settings = dict.fromkeys(names, new_id()) | {
            "WAYBILL_DATABASE_URL": f"'{servers.database_url}'",
            "WAYBILL_S3_ENDPOINT": servers.store.endpoint,
            "WAYBILL_S3_ACCESS_KEY": servers.store.administrator.access_key,
            "WAYBILL_S3_SECRET_KEY": servers.store.administrator.secret_key,
        }
        path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        first = Account.named("community", settings.__getitem__)

        second = rotate("WAYBILL_COMMUNITY_DATABASE_PASSWORD")
        connect(second)
        with pytest.raises(psycopg.OperationalError, match="password"):
            connect(first)
        assert servers.minio(first.key).bucket_exists(first.bucket)

        third = rotate("WAYBILL_COMMUNITY_S3_SECRET_KEY")
        assert servers.minio(third.key).bucket_exists(first.bucket)
        with pytest.raises(S3Error):
            servers.minio(first.key).bucket_exists(first.bucket)


def test_a_reported_post_is_hidden_and_its_failed_retraction_retried(operator):
    post = operator.post()
    operator.member.ReportPost(post_id=post.post_id, reason="Off topic")
    operator.inbox.set_fault(post.community_id, "refuse", times=1)
    output = operator.follow("Moderate", POST=post.post_id, ACTION="HIDE")
    assert "Off topic" in output
    assert "BLOCK_REASON_HIDDEN_BY_MODERATOR" in output
    failed = posts_pb.RETRACTION_STATE_FAILED
    eventually(lambda: operator.read(post).announcement.retraction_state == failed)
    assert "STATE_FAILED" in operator.follow("Retry a failed retraction", POST=post.post_id)
    eventually(lambda: operator.inbox.messages(post_id=post.post_id, type="post.retracted"))


def test_deletions_appear_in_the_audit_trails(operator):
    post = operator.post()
    assert "CONTENT_STATE_DELETED" in operator.follow("Delete a post", POST=post.post_id, VERSION=1)
    assert "purge_time" in operator.follow("Delete media", MEDIA=post.media_id, VERSION=3)
    trails = operator.follow("Read an audit trail", POST=post.post_id, MEDIA=post.media_id)
    for kind in ("POST", "MEDIA"):
        assert re.search(rf'{kind}_EVENT_TYPE_DELETED"[^}}]*"actor_id": "operator-1"', trails)


def test_a_job_that_gave_up_is_listed_and_runs_again(operator):
    media = upload(operator.member, make_media.photo())
    with psycopg.connect(operator.stack.database_url) as conn:
        conn.execute("SET search_path = approval")
        (job_id,) = conn.execute(
            "INSERT INTO procrastinate_jobs (queue_name, task_name, status, args)"
            " VALUES ('previews', 'preview', 'failed', jsonb_build_object("
            "   'tenant_id', 'acme', 'media_id', %s::text, 'variant', %s::text)) RETURNING id",
            [media.media_id, RECIPE_VERSION],
        ).fetchone()
    retrieve = operator.member.RetrieveMedia
    assert retrieve(media_id=media.media_id).playback_state == media_pb.PLAYBACK_STATE_FAILED
    assert "JOB_STATE_FAILED" in operator.follow("Retry a job", JOB=job_id)
    assert retrieve(media_id=media.media_id, wait=WAIT).playback.url
    eventually(lambda: not operator.member.at(APPROVAL).ListJobs(media_id=media.media_id).jobs)


def test_failed_media_is_listed_and_inspected_again(operator):
    media = upload(operator.member, b"Neither a photo nor a video.")
    output = operator.follow("Inspect failed media again", MEDIA=media.media_id)
    assert output.count(f'"media_id": "{media.media_id}"') == 2
    assert operator.member.GetMedia(media_id=media.media_id).media.version == media.version + 2


def test_reconcile_reports_a_lost_poster_and_repairs_it_when_asked(operator):
    media = upload(operator.member, make_media.photo())
    store = Minio(**operator.stack.s3, secure=False)

    def posters():
        found = store.list_objects("waybill-approval", "posters/", recursive=True)
        return [entry.object_name for entry in found if media.media_id in entry.object_name]

    for key in posters():
        store.remove_object("waybill-approval", key)
    assert "FINDING_KIND_POSTER_MISSING" in operator.follow("Reconcile", REPAIR="false")
    assert not posters()
    assert '"repaired": true' in operator.follow("Reconcile", REPAIR="true")
    eventually(lambda: len(posters()) == 2)
