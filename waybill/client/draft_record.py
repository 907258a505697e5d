"""What is saved of a draft. Saved drafts outlive programs: change this only with its version."""

import json
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from waybill.client.errors import DraftError
from waybill.v1 import community_post_pb2 as pb

# A draft that needs nothing of version 2 is written in version 1, which release 0.1 reads.
VERSIONS = (1, 2)
MAX_ATTACHMENTS = 10
FILE_FIELDS = frozenset({"media_id", "alt_text", "more_files"})


class Attachment(NamedTuple):
    media_id: str
    alt_text: str


def _is_unused(value: object) -> bool:
    return not value


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Content(_Part):
    """Named as in SubmitPostRequest and Post: media_id and alt_text are the first file's."""

    community_id: str
    text: str
    alt_text: str
    has_posting_rights: bool
    media_id: str = ""
    more_files: tuple[Attachment, ...] = Field(default=(), exclude_if=_is_unused)

    @classmethod
    def of(cls, post: pb.Post) -> Self | None:
        """With an edit that waits for a moderator. None for a tombstone, which no longer tells."""
        if post.content_state == pb.CONTENT_STATE_DELETED:
            return None
        said = post.pending_revision if post.HasField("pending_revision") else post
        return cls(
            community_id=post.community_id,
            text=said.text,
            alt_text=said.alt_text,
            has_posting_rights=said.has_posting_rights,
            media_id=said.media_id,
            more_files=tuple(Attachment(f.media_id, f.alt_text) for f in said.attachments[1:]),
        )

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        """Every file, in order."""
        return (Attachment(self.media_id, self.alt_text), *self.more_files) if self.media_id else ()

    def with_edits(self, old: Self, new: Self) -> Self:
        """This content, with what differs between the other two."""
        edits = new.changes_from(old)
        # Otherwise an alt text could end up under a file that has moved into its place.
        if FILE_FIELDS & edits.keys() and any(len(c.attachments) != 1 for c in (self, old, new)):
            edits |= {name: getattr(new, name) for name in FILE_FIELDS}
        return self.model_copy(update=edits)

    def changes_from(self, old: Self) -> dict[str, Any]:
        return {name: value for name, value in self if value != getattr(old, name)}


def file_fields(attachments: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The fields of a Content with these files."""
    files = [Attachment(*file) for file in attachments]
    check_count(len(files))
    media_ids = [file.media_id for file in files]
    for media_id in media_ids:
        if not media_id:
            raise DraftError("An attachment has no media id.")
        if media_ids.count(media_id) > 1:
            raise DraftError(f"A post cannot have the same file twice: media {media_id}.")
    first, *others = files or [Attachment("", "")]
    return first._asdict() | {"more_files": others}


def check_count(files: int) -> None:
    if files > MAX_ATTACHMENTS:
        raise DraftError(f"A post has at most {MAX_ATTACHMENTS} files, and this would be {files}.")


class Upload(_Part):
    operation_id: str
    # Of the bytes and the fields, so that only the very same upload is resumed.
    fingerprint: str
    # "stopped" can be resumed and "failed" cannot.
    status: Literal["running", "stopped", "failed", "done"]


class Call(_Part):
    """A SubmitPost or, if there is a post, an EditPost that may have landed."""

    operation_id: str
    content: Content


class SavedPost(_Part):
    # The Post message in protobuf's JSON form.
    message: dict[str, Any]
    # What it said then. The draft's edits are the differences from this.
    content: Content

    @classmethod
    def of(cls, post: pb.Post, content: Content) -> Self:
        message = MessageToDict(post, preserving_proto_field_name=True)
        # Links are credentials, and soon expire.
        waiting = message.get("pending_revision", {}).get("attachments", [])
        for file in (message.get("attachment", {}), *message.get("attachments", []), *waiting):
            for link in ("poster", "thumbnail", "playback"):
                file.pop(link, None)
        return cls(message=message, content=content)

    def restore(self) -> pb.Post:
        return ParseDict(self.message, pb.Post(), ignore_unknown_fields=True)


class Record(_Part):
    version: int = 1
    draft_id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    create_time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    content: Content
    operation_id: str = ""
    author_id: str = ""
    upload: Upload | None = None
    unsettled: Call | None = None
    post: SavedPost | None = None
    # Whether the author has said that there are no files, rather than none yet.
    text_only: bool = Field(default=False, exclude_if=_is_unused)

    def to_json(self) -> str:
        contents = [part.content for part in (self, self.unsettled, self.post) if part]
        is_plain = not self.text_only and all(not content.more_files for content in contents)
        return self.model_copy(update={"version": 1 if is_plain else 2}).model_dump_json()

    def new_operation_id(self) -> str:
        """It starts with the draft's id, by which a post can be traced to its draft."""
        return f"{self.draft_id}/{uuid.uuid4()}"

    @classmethod
    def parse(cls, saved: str | bytes) -> Self:
        try:
            fields = json.loads(saved.removeprefix("\ufeff") if isinstance(saved, str) else saved)
        except ValueError as error:
            raise DraftError(f"This is not a saved draft: {error}.") from None
        if not isinstance(fields, dict) or "version" not in fields:
            raise DraftError("This is not a saved draft: it has no version.")
        if fields["version"] not in VERSIONS:
            raise DraftError(
                f"The draft was saved in version {fields['version']!r} of the format, and this "
                f"client reads up to version {VERSIONS[-1]}."
            )
        # A default in place of a lost field could forget a submit.
        if missing := sorted(cls.model_fields.keys() - fields.keys() - {"text_only"}):
            raise DraftError(f"The saved draft is damaged: it lacks {', '.join(missing)}.")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise DraftError(f"The saved draft is damaged at {where}: {first['msg']}.") from None
