"""The author's side of a post."""

from collections.abc import Iterable, Sequence
from enum import StrEnum, auto
from os import PathLike
from pathlib import Path
from typing import Any, Self

from waybill.client.connection import Client
from waybill.client.draft_posting import Posting
from waybill.client.draft_record import Content, Record, file_fields
from waybill.client.draft_saving import SavedDraft
from waybill.client.draft_uploads import Uploads
from waybill.client.errors import DraftError
from waybill.client.private_files import Save
from waybill.client.sources import PathOrStream
from waybill.client.uploads import Progress
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.media_approval_pb2 import Media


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

    `attachments` are pairs of media id and alt text; an empty list makes a post of text alone.
    """

    def __init__(
        self,
        community_id: str,
        *,
        text: str = "",
        alt_text: str = "",
        has_posting_rights: bool = False,
        attachments: Iterable[tuple[str, str]] | None = None,
        save: Save | None = None,
    ) -> None:
        files = _files(attachments, alt_text)
        content = Content(
            community_id=community_id,
            text=text,
            has_posting_rights=has_posting_rights,
            **files or {"alt_text": alt_text},
        )
        if isinstance(save, str | PathLike) and Path(save).exists():
            raise DraftError(f"{save} exists. Continue it with Draft.load, or choose another path.")
        record = Record(content=content, text_only=bool(files) and not content.media_id)
        self._saved = SavedDraft(record, save, may_have_unknown_post=save is not None)
        self._saved.change(operation_id=record.new_operation_id())

    @classmethod
    def from_json(cls, saved: str | bytes, *, save: Save | None = None) -> Self:
        draft = cls.__new__(cls)
        draft._saved = SavedDraft(Record.parse(saved), save, may_have_unknown_post=True)
        return draft

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Restore the draft at `path`, and go on saving it there."""
        return cls.from_json(Path(path).read_bytes(), save=path)

    def to_json(self) -> str:
        self._saved.may_have_unknown_post = True
        return self._record.to_json()

    @property
    def state(self) -> DraftState:
        record = self._record
        if record.unsettled:
            return DraftState.SUBMITTING
        if record.upload and record.upload.status == "running":
            return DraftState.UPLOADING
        if record.upload and record.upload.status != "done":
            return DraftState.UPLOAD_FAILED
        if not (record.content.media_id or _can_do_without_files(record)):
            return DraftState.DRAFT
        if record.post is None or record.post.content != record.content:
            return DraftState.READY
        blocked = record.post.restore().content_state == pb.CONTENT_STATE_BLOCKED
        return DraftState.BLOCKED if blocked else DraftState.ACCEPTED

    @property
    def content(self) -> Content:
        """The community_id, text, has_posting_rights and attachments, as edited."""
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
        attachments: Iterable[tuple[str, str]] | None = None,
    ) -> None:
        """Change the given fields, in any state and with no call. `submit` sends the change.

        `alt_text` is the first file's. `attachments` replaces all the files with these pairs of
        media id and alt text; an empty list makes a post of text alone.
        """
        moved = community_id not in (None, self.content.community_id)
        if moved and (self._record.post or self._record.unsettled):
            raise DraftError("A post that has been submitted cannot move to another community.")
        given = {
            "text": text,
            "alt_text": alt_text,
            "has_posting_rights": has_posting_rights,
            "community_id": community_id,
        }
        files = _files(attachments, alt_text)
        fields = {name: value for name, value in given.items() if value is not None} | files
        text_only = not files["media_id"] if files else self._record.text_only
        self._saved.change(text_only=text_only, **self._saved.edited(fields))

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
        replaces_media_id: str = "",
        progress: Progress | None = None,
        parallel: int = 4,
        wait: float = 120.0,
    ) -> Media:
        """Make this the draft's first or only file, like `waybill.client.upload`.

        The same bytes and fields resume an unfinished upload; others replace the media. The draft
        stays UPLOADING if the inspection takes longer than `wait`: call again.
        """
        Posting(self._saved, client).end_doubt()
        fields = _media_fields(filename, title, tags, collection, references, sha256)
        # Only if given, so that an upload that release 0.1 began keeps its fingerprint.
        if replaces_media_id:
            fields["replaces_media_id"] = replaces_media_id
        options = {"progress": progress, "parallel": parallel, "wait": wait}
        return Uploads(self._saved, client, fields, options).replace_first(source)

    def attach(
        self,
        client: Client,
        files: Iterable[tuple[PathOrStream, str]],
        *,
        title: str = "",
        tags: Sequence[str] = (),
        collection: str = "",
        references: Sequence[str] = (),
        sha256: bool = False,
        progress: Progress | None = None,
        parallel: int = 4,
        wait: float = 120.0,
    ) -> None:
        """Upload these files, each with its alt text, and add them after those that the draft has.

        After an error, or if the draft stays UPLOADING, make the same call again: it skips the
        files that are done and resumes the next. The other arguments apply to each, as in `upload`.
        """
        if isinstance(files, str | PathLike):
            raise TypeError("files is a list of (source, alt_text) pairs.")
        Posting(self._saved, client).end_doubt()
        fields = _media_fields(None, title, tags, collection, references, sha256)
        options = {"progress": progress, "parallel": parallel, "wait": wait}
        Uploads(self._saved, client, fields, options).append(list(files))

    def discard_upload(self) -> None:
        """Give up a failed or unfinished upload, and keep the media that the draft had before."""
        if self.state in (DraftState.UPLOADING, DraftState.UPLOAD_FAILED):
            self._saved.change(upload=None)

    def submit(self, client: Client, *, wait: float = 0.0) -> pb.Post:
        """Bring the post into line with the draft: SubmitPost the first time, then EditPost.

        After any error, call it again. `wait` is the seconds to wait for the announcement.
        """
        if self.state == DraftState.DRAFT and self._record.text_only:
            raise DraftError("A post without a file needs text, and can have no alt text.")
        if self.state in (DraftState.DRAFT, DraftState.UPLOADING, DraftState.UPLOAD_FAILED):
            raise DraftError(f"The draft is in state {self.state}: finish an upload first.")
        posting = Posting(self._saved, client)
        if self.state in (DraftState.ACCEPTED, DraftState.BLOCKED):
            return posting.refresh(wait)
        return posting.submit(wait)

    def retry_announcement(
        self,
        client: Client,
        announcement_id: str = "",
        *,
        accept_duplicate_risk: bool = False,
        wait: float = 0.0,
    ) -> pb.Post:
        """Send one of the post's announcements again: by default, the one its receipt tells of."""
        if not self._record.post or self._record.unsettled:
            raise DraftError(f"The draft is in state {self.state}: submit it first.")
        posting = Posting(self._saved, client)
        return posting.retry_announcement(announcement_id, accept_duplicate_risk, wait)

    @property
    def _record(self) -> Record:
        return self._saved.record


def _can_do_without_files(record: Record) -> bool:
    # A post may also have lost its files to an edit made elsewhere.
    content = record.content
    return bool((record.text_only or record.post) and content.text.strip() and not content.alt_text)


def _files(attachments: Iterable[tuple[str, str]] | None, alt_text: str | None) -> dict[str, Any]:
    if attachments is None:
        return {}
    if alt_text:
        raise DraftError("Give either alt_text or attachments, which have their own.")
    return file_fields(attachments)


def _media_fields(
    filename: str | None,
    title: str,
    tags: Sequence[str],
    collection: str,
    references: Sequence[str],
    sha256: bool,
) -> dict[str, Any]:
    """A saved draft's fingerprint of its upload depends on this order."""
    return {
        "filename": filename,
        "title": title,
        "tags": tags,
        "collection": collection,
        "references": references,
        "sha256": sha256,
    }
