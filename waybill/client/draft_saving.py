"""A draft's record, which changes only by being saved."""

from dataclasses import dataclass
from typing import Any

from waybill.client.draft_record import Content, Record
from waybill.client.private_files import Save, store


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
        store(self.save, record.to_json())
        self.record = record
