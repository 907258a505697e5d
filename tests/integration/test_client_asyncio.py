import asyncio
import io
import random
import threading

import pytest

from tests.support import make_media
from tests.support.relay import Relay
from waybill.client import Draft, DraftState, MediaFailedError, aio
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.media_approval_pb2 import MEDIA_STATE_READY, ListMediaRequest, ReconcileRequest

PHOTO, OTHER_PHOTO = make_media.photo(), make_media.photo((64, 48))


@pytest.fixture
def author(tenant):
    garden = pb.Community(community_id="garden", channel="inbox", destination=tenant.id)
    tenant.actor("operator").PutCommunity(community=garden)
    return tenant.actor("member", "operator")


@pytest.fixture
def relay(deployment):
    with Relay(deployment) as relay:
        yield relay


@pytest.fixture
def run(relay, author):
    """Runs an async function of a client."""

    async def with_client(main):
        address = relay.address
        async with aio.Client(community=address, approval=address, token=author.token) as client:
            return await main(client)

    return lambda main: asyncio.run(with_client(main))


def test_a_draft_makes_one_post_through_lost_replies_and_the_blocking_client_continues_it(
    run, relay, author, tmp_path
):
    for rpc in ("CreateUpload", "CompleteUpload", "SubmitPost"):
        relay.lose_replies(rpc)
    path = tmp_path / "draft.json"

    async def main(client):
        draft = await aio.Draft.create("garden", text="June", has_posting_rights=True, save=path)
        await draft.attach(client, [(io.BytesIO(PHOTO), "Rose"), (io.BytesIO(OTHER_PHOTO), "Bed")])
        await (await aio.Draft.load(path)).submit(client)

    run(main)

    (post,) = author.ListPosts().posts
    assert [file.alt_text for file in post.attachments] == ["Rose", "Bed"]
    assert relay.calls.count("SubmitPost") == 2
    draft = Draft.load(path)
    assert (draft.state, draft.post.post_id) == (DraftState.ACCEPTED, post.post_id)


def test_uploads_run_side_by_side_and_report_to_their_own_tasks(run, relay):
    meeting = threading.Barrier(2, timeout=60)
    relay.store.spoil = lambda part_number, forward: (meeting.wait(), forward())[1]

    async def send(client, content):
        reports = []

        async def progress(sent, total):
            reports.append((sent, asyncio.current_task()))

        media = await aio.upload(client, io.BytesIO(content), progress=progress)
        assert reports == [(sent, asyncio.current_task()) for sent in (0, len(content))]
        return media.state

    async def main(client):
        uploads = [send(client, content) for content in (PHOTO, b"no photo")]
        return await asyncio.gather(*uploads, return_exceptions=True)

    good, bad = run(main)

    assert (good, type(bad)) == (MEDIA_STATE_READY, MediaFailedError)


def test_an_upload_is_cancelled_while_the_store_hangs_and_then_resumed(run, relay):
    stream = io.BytesIO(PHOTO + random.Random(0).randbytes(20 * 2**20))
    hanging, released, gave_up = threading.Event(), threading.Event(), threading.Event()

    def hang_second_part(part_number, forward):
        if part_number != 2 or hanging.is_set():
            return forward()
        hanging.set()
        if not released.wait(60):
            gave_up.set()
        return None

    relay.store.spoil = hang_second_part

    async def main(client):
        client.timeout = 120
        draft = await aio.Draft.create("garden")
        sending = asyncio.create_task(draft.upload(client, stream, parallel=1, sha256=True))
        assert await asyncio.to_thread(hanging.wait, 60)
        sending.cancel()
        with pytest.raises(asyncio.CancelledError):
            await sending
        assert (draft.state, gave_up.is_set()) == (DraftState.UPLOADING, False)
        released.set()
        return await draft.upload(client, stream, sha256=True)

    assert run(main).state == MEDIA_STATE_READY
    assert relay.store.stored.count(1) == 1


def test_real_lists_are_read_across_their_pages(run):
    async def main(client):
        sent = [(await aio.upload(client, io.BytesIO(PHOTO))).media_id for _ in range(3)]
        listed = aio.items(client.approval.ListMedia, ListMediaRequest(page_size=2))
        assert [media.media_id async for media in listed] == sent[::-1]
        repair = ReconcileRequest(operation_id="mend", repair=True, page_size=2)
        return [
            {page.replayed async for page in aio.pages(client.approval.Reconcile, repair)}
            for _ in range(2)
        ]

    assert run(main) == [{False}, {True}]


def test_an_upload_and_a_draft_each_make_the_next_cut(run):
    async def main(client):
        first = await aio.upload(client, io.BytesIO(PHOTO))
        second = await aio.upload(client, io.BytesIO(PHOTO), replaces_media_id=first.media_id)
        draft = await aio.Draft.create("garden")
        await draft.upload(client, io.BytesIO(PHOTO))
        third = await draft.upload(client, io.BytesIO(PHOTO), replaces_media_id=second.media_id)
        assert draft.content.media_id == third.media_id
        return first, second, third

    cuts = run(main)

    assert [(media.series_id, media.cut) for media in cuts] == [
        (cuts[0].series_id, cut) for cut in (1, 2, 3)
    ]
