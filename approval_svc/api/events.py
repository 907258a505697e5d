"""The RPCs for audit trails and the change feed."""

from dataclasses import dataclass, replace

from approval_svc.api import messages
from approval_svc.db.media_rows import MediaRecords
from approval_svc.library import lists
from approval_svc.settings import Settings
from shared.db.paging import PageRequest, scope_of
from shared.rpc.fields import DEFAULT_PAGE_SIZE, Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb

_FEED_READERS = (Role.OPERATOR, Role.TAGGER, Role.CUSTODIAN, Role.SERVICE)


@dataclass(frozen=True)
class EventRpcs:
    settings: Settings
    records: MediaRecords

    @allow(*_FEED_READERS, Role.REVIEWER, Role.LIBRARIAN)
    def ListMediaEvents(
        self, request: pb.ListMediaEventsRequest, caller: Caller
    ) -> pb.ListMediaEventsResponse:
        if not request.media_id:
            caller.require(*_FEED_READERS)
            if caller.has(Role.SERVICE):
                # Neither this feed nor its cursor belongs to the token's tenant.
                caller = replace(caller, tenant_id="")
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.optional_uuid("media_id"), fields.wait()
            page = fields.page(caller, "after")
        if not caller.tenant_id and not request.page_size:
            # The community service takes a shorter page for the feed's end.
            page = replace(page, size=DEFAULT_PAGE_SIZE)
        tenant_id = caller.tenant_id or None
        found = lists.list_events(self.records, tenant_id, media_id, page, wait)
        ends_feed = not media_id and len(found.items) < page.size
        return pb.ListMediaEventsResponse(
            events=map(messages.event, found.items),
            cursor=found.next_token,
            held_back=ends_feed and lists.is_feed_held_back(self.records.db, tenant_id),
        )

    @allow(Role.SERVICE)
    def ListHeldBackMediaEvents(
        self, request: pb.ListHeldBackMediaEventsRequest, caller: Caller
    ) -> pb.ListHeldBackMediaEventsResponse:
        scope = scope_of(request.DESCRIPTOR.name)
        page = PageRequest(DEFAULT_PAGE_SIZE, request.after, scope, "after")
        found = lists.list_held_back_events(self.records.db, page)
        return pb.ListHeldBackMediaEventsResponse(
            events=map(messages.event, found.items), cursor=found.next_token
        )
