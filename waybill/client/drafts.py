"""The author's side of a post."""

import hashlib
import json
from collections.abc import Callable, Sequence
from datetime import timedelta
from enum import StrEnum, auto
from os import PathLike
from pathlib import Path
from typing import Any, Self

import grpc

from waybill.client.connection import Client
from waybill.client.draft_calls import find_post, is_refusal, make
from waybill.client.draft_record import Call, Content, Record, SavedPost, Upload
from waybill.client.errors import (
    DraftError,
    MediaFailedError,
    VersionConflictError,
    WaybillError,
)
from waybill.client.sources import PathOrStream, opened
from waybill.client.uploads import Progress, upload
from waybill.files import write_private
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.media_approval_pb2 import MEDIA_STATE_UPLOADED, Media

Save = str | PathLike[str] | Callable[[str], object]


class DraftState(StrEnum):
    DRAFT = auto()
    UPLOADING = auto()
    UPLOAD_FAILED = auto()
    READY = auto()
    SUBMITTING = auto()
    ACCEPTED = auto()
    BLOCKED = auto()


class Draft:
    """One post in the making, which becomes at most one post whatever is lost on the way.

    `save` is a path, or a function that stores the JSON it is given. It is written before each
    call that changes something on a server, and after each change of the draft. Use a draft from
    one thread at a time, and always with its author's token.
    """

    def __init__(
        self,
        community_id: str,
        *,
        text: str = "",
        alt_text: str = "",
        has_posting_rights: bool = False,
        save: Save | None = None,
    ) -> None:
        content = Content(
            community_id=community_id,
            text=text,
            alt_text=alt_text,
            has_posting_rights=has_posting_rights,
        )
        if isinstance(save, str | PathLike) and Path(save).exists():
            raise DraftError(f"{save} exists. Continue it with Draft.load, or choose another path.")
        self._record = Record(content=content)
        self._save = save
        self._may_have_unknown_post = save is not None
        self._change(operation_id=self._record.new_operation_id())

    @classmethod
    def from_json(cls, saved: str | bytes, *, save: Save | None = None) -> Self:
        draft = cls.__new__(cls)
        draft._record = Record.parse(saved)
        draft._save = save
        draft._may_have_unknown_post = True
        return draft

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Restore the draft at `path`, and go on saving it there."""
        return cls.from_json(Path(path).read_bytes(), save=path)

    def to_json(self) -> str:
        self._may_have_unknown_post = True
        return self._record.model_dump_json()

    @property
    def state(self) -> DraftState:
        record = self._record
        if record.unsettled:
            return DraftState.SUBMITTING
        if record.upload and record.upload.status == "running":
            return DraftState.UPLOADING
        if record.upload and record.upload.status != "done":
            return DraftState.UPLOAD_FAILED
        if not record.content.media_id:
            return DraftState.DRAFT
        if record.post is None or record.post.content != record.content:
            return DraftState.READY
        blocked = record.post.restore().content_state == pb.CONTENT_STATE_BLOCKED
        return DraftState.BLOCKED if blocked else DraftState.ACCEPTED

    @property
    def content(self) -> Content:
        """The community_id, text, alt_text, has_posting_rights and media_id, as edited."""
        return self._record.content

    @property
    def operation_id(self) -> str:
        """The id under which the present content is, or will be, submitted."""
        return self._record.operation_id

    @property
    def post(self) -> pb.Post | None:
        """The post as the service last showed it."""
        return self._record.post.restore() if self._record.post else None

    def edit(
        self,
        *,
        text: str | None = None,
        alt_text: str | None = None,
        has_posting_rights: bool | None = None,
        community_id: str | None = None,
    ) -> None:
        """Change the given fields, in any state and with no call. `submit` sends the change."""
        moved = community_id not in (None, self.content.community_id)
        if moved and (self._record.post or self._record.unsettled):
            raise DraftError("A post that has been submitted cannot move to another community.")
        given = {
            "text": text,
            "alt_text": alt_text,
            "has_posting_rights": has_posting_rights,
            "community_id": community_id,
        }
        self._change(**self._edited({name: v for name, v in given.items() if v is not None}))

    def upload(
        self,
        client: Client,
        source: PathOrStream,
        *,
        filename: str | None = None,
        title: str = "",
        tags: Sequence[str] = (),
        collection: str = "",
        references: Sequence[str] = (),
        sha256: bool = False,
        progress: Progress | None = None,
        parallel: int = 4,
        wait: float = 120.0,
    ) -> Media:
        """Make this file the draft's media, like `waybill.client.upload`.

        The same bytes and fields resume an unfinished upload; others replace the media. The draft
        stays UPLOADING if the inspection takes longer than `wait`: call again.
        """
        if self._record.unsettled:
            self._catch_up(client)
            self._settle_earlier_call(client)
        try:
            with opened(source) as file:
                digest = file.sha256()
                fields: dict[str, Any] = {
                    "filename": filename or file.name,
                    "title": title,
                    "tags": tags,
                    "collection": collection,
                    "references": references,
                    "sha256": sha256 and digest,
                }
                started = self._start_upload(json.dumps([digest, fields]))
                media = upload(
                    client,
                    file,
                    operation_id=started.operation_id,
                    progress=progress,
                    parallel=parallel,
                    wait=wait,
                    **fields,
                )
        except Exception as error:
            self._fail_upload(for_good=isinstance(error, MediaFailedError))
            raise
        if media.state != MEDIA_STATE_UPLOADED:
            self._change(
                upload=started.model_copy(update={"status": "done"}),
                author_id=media.uploader_id,
                **self._edited({"media_id": media.media_id}),
            )
        return media

    def discard_upload(self) -> None:
        """Give up a failed or unfinished upload, and keep the media that the draft had before."""
        if self.state in (DraftState.UPLOADING, DraftState.UPLOAD_FAILED):
            self._change(upload=None)

    def submit(self, client: Client, *, wait: float = 0.0) -> pb.Post:
        """Bring the post into line with the draft: SubmitPost the first time, then EditPost.

        After any error, call it again. `wait` is the seconds to wait for the announcement.
        """
        if self.state in (DraftState.DRAFT, DraftState.UPLOADING, DraftState.UPLOAD_FAILED):
            raise DraftError(f"The draft is in state {self.state}: finish an upload first.")
        if self.state in (DraftState.ACCEPTED, DraftState.BLOCKED):
            return self._refresh(client, wait)
        self._catch_up(client)
        unsettled = self._record.unsettled
        if unsettled and unsettled.content != self.content:
            self._settle_earlier_call(client)
        known = self.post
        try:
            return self._send_content(client, wait)
        except VersionConflictError:
            # An approval or a moderator also moves the version on. Only another edit is a conflict.
            if known is None or self._refresh(client).revision != known.revision:
                raise
            return self._send_content(client, wait)

    def _send_content(self, client: Client, wait: float) -> pb.Post:
        record = self._record
        if not record.unsettled and record.post and record.post.content == record.content:
            return self._refresh(client, wait)
        call = record.unsettled or Call(operation_id=record.operation_id, content=record.content)
        self._change(unsettled=call)
        return self._settle(client, call, wait)

    def _settle(self, client: Client, call: Call, wait: float) -> pb.Post:
        """Make the call, or replay it. It stays unsettled unless its outcome is certain."""
        try:
            post = make(client, call, self._record.post, timedelta(seconds=wait))
        except WaybillError as error:
            if is_refusal(error):
                # Limits are checked before replays, and may have been lowered since a first try.
                self._may_have_unknown_post = True
                # The next EditPost may name another version, and so be another request.
                record = self._record
                next_id = record.new_operation_id() if record.post else record.operation_id
                self._change(unsettled=None, operation_id=next_id)
            raise
        self._change(unsettled=None, **self._following(post, call.content))
        return post

    def _settle_earlier_call(self, client: Client) -> None:
        """Its refusal is of no interest, since what it said is about to be replaced."""
        if call := self._record.unsettled:
            try:
                self._settle(client, call, wait=0)
            except WaybillError:
                if self._record.unsettled:
                    raise

    def _refresh(self, client: Client, wait: float = 0.0) -> pb.Post:
        assert self._record.post
        request = pb.GetPostRequest(
            post_id=self._record.post.restore().post_id, wait=timedelta(seconds=wait)
        )
        post = client.community.GetPost(request).post
        self._change(**self._following(post, self._record.post.content))
        return post

    def _following(self, post: pb.Post, before: Content) -> dict[str, Any]:
        """Take over what the post says, except in the fields that were edited since `before`."""
        said = Content.of(post) or before
        content = said.model_copy(update=self.content.changes_from(before))
        return {"content": content, "post": SavedPost.of(post, said)}

    def _catch_up(self, client: Client) -> None:
        """Another copy of this draft, restored from any save, may have been submitted."""
        record = self._record
        if record.post or not self._may_have_unknown_post:
            return
        post = find_post(client, record)
        if not post or (record.unsettled and record.unsettled.operation_id == post.operation_id):
            return
        content = self.content.model_copy(update={"community_id": post.community_id})
        said = Content.of(post) or content
        self._change(
            content=content,
            operation_id=record.new_operation_id(),
            unsettled=None,
            post=SavedPost.of(post, said),
        )
        # Nothing tells which of the two is the newer.
        if said != content:
            raise VersionConflictError(
                "This draft already has a post, which says something else: see `post`. "
                "Submit again to overwrite it.",
                code=grpc.StatusCode.ABORTED,
                metadata={"current_version": str(post.version)},
            )

    def _start_upload(self, identity: str) -> Upload:
        fingerprint = hashlib.sha256(identity.encode()).hexdigest()
        last = self._record.upload
        resumes = last and last.fingerprint == fingerprint and last.status != "failed"
        operation_id = last.operation_id if last and resumes else self._record.new_operation_id()
        started = Upload(operation_id=operation_id, fingerprint=fingerprint, status="running")
        self._change(upload=started)
        return started

    def _fail_upload(self, *, for_good: bool) -> None:
        """Also when the file could not be opened: the author no longer wants the earlier one."""
        last = self._record.upload or Upload(operation_id="", fingerprint="", status="failed")
        status = "failed" if for_good or last.status == "failed" else "stopped"
        self._change(upload=last.model_copy(update={"status": status}))

    def _edited(self, fields: dict[str, Any]) -> dict[str, Any]:
        content = Content.model_validate(self.content.model_dump() | fields)
        if content == self.content:
            return {}
        return {"content": content, "operation_id": self._record.new_operation_id()}

    def _change(self, **fields: Any) -> None:
        """Saved first, so that the draft never acts on what a restored one would not know."""
        record = self._record.model_copy(update=fields)
        saved = record.model_dump_json()
        if callable(self._save):
            self._save(saved)
        elif self._save is not None:
            write_private(Path(self._save), saved)
        self._record = record
