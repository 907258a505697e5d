"""The demo's steps. Each checks the services' replies before it tells of them."""

import hashlib
import os
import secrets
import signal
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import urllib3
from google.protobuf.message import Message
from rich.filesize import decimal

from waybill.client import (
    Client,
    DeliveryUnknownError,
    MediaFailedError,
    NotDownloadableError,
    VersionConflictError,
    WaybillError,
    mint_token,
    upload,
)
from waybill.devstack.errors import StackError
from waybill.devstack.inbox import Inbox
from waybill.devstack.stack import DevStack
from waybill.v1 import community_post_pb2 as posts
from waybill.v1 import media_approval_pb2 as approval

LEASE_SECONDS = 6

_PATIENCE_SECONDS = 90
_WAIT = timedelta(seconds=30)

T = TypeVar("T")


class Story:
    def __init__(self, stack: DevStack, client: Client) -> None:
        secret = stack.info.jwt_secret

        def acting_as(role: str) -> Client:
            mint = partial(mint_token, secret, actor=f"{role}-1", tenant="acme", roles=[role])
            return client.acting_as(mint)

        # The stack may hold its user's data, or an earlier demo's. The room has this name too.
        self._club = f"demo-{secrets.token_hex(3)}"
        self._stack = stack
        self._inbox = Inbox(stack.info.inbox)
        self._member = acting_as("member")
        self._reviewer = acting_as("reviewer")
        self._tagger = acting_as("tagger")
        self._librarian = acting_as("librarian")
        self._operator = acting_as("operator")

    def tell(self, file: Path) -> None:
        _step("1. A member uploads a file, and Waybill inspects it")
        media = self._upload(file)
        _step("2. A review of an outdated version loses; a fresh one approves")
        self._review(media)
        _step("3. The approved file downloads byte for byte")
        self._download(media, file)
        _step("4. The member posts it twice, and the chat gets one message")
        self._post_twice(media)
        _step("5. During another post, the worker is killed in mid-send")
        post = self._crash_in_mid_send(media)
        _step("6. A blind retry is refused, and a person decides")
        self._decide(post)

    def _upload(self, file: Path) -> approval.Media:
        try:
            media = upload(self._member, file, wait=_PATIENCE_SECONDS)
        except MediaFailedError as error:
            raise StackError(
                f"Waybill inspected the file and refused it: {_name(error.media, 'failure_reason')}"
                ". Try another photo or video, or give no FILE."
            ) from None
        _expect(media, "state", "READY")
        poster = urllib3.request("GET", media.poster.url, timeout=_PATIENCE_SECONDS)
        _require(poster.status == 200, f"the poster's link answered HTTP {poster.status}")
        tags = ", ".join(media.suggested_tags) or "none"
        facts = [media.content_type, f"{media.width}x{media.height}"]
        if media.HasField("duration"):
            facts.append(f"{media.duration.ToMilliseconds() / 1000:.1f} s")
        _say(f"{media.filename!r} is READY for review as media {media.media_id}.")
        _say(f"A {_name(media, 'kind').lower()}: {', '.join(facts)}, {decimal(media.size_bytes)}.")
        _say(f"Its poster has {decimal(len(poster.data))}. Suggested tags: {tags}.")
        return media

    def _review(self, media: approval.Media) -> None:
        media_id = media.media_id
        with _refused(NotDownloadableError, "Downloading it before approval"):
            self._download_link(media)
        claim = approval.StartReviewRequest(media_id=media_id, expected_version=media.version)
        opened = self._reviewer.approval.StartReview(claim).media
        retitle = approval.UpdateMediaRequest(
            media_id=media_id, expected_version=opened.version, title="Seen this morning"
        )
        changed = self._tagger.approval.UpdateMedia(retitle).media
        _say(
            f"{opened.reviewer_id} opens version {opened.version}. "
            f"Meanwhile a tagger's new title makes version {changed.version}."
        )
        decision = approval.ReviewMediaRequest(
            media_id=media_id,
            expected_version=opened.version,
            decision=approval.REVIEW_DECISION_APPROVE,
        )
        with _refused(VersionConflictError, f"Approving version {opened.version}"):
            self._reviewer.approval.ReviewMedia(decision)
        current = self._reviewer.approval.GetMedia(approval.GetMediaRequest(media_id=media_id))
        decision.expected_version = current.media.version
        decided = self._reviewer.approval.ReviewMedia(decision).media
        _expect(decided, "state", "APPROVED")
        _say(f"{decided.reviewer_id} reads version {current.media.version} and decides: APPROVED.")

    def _download_link(self, media: approval.Media) -> str:
        request = approval.DownloadMediaRequest(
            media_id=media.media_id, rendition=approval.RENDITION_ORIGINAL
        )
        return self._librarian.approval.DownloadMedia(request).link.url

    def _download(self, media: approval.Media, file: Path) -> None:
        with file.open("rb") as original:
            sent = hashlib.file_digest(original, "sha256").hexdigest()
        link = self._download_link(media)
        with urllib3.request("GET", link, preload_content=False, timeout=_PATIENCE_SECONDS) as copy:
            _require(copy.status == 200, f"the download link answered HTTP {copy.status}")
            received = hashlib.file_digest(copy, "sha256").hexdigest()
        _say(f"Uploaded:   sha256 {sent}")
        _say(f"Downloaded: sha256 {received}")
        _require(received == sent, "the downloaded bytes are not the uploaded ones")

    def _post_twice(self, media: approval.Media) -> None:
        community = posts.Community(
            community_id=self._club, channel="inbox", destination=self._club
        )
        self._operator.community.PutCommunity(posts.PutCommunityRequest(community=community))
        request = self._submission(media, 1, "Look what I saw this morning")
        first, second = (self._member.community.SubmitPost(request) for _ in range(2))
        for reply in (first, second):
            _say(
                f"SubmitPost with operation_id {reply.post.operation_id!r}: "
                f"post {reply.post.post_id}, {'replayed' if reply.replayed else 'new'}."
            )
        _require(
            first.post.post_id == second.post.post_id and second.replayed and not first.replayed,
            "the second call was not a replay of the first",
        )
        post = self._settled(first.post)
        _expect(post.announcement, "state", "SENT")
        text = self._only_message(post)["data"]["text"]
        _say(f"The announcement is SENT, and the inbox has 1 message: {text!r}.")

    def _crash_in_mid_send(self, media: approval.Media) -> posts.Post:
        self._inbox.set_fault(self._club, "stall", times=1)
        worker = self._stack.info.pids["community_worker"]
        request = self._submission(media, 2, "And once more at noon")
        post = self._member.community.SubmitPost(request).post
        _until(lambda: self._inbox.messages(post_id=post.post_id), "the message to reach the inbox")
        _say(f"The chat has stored the message but not yet answered: kill -9 {worker}.")
        os.kill(worker, signal.SIGKILL)
        self._inbox.clear_fault(self._club)
        _say(f"A new worker starts, and waits out the dead one's {LEASE_SECONDS} s lease ...")
        post = self._settled(post)
        _expect(post, "content_state", "VISIBLE")
        _expect(post.announcement, "state", "UNKNOWN")
        _expect(post.announcement, "reason", "LEASE_EXPIRED")
        _say("The post is VISIBLE. Its announcement is UNKNOWN (LEASE_EXPIRED), and is not resent.")
        _say(f"Receipt: {post.receipt.message!r}")
        return post

    def _decide(self, post: posts.Post) -> None:
        retry = posts.RetryAnnouncementRequest(post_id=post.post_id)
        with _refused(DeliveryUnknownError, "RetryAnnouncement"):
            self._member.community.RetryAnnouncement(retry)
        message_id = self._only_message(post)["message_id"]
        _say(f"An operator looks in the chat, sees it there as {message_id}, and answers FOUND.")
        found = posts.ResolveAnnouncementRequest(
            post_id=post.post_id,
            expected_attempts=post.announcement.attempts,
            resolution=posts.RESOLUTION_FOUND,
            message_id=message_id,
        )
        announcement = self._operator.community.ResolveAnnouncement(found).post.announcement
        _expect(announcement, "state", "SENT")
        messages = len(self._inbox.messages(self._club))
        _require(announcement.attempts == 1, f"it took {announcement.attempts} attempts, not 1")
        _require(messages == 2, f"the room has {messages} messages for 2 posts")
        _say("The announcement is SENT after 1 attempt. The room has 2 messages for 2 posts.")

    def _submission(self, media: approval.Media, number: int, text: str) -> posts.SubmitPostRequest:
        return posts.SubmitPostRequest(
            operation_id=f"{self._club}-{number}",
            community_id=self._club,
            media_id=media.media_id,
            text=text,
            alt_text="The file from the demo",
            has_posting_rights=True,
        )

    def _settled(self, post: posts.Post) -> posts.Post:
        request = posts.GetPostRequest(post_id=post.post_id, wait=_WAIT)
        under_way = (posts.DELIVERY_STATE_QUEUED, posts.DELIVERY_STATE_SENDING)

        def settled() -> posts.Post | None:
            current = self._member.community.GetPost(request).post
            return None if current.announcement.state in under_way else current

        return _until(settled, "the announcement to settle")

    def _only_message(self, post: posts.Post) -> dict[str, Any]:
        messages = self._inbox.messages(post_id=post.post_id)
        _require(len(messages) == 1, f"the inbox has {len(messages)} messages for one post")
        return messages[0]


def _say(line: str) -> None:
    print(textwrap.fill(line, 100, initial_indent="   ", subsequent_indent="     "), flush=True)


def _step(title: str) -> None:
    print(f"\n{title}", flush=True)


def _name(message: Message, field: str) -> str:
    """An enum field's value without its prefix."""
    enum = message.DESCRIPTOR.fields_by_name[field].enum_type
    assert enum
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    return str(enum.values_by_number[getattr(message, field)].name.removeprefix(prefix))


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise StackError(f"this step went wrong: {otherwise}")


def _expect(message: Message, field: str, expected: str) -> None:
    actual = _name(message, field)
    _require(actual == expected, f"{message.DESCRIPTOR.name}.{field} is {actual}, not {expected}")


@contextmanager
def _refused(expected: type[WaybillError], attempt: str) -> Iterator[None]:
    try:
        yield
    except expected as error:
        _say(f"{attempt} is refused: {error.reason}.")
    else:
        _require(False, f"{attempt} was not refused with {expected.reason}")


def _until(condition: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (result := condition()):
        _require(time.monotonic() < deadline, f"waited {_PATIENCE_SECONDS} s for {what}")
        time.sleep(0.02)
    return result
