"""Clients as their users install them, against a stack of their own."""

import asyncio
import re
import subprocess
import tomllib
from contextlib import closing

import pytest

from tests.support import examples, light_client, make_media, manual
from tests.support.deployment import Deployment
from tests.support.relay import Relay
from tests.support.stack import clean_environment, running_stack
from waybill.client import aio
from waybill.devstack.inbox import Inbox
from waybill.v1 import community_post_pb2 as pb


@pytest.fixture(scope="module")
def stack():
    with running_stack() as stack:
        yield stack


@pytest.fixture(scope="module")
def deployment(stack):
    with closing(Deployment(stack.community, stack.approval, stack.inbox, stack.jwt_secret)) as it:
        yield it


@pytest.fixture
def tenant(deployment):
    return deployment.tenant()


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    return light_client.oldest_environment(tmp_path_factory.mktemp("oldest") / "venv")


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / "rose.jpg"
    path.write_bytes(make_media.photo())
    return path


def put_garden(tenant):
    garden = pb.Community(
        community_id="garden", channel="inbox", destination=tenant.id, allow_text_only=True
    )
    tenant.actor("operator").PutCommunity(community=garden)


def output_of(command, token):
    variables = clean_environment(WAYBILL_TOKEN=token)
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_the_client_alone_on_its_floors_posts_from_asyncio_through_lost_replies(
    oldest, stack, deployment, tenant, photo
):
    put_garden(tenant)
    with Relay(deployment) as relay:
        relay.lose_replies("CreateUpload")
        relay.lose_replies("SubmitPost")
        addresses = {"community": relay.address, "approval": relay.address}
        token = tenant.actor("member").token
        report = light_client.upload_and_post(oldest, **addresses, token=token, file=photo)

    assert report["delivery_state"] == "DELIVERY_STATE_SENT"
    assert len(Inbox(stack.inbox).messages(post_id=report["post_id"])) == 1
    project = tomllib.loads((light_client.PROJECT / "pyproject.toml").read_text())["project"]
    for name, floor in (each.split(">=") for each in project["dependencies"]):
        assert report["installed"][name] in (floor, f"{floor}.0")
    assert "waybill-grpc" not in report["installed"]


def test_the_manual_runs_on_the_clients_floors(oldest, deployment, tenant, tmp_path):
    manual.run_client_page(oldest, deployment, tenant, tmp_path)


@pytest.mark.timeout(900)  # The first run downloads Go and compiles gRPC.
def test_the_go_example_uploads_posts_once_and_reads_a_typed_error(stack, tenant, photo, tmp_path):
    command = [*examples.go_command(tmp_path), stack.community, stack.approval, photo]

    lines = output_of(command, tenant.actor("member", "operator").token)

    (post,) = tenant.actor("moderator").ListPosts().posts
    assert lines == [
        "Uploaded rose.jpg, image/jpeg",
        "Your post is saved and was announced. (replayed: false)",
        "Your post is saved and was announced. (replayed: true)",
        f"OPERATION_ID_REUSED: it made post {post.post_id}",
    ]
    assert len(Inbox(stack.inbox).messages(post_id=post.post_id)) == 1


def test_the_node_example_makes_a_community_and_reads_typed_errors(stack, tenant, tmp_path):
    command = [*examples.node_command(tmp_path), stack.community]

    created, conflict, invalid = output_of(command, tenant.actor("operator").token)

    assert re.fullmatch(r"Created node-\d+ at version 1", created)
    assert conflict == "VERSION_CONFLICT: it is at version 1"
    assert invalid.startswith("INVALID_ARGUMENT: community.community_id")


def test_a_follower_misses_nothing_when_it_and_the_service_are_restarted(stack, tenant, tmp_path):
    put_garden(tenant)
    author, token = tenant.actor("member"), tenant.actor("operator").token

    def submit(text):
        fields = {"community_id": "garden", "text": text, "has_posting_rights": True}
        return author.SubmitPost(operation_id=text, **fields).post.post_id

    async def next_post(feed):
        return await anext(event.post_id async for event in feed if event.sequence == 1)

    async def main():
        async with aio.Client(community=stack.community, token=token, retry_for=0) as client:

            def start():
                request = pb.ListPostEventsRequest(page_size=1)
                return aio.follow(client.community.ListPostEvents, request, save=tmp_path / "at")

            feed, first = start(), submit("first")
            assert await next_post(feed) == first
            waiting = asyncio.create_task(next_post(feed))
            await asyncio.to_thread(stack.restart, "community_api")
            second = await asyncio.to_thread(submit, "second")
            assert await waiting == second

            feed, third = start(), submit("third")
            assert [await next_post(feed), await next_post(feed)] == [second, third]

    asyncio.run(main())
