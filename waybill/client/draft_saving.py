"""A draft's record, which changes only by being saved."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from waybill.client.draft_record import Content, Record
from waybill.files import write_private

Save = str | PathLike[str] | Callable[[str], object]


@dataclass
class SavedDraft:
    record: Record
    save: Save | None
    may_have_unknown_post: bool

    def edited(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The change that gives the content these values."""
        content = Content.model_validate(self.record.content.model_dump() | fields)
        if content == self.record.content:
            return {}
        return {"content": content, "operation_id": self.record.new_operation_id()}

    def change(self, **fields: Any) -> None:
        """Saved first, so that the draft never acts on what a restored one would not know."""
        record = self.record.model_copy(update=fields)
        saved = record.to_json()
        if callable(self.save):
            self.save(saved)
        elif self.save is not None:
            write_private(Path(self.save), saved)
        self.record = record
