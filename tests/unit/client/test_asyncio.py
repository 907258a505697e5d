"""What only the asyncio client has. The other modules here run their tests on both clients."""

import asyncio
import contextvars
import threading

import pytest

from waybill import client as blocking
from waybill.client import DraftState, aio
from waybill.v1 import community_post_pb2 as pb


def connect(server, token="token"):
    return aio.Client(community=server.address, approval=server.address, token=token)


def hang_next_call(server):
    """Returns what is set once the call has arrived, and once its client has given it up."""
    arrived, ended = threading.Event(), threading.Event()

    def hang(context):
        context.add_callback(ended.set)
        arrived.set()
        ended.wait(60)

    server.script.append(hang)
    return arrived, ended


async def set_soon(event):
    assert await asyncio.to_thread(event.wait, 60)


async def text_draft(**options):
    return await aio.Draft.create("garden", text="Hello", attachments=[], **options)


def test_a_draft_has_all_that_the_blocking_one_has():
    assert {name for name in dir(blocking.Draft) if name[0] != "_"} <= set(dir(aio.Draft))


def test_a_token_may_come_from_an_async_function(server):
    async def token():
        return "fetched"

    async def main():
        async with connect(server, token) as client:
            await client.community.GetPost(pb.GetPostRequest())

    asyncio.run(main())

    assert server.calls[0].metadata["authorization"] == "Bearer fetched"


def test_a_client_made_before_the_loop_serves_that_loop_and_refuses_another(server):
    client = connect(server)

    with asyncio.Runner() as runner:
        runner.run(client.community.GetPost(pb.GetPostRequest()))
        with pytest.raises(RuntimeError, match="another event loop"):
            asyncio.run(client.community.GetPost(pb.GetPostRequest()))
        runner.run(client.close())


def test_closing_fails_the_calls_under_way_and_those_that_follow(server):
    arrived, _ = hang_next_call(server)

    async def main():
        async with connect(server) as client:
            call = asyncio.create_task(client.community.GetPost(pb.GetPostRequest()))
            await set_soon(arrived)
        for each in (call, client.community.GetPost(pb.GetPostRequest())):
            with pytest.raises(ValueError, match="closed"):
                await each

    asyncio.run(main())


def test_a_cancelled_submit_ends_its_call_and_is_replayed_by_the_next(server):
    arrived, ended = hang_next_call(server)

    async def main():
        async with connect(server) as client:
            draft = await text_draft()
            submit = asyncio.create_task(draft.submit(client))
            await set_soon(arrived)
            submit.cancel()
            with pytest.raises(asyncio.CancelledError):
                await submit
            await set_soon(ended)
            assert draft.state == DraftState.SUBMITTING
            await draft.submit(client)

    asyncio.run(main())

    first, second = server.calls
    assert first.request == second.request


def test_an_edit_waits_for_the_submit_under_way(server):
    arrived, ended = hang_next_call(server)

    async def main():
        async with connect(server) as client:
            draft = await text_draft()
            submit = asyncio.create_task(draft.submit(client))
            await set_soon(arrived)
            edit = asyncio.create_task(draft.edit(text="Later"))
            await client.community.GetPost(pb.GetPostRequest())
            assert draft.content.text == "Hello"
            ended.set()
            await asyncio.gather(submit, edit)
            assert draft.content.text == "Later"

    asyncio.run(main())


def test_more_drafts_than_the_loops_pool_has_threads_are_saved_at_once():
    async def main():
        together = asyncio.Barrier(50)
        async with asyncio.timeout(60):
            drafts = [text_draft(save=lambda _: together.wait()) for _ in range(50)]
            return await asyncio.gather(*drafts)

    assert len(asyncio.run(main())) == 50


def test_a_save_runs_in_the_callers_task_and_its_failure_stops_the_call(server):
    request_id, seen = contextvars.ContextVar("request_id"), []

    async def save(text):
        seen.append((asyncio.current_task(), request_id.get()))
        if '"unsettled":null' not in text:
            raise OSError("The database is away.")

    async def main():
        request_id.set("7")
        async with connect(server) as client:
            draft = await text_draft(save=save)
            with pytest.raises(OSError, match="away"):
                await draft.submit(client)
        assert seen == [(asyncio.current_task(), "7")] * 2

    asyncio.run(main())

    assert [b"Hello" in call.request for call in server.calls] == [False]


def test_the_blocking_clients_habits_get_an_answer(server):
    with pytest.raises(TypeError, match=r"await Draft\.create"):
        aio.Draft("garden", text="Hello")
    with server.client() as client, pytest.raises(TypeError, match=r"waybill\.client\.aio"):
        asyncio.run(aio.upload(client, "rose.jpg"))
