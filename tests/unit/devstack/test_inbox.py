import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.client import HTTPConnection, RemoteDisconnected

import pytest
import urllib3
from standardwebhooks import Webhook

from tests.support.waiting import eventually
from waybill.devstack.errors import StackError
from waybill.devstack.inbox import Inbox
from waybill.devstack.inbox.record import Record
from waybill.devstack.inbox.server import MAX_BODY_BYTES, InboxServer

SIGNER = Webhook(b"the inbox's key")


@pytest.fixture
def inbox(tmp_path):
    with InboxServer(("127.0.0.1", 0), SIGNER, Record(tmp_path / "inbox.jsonl")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Inbox(f"http://127.0.0.1:{server.server_address[1]}")
        server.shutdown()


def connect(inbox):
    return HTTPConnection(inbox.url.removeprefix("http://"), timeout=60)


def announce(inbox, *, signer=SIGNER, body=None, connection=None, **data):
    data = {"destination": "room", "post_id": "post-1"} | data
    body = body or json.dumps({"type": "post.announced", "data": data}).encode()
    now = datetime.now(UTC)
    headers = {
        "webhook-id": "key-1",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign("key-1", now, body),
    }
    connection = connection or connect(inbox)
    connection.request("POST", "/announce", body, headers)
    response = connection.getresponse()
    return response.status, json.load(response), response.headers


def test_a_repeated_message_is_kept_twice_over_one_connection(inbox):
    connection = connect(inbox)
    first = announce(inbox, connection=connection, text="Grüße 🎉")
    socket = connection.sock
    second = announce(inbox, connection=connection, text="Grüße 🎉")

    assert socket is not None
    assert connection.sock is socket
    assert first[1] != second[1]
    assert [(m["message_id"], m["webhook_id"], m["data"]["text"]) for m in inbox.messages()] == [
        (reply["message_id"], "key-1", "Grüße 🎉") for _, reply, _ in (first, second)
    ]


def test_simultaneous_messages_are_all_kept_and_survive_a_restart(inbox, tmp_path):
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda n: announce(inbox, post_id=f"post-{n}"), range(50)))

    assert len({reply["message_id"] for _, reply, _ in replies}) == 50
    assert Record(tmp_path / "inbox.jsonl").find() == inbox.messages()


def test_a_line_cut_short_by_a_crash_spoils_no_other(tmp_path):
    path = tmp_path / "inbox.jsonl"
    Record(path).add("post.announced", "before", {})
    path.write_bytes(path.read_bytes() + b'{"type": "post.an')

    Record(path).add("post.announced", "after", {})

    assert [message["webhook_id"] for message in Record(path).find()] == ["before", "after"]


@pytest.mark.parametrize("content", ["my notes\n", "my notes", '{"mine": 1}\n'])
def test_someone_elses_file_is_refused_and_left_alone(tmp_path, content):
    path = tmp_path / "notes.txt"
    path.write_text(content)

    with pytest.raises(StackError, match="not a file that the inbox wrote"):
        Record(path)

    assert path.read_text() == content


def test_messages_are_filtered_by_destination_post_and_type(inbox):
    announce(inbox, destination="a&b", post_id="post-1")
    announce(inbox, destination="a&b", post_id="post-2")
    announce(inbox, destination="c", post_id="post-2")

    assert len(inbox.messages(destination="a&b")) == 2
    assert len(inbox.messages(post_id="post-2")) == 2
    assert len(inbox.messages(destination="c", post_id="post-2", type="post.announced")) == 1
    assert inbox.messages(type="post.retracted") == []
    assert inbox.messages(post_id="") == []
    assert urllib3.request("GET", f"{inbox.url}/messages?post=post-1").status == 400


def test_a_wrong_signature_or_body_is_refused_and_not_kept(inbox):
    assert announce(inbox, signer=Webhook(b"another key"))[0] == 401
    assert urllib3.request("POST", f"{inbox.url}/announce", body=b"{}").status == 401
    assert announce(inbox, body=b"\xff")[0] == 400
    assert announce(inbox, body=b'{"type": "post.announced"}')[0] == 400
    assert inbox.messages() == []


def test_an_oversized_body_is_refused_unread(inbox):
    connection = connect(inbox)
    connection.request("POST", "/announce", headers={"Content-Length": str(MAX_BODY_BYTES + 1)})

    assert connection.getresponse().status == 413


def test_the_page_shows_markup_as_text(inbox):
    announce(inbox, text="<script>alert(1)</script>")

    page = urllib3.request("GET", inbox.url).data.decode()

    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page
    assert "<script>" not in page


def test_the_page_shows_files_and_the_revision(inbox):
    announce(inbox, revision=7, attachments=[{"kind": "video", "alt_text": "A <heron>"}, None])

    page = urllib3.request("GET", inbox.url).data.decode()

    assert "<td>video: A &lt;heron&gt;</td>" in page
    assert "<td>7</td>" in page


def test_a_refusal_keeps_nothing_and_holds_for_one_destination_so_many_times(inbox):
    destination = "!room/1:chat #é"
    inbox.set_fault(destination, "refuse", status=429, retry_after=7, times=2)

    assert announce(inbox, destination="elsewhere")[0] == 200
    replies = [announce(inbox, destination=destination) for _ in range(3)]

    assert [status for status, _, _ in replies] == [429, 429, 200]
    assert replies[0][2]["Retry-After"] == "7"
    assert len(inbox.messages(destination)) == 1


def test_an_error_and_a_hang_up_come_after_the_message_is_kept(inbox):
    inbox.set_fault("room", "error")
    assert announce(inbox)[0] == 502
    inbox.set_fault("room", "hang_up")
    with pytest.raises(RemoteDisconnected):
        announce(inbox)
    inbox.clear_fault("room")
    assert announce(inbox)[0] == 200

    assert len(inbox.messages()) == 3


def test_a_stalled_message_is_kept_at_once_and_answered_when_the_fault_is_cleared(inbox):
    inbox.set_fault("room", "stall", times=1)
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(announce, inbox)
        [message] = eventually(inbox.messages)
        assert announce(inbox)[0] == 200
        inbox.set_fault("room", "refuse")
        assert not stalled.done()

        inbox.clear_fault("room")

        assert stalled.result()[:2] == (200, {"message_id": message["message_id"]})


def test_a_stall_with_a_time_ends_by_itself(inbox):
    inbox.set_fault("room", "stall", seconds=0.05)

    assert announce(inbox)[0] == 200


def test_a_fault_that_makes_no_sense_is_refused_by_field(inbox):
    with pytest.raises(ValueError, match=r"behaviour: .*hang_up.*times: "):
        inbox.set_fault("room", "explode", times=0)
