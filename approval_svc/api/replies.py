"""What a reply says of a media, with its links."""

from dataclasses import dataclass
from typing import Any

from approval_svc.api import messages
from approval_svc.bucket.links import Links
from approval_svc.db.media_rows import MediaRow, Outcome
from shared.db.paging import Page
from shared.rpc.identity import Caller
from waybill.v1 import media_approval_pb2 as pb


@dataclass(frozen=True)
class Replies:
    links: Links

    def media(self, row: MediaRow, caller: Caller, show_deleted: bool = False) -> pb.Media:
        return messages.media(row, caller, self.links, show_deleted)

    def outcome(self, outcome: Outcome, caller: Caller) -> dict[str, Any]:
        return {"media": self.media(outcome.row, caller), "replayed": outcome.replayed}

    def page(
        self, page: Page[MediaRow], caller: Caller, show_deleted: bool = False
    ) -> dict[str, Any]:
        media = [self.media(row, caller, show_deleted) for row in page.items]
        return {"media": media, "next_page_token": page.next_token}
