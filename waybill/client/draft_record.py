"""What is saved of a draft. Saved drafts outlive programs: change this only with its version."""

import json
import uuid
from datetime import UTC, datetime
from typing import Any, Literal, Self

from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from waybill.client.errors import DraftError
from waybill.v1 import community_post_pb2 as pb

VERSION = 1


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Content(_Part):
    """Named as in SubmitPostRequest and Post."""

    community_id: str
    text: str
    alt_text: str
    has_posting_rights: bool
    media_id: str = ""

    @classmethod
    def of(cls, post: pb.Post) -> Self | None:
        """None for a tombstone, which no longer tells."""
        if post.content_state == pb.CONTENT_STATE_DELETED:
            return None
        return cls(**{name: getattr(post, name) for name in cls.model_fields})

    def changes_from(self, old: Self) -> dict[str, Any]:
        return {name: value for name, value in self if value != getattr(old, name)}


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
        for link in ("poster", "playback"):
            message.get("attachment", {}).pop(link, None)
        return cls(message=message, content=content)

    def restore(self) -> pb.Post:
        return ParseDict(self.message, pb.Post(), ignore_unknown_fields=True)


class Record(_Part):
    version: int = VERSION
    draft_id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    create_time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    content: Content
    operation_id: str = ""
    author_id: str = ""
    upload: Upload | None = None
    unsettled: Call | None = None
    post: SavedPost | None = None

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
        if fields["version"] != VERSION:
            raise DraftError(
                f"The draft was saved in version {fields['version']!r} of the format, and this "
                f"client reads version {VERSION}."
            )
        # A default in place of a lost field could forget a submit.
        if missing := sorted(cls.model_fields.keys() - fields.keys()):
            raise DraftError(f"The saved draft is damaged: it lacks {', '.join(missing)}.")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise DraftError(f"The saved draft is damaged at {where}: {first['msg']}.") from None
