import asyncio
import importlib
import itertools
import pkgutil
from types import SimpleNamespace

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

import waybill.client
import waybill.v1
from shared.errors import ApiError, ErrorReason, Outage
from waybill.client import CursorLostError, UnauthenticatedError, aio
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.media_approval_pb2 import ReconcileRequest, ReconcileResponse

PROTOS = [
    importlib.import_module(f"waybill.v1.{module.name}").DESCRIPTOR
    for module in pkgutil.iter_modules(waybill.v1.__path__)
    if module.name.endswith("_pb2")
]
SERVICES = [service for proto in PROTOS for service in proto.services_by_name.values()]
PAGED = [
    method
    for service in SERVICES
    for method in service.methods
    if {"next_page_token", "cursor"} & set(method.output_type.fields_by_name)
]


@pytest.fixture(params=["blocking", "asyncio"])
def read(request):
    """`pages`, `items` and `follow` of either client, over a blocking call."""
    if request.param == "blocking":
        yield waybill.client
        return

    def blocking(function):
        def iterate(rpc, request, **options):
            iterator = function(lambda sent: asyncio.to_thread(rpc, sent), request, **options)

            async def step():
                return await anext(iterator, None)

            return iter(lambda: runner.run(step()), None)

        return iterate

    with asyncio.Runner() as runner:
        names = ("pages", "items", "follow")
        yield SimpleNamespace(**{name: blocking(getattr(aio, name)) for name in names})


@pytest.fixture
def community(server):
    with server.client(retry_for=0) as client:
        yield client.community


def events(cursor, *post_ids):
    listed = [pb.PostEvent(post_id=post_id) for post_id in post_ids]
    return pb.ListPostEventsResponse(events=listed, cursor=cursor)


def take(count, feed):
    return [event.post_id for event in itertools.islice(feed, count)]


def asked(server, request_class=pb.ListPostEventsRequest):
    return [request_class.FromString(call.request) for call in server.calls]


@pytest.mark.parametrize("client_type", [waybill.client.Client, aio.Client])
def test_a_client_has_a_stub_for_every_service(server, client_type):
    client = client_type(community=server.address, approval=server.address, token="t")

    stubs = {type(getattr(client, name)).__name__ for name in dir(client) if name[0] != "_"}

    assert {f"{service.name}Stub" for service in SERVICES} <= stubs


@pytest.mark.parametrize("method", PAGED, ids=lambda method: method.input_type.name)
def test_every_paged_rpc_and_feed_is_read_to_its_end(read, method):
    reply_class = GetMessageClass(method.output_type)
    # A search's matches are about its media, and come with the pages.
    (field,) = [f for f in method.output_type.fields if f.is_repeated and f.name != "matches"]
    is_feed = "cursor" in method.output_type.fields_by_name
    sent, given = ("after", "cursor") if is_feed else ("page_token", "next_page_token")
    replies = {
        "": reply_class(**{field.name: [{}, {}], given: "2"}),
        "2": reply_class(**{field.name: [{}], given: "3"}),
        "3": reply_class(),
    }

    found = read.items(
        lambda request: replies[getattr(request, sent)], GetMessageClass(method.input_type)()
    )

    assert [item.DESCRIPTOR for item in found] == [field.message_type] * 3


def test_pages_come_on_demand_with_the_same_filters_and_an_empty_one_is_not_the_end(
    read, server, community
):
    server.script = [
        pb.ListPostsResponse(posts=[{"post_id": "a"}], next_page_token="2"),
        pb.ListPostsResponse(next_page_token="3"),
        pb.ListPostsResponse(posts=[{"post_id": "b"}]),
    ]
    request = pb.ListPostsRequest(author_id="ann")

    posts = read.items(community.ListPosts, request)

    assert (next(posts).post_id, len(server.calls)) == ("a", 1)
    assert [post.post_id for post in posts] == ["b"]
    sent = [(each.author_id, each.page_token) for each in asked(server, pb.ListPostsRequest)]
    assert sent == [("ann", ""), ("ann", "2"), ("ann", "3")]
    assert request == pb.ListPostsRequest(author_id="ann")


def test_each_page_of_a_change_has_its_own_operation_id_which_a_second_run_repeats(read):
    sent = []

    def reconcile(request):
        sent.append(request.operation_id)
        return ReconcileResponse(next_page_token={"": "2", "2": "3", "3": ""}[request.page_token])

    for operation_id in ("monday", "monday", "tuesday"):
        list(read.pages(reconcile, ReconcileRequest(operation_id=operation_id)))

    assert (sent[:3], len(set(sent))) == (sent[3:6], 6)


def test_a_request_of_the_wrong_kind_is_refused(read, community):
    with pytest.raises(TypeError, match="GetPostRequest has no pages"):
        next(read.pages(community.GetPost, pb.GetPostRequest()))
    with pytest.raises(TypeError, match="ListPostsRequest is no request for a feed"):
        next(read.follow(community.ListPosts, pb.ListPostsRequest()))


def test_a_follower_resumes_at_the_page_that_it_had_not_finished(read, server, community, tmp_path):
    def start():
        request = pb.ListPostEventsRequest(after="0")
        return read.follow(community.ListPostEvents, request, save=tmp_path / "cursor")

    server.script = [events("2", "a", "b"), events("4", "c", "d"), events("4", "c", "d")]

    assert take(4, start()) == ["a", "b", "c", "d"]
    assert take(2, start()) == ["c", "d"]
    assert [request.after for request in asked(server)] == ["0", "2", "2"]


def test_a_cursor_file_that_an_editor_saved_is_read(read, server, community, tmp_path):
    (tmp_path / "cursor").write_bytes(b"\xef\xbb\xbf7\r\n")
    server.script = [events("8", "a")]

    next(
        read.follow(community.ListPostEvents, pb.ListPostEventsRequest(), save=tmp_path / "cursor")
    )

    assert asked(server)[0].after == "7"


def test_a_follower_outlasts_any_outage_and_saves_only_cursors_that_are_new(
    read, server, community, pauses, caplog
):
    outage = [Outage("database"), grpc.StatusCode.UNAVAILABLE] * 30
    server.script = [events("1", "a"), *outage, events("1"), events("2"), events("3", "b")]
    saved = []

    feed = read.follow(community.ListPostEvents, pb.ListPostEventsRequest(), save=saved.append)

    assert (take(2, feed), saved) == (["a", "b"], ["1", "2"])
    assert sum(pauses) > 60
    assert max(pauses) <= 3
    assert "will be tried again" in caplog.text


def test_an_idle_follower_has_the_server_wait_and_does_not_spin(read, server, community, pauses):
    server.script = [events(""), events(""), events("1", "a")]

    next(read.follow(community.ListPostEvents, pb.ListPostEventsRequest()))

    assert [request.wait.seconds for request in asked(server)] == [10, 10, 10]
    assert [pause > 0 for pause in pauses] == [True, True]


@pytest.mark.parametrize("error", [CursorLostError, UnauthenticatedError])
def test_a_follower_raises_what_waiting_cannot_mend(read, server, community, error):
    server.script = [ApiError(ErrorReason[error.reason], "No.")]

    with pytest.raises(error):
        next(read.follow(community.ListPostEvents, pb.ListPostEventsRequest()))
