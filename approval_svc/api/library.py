"""The RPCs that find, show and download media."""

from dataclasses import dataclass

from approval_svc.api.descriptions import read_labels
from approval_svc.api.replies import Replies
from approval_svc.bucket.links import Links
from approval_svc.db.media_rows import MediaRecords, require_visible
from approval_svc.domain.states import MediaState, PlaybackState, Rendition
from approval_svc.library import lists
from approval_svc.library.renditions import Renditions
from approval_svc.library.search import Wanted, search
from approval_svc.settings import Settings
from approval_svc.workflow.cuts import read_series
from shared.enums import wire
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import media_approval_pb2 as pb
from waybill.v1 import media_review_pb2 as review_pb

_EDITORS = (Role.REVIEWER, Role.LIBRARIAN, Role.TAGGER)
_READERS = (*_EDITORS, Role.MEMBER, Role.VIEWER, Role.SERVICE)


@dataclass(frozen=True)
class LibraryRpcs:
    settings: Settings
    records: MediaRecords
    links: Links
    renditions: Renditions
    replies: Replies

    @allow(*_READERS)
    def GetMedia(self, request: pb.GetMediaRequest, caller: Caller) -> pb.GetMediaResponse:
        with Fields(request, self.settings) as fields:
            media_id = fields.uuid("media_id")
        if request.show_deleted:
            caller.require(Role.LIBRARIAN)
        row = self.records.read(caller.tenant_id, media_id)
        if not request.show_deleted:
            require_visible(caller, row)
        return pb.GetMediaResponse(media=self.replies.media(row, caller, request.show_deleted))

    @allow(*_READERS)
    def RetrieveMedia(
        self, request: pb.RetrieveMediaRequest, caller: Caller
    ) -> pb.RetrieveMediaResponse:
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.uuid("media_id"), fields.wait()
        row, state = self.renditions.retrieve(caller, media_id, wait)
        ready = state is PlaybackState.READY
        captions = self.renditions.captions(caller, row)
        return pb.RetrieveMediaResponse(
            media=self.replies.media(row, caller),
            playback=self.links.playback(caller, row).to_proto() if ready else None,
            playback_state=wire(state),
            captions=captions.to_proto() if captions else None,
        )

    @allow(*_EDITORS, Role.MEMBER, Role.VIEWER)
    def GetSeries(
        self, request: review_pb.GetSeriesRequest, caller: Caller
    ) -> review_pb.GetSeriesResponse:
        with Fields(request, self.settings) as fields:
            series_id = fields.uuid("series_id")
        cuts, current = read_series(self.records.db, caller, series_id)
        return review_pb.GetSeriesResponse(
            cuts=[self.replies.media(cut, caller) for cut in cuts],
            current=self.replies.media(current, caller) if current else None,
        )

    @allow(*_EDITORS, Role.MEMBER)
    def ListMedia(self, request: pb.ListMediaRequest, caller: Caller) -> pb.ListMediaResponse:
        if request.show_deleted:
            caller.require(Role.LIBRARIAN)
        with Fields(request, self.settings) as fields:
            wanted = lists.MediaFilter(
                states=fields.enums("states", MediaState),
                collection=fields.text("collection"),
                reference=fields.text("reference", self.settings.max_tag_length),
                uploader_id=fields.text("uploader_id"),
                reviewer_id=fields.text("reviewer_id"),
                oldest_first=request.oldest_first,
                show_deleted=request.show_deleted,
            )
            page = fields.page(caller)
        found = lists.list_media(self.records.db, caller, wanted, page)
        return pb.ListMediaResponse(**self.replies.page(found, caller, request.show_deleted))

    @allow(Role.VIEWER, Role.LIBRARIAN)
    def SearchMedia(self, request: pb.SearchMediaRequest, caller: Caller) -> pb.SearchMediaResponse:
        with Fields(request, self.settings) as fields:
            text = fields.text("query", self.settings.max_query_length)
            tags, collection = read_labels(fields, "tags", self.settings), fields.text("collection")
            page = fields.page(caller)
        wanted = Wanted(text, tags, collection, request.match_any)
        found, matches = search(self.records.db, caller.tenant_id, wanted, page)
        return pb.SearchMediaResponse(
            **self.replies.page(found, caller),
            matches=[
                pb.SearchMatch(
                    media_id=str(media_id), source=source.wire, snippet=at.text, offset=at.offset
                )
                for media_id, source, at in matches
            ],
        )

    @allow(Role.VIEWER, Role.LIBRARIAN)
    def DownloadMedia(
        self, request: pb.DownloadMediaRequest, caller: Caller
    ) -> pb.DownloadMediaResponse:
        with Fields(request, self.settings) as fields:
            media_id, wait = fields.uuid("media_id"), fields.wait()
            rendition = fields.enum("rendition", Rendition)
        row, link = self.renditions.download(caller, media_id, rendition, wait)
        return pb.DownloadMediaResponse(link=link.to_proto(), media=self.replies.media(row, caller))
