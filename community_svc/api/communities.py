"""The RPCs on communities."""

import re
from dataclasses import dataclass

from community_svc.api import messages
from community_svc.domain.terms import Address, Terms
from community_svc.posts.communities import Communities
from community_svc.settings import Settings
from shared.rpc.fields import Fields
from shared.rpc.guard import allow
from shared.rpc.identity import Caller, Role
from waybill.v1 import community_post_pb2 as pb

_URL_TEMPLATE = re.compile(r"(https?://([^\s{}]|\{post_id\}|\{community_id\})+)?")
_MAX_URL_TEMPLATE_LENGTH = 1000


@dataclass(frozen=True)
class CommunityRpcs:
    settings: Settings
    communities: Communities

    @allow(Role.OPERATOR)
    def PutCommunity(
        self, request: pb.PutCommunityRequest, caller: Caller
    ) -> pb.PutCommunityResponse:
        with Fields(request, self.settings) as fields:
            community_id = fields.text("community.community_id", required=True)
            terms = Terms(
                fields.text("community.channel", required=True),
                fields.text("community.destination"),
                request.community.require_approval,
                fields.text("community.post_url_template", _MAX_URL_TEMPLATE_LENGTH),
                allow_text_only=request.community.allow_text_only,
                mirrors=tuple(
                    Address(each.text("channel", required=True), each.text("destination"))
                    for each in fields.each("community.mirrors", self.settings.max_mirrors)
                ),
                update_messages=request.community.update_messages,
                review_posts=request.community.review_posts,
            )
            fields.check(
                len(set(terms.addresses)) == len(terms.addresses),
                "community.mirrors",
                "must differ from each other and from the community's own room",
            )
            fields.check(
                _URL_TEMPLATE.fullmatch(terms.post_url_template),
                "community.post_url_template",
                "must be an http(s) URL whose only placeholders are {post_id} and {community_id}",
            )
            version = fields.positive("expected_version", required=False)
            operation_id = fields.operation_id()
        row, replayed = self.communities.put(caller, operation_id, community_id, terms, version)
        community = messages.community(row)
        return pb.PutCommunityResponse(community=community, replayed=replayed)

    @allow(Role.OPERATOR)
    def GetCommunity(
        self, request: pb.GetCommunityRequest, caller: Caller
    ) -> pb.GetCommunityResponse:
        with Fields(request, self.settings) as fields:
            community_id = fields.text("community_id", required=True)
        row = self.communities.get(caller, community_id)
        return pb.GetCommunityResponse(community=messages.community(row))

    @allow(Role.OPERATOR)
    def ListCommunities(
        self, request: pb.ListCommunitiesRequest, caller: Caller
    ) -> pb.ListCommunitiesResponse:
        with Fields(request, self.settings) as fields:
            wanted = fields.page(caller)
        page = self.communities.list(caller, wanted)
        return pb.ListCommunitiesResponse(
            communities=[messages.community(row) for row in page.items],
            next_page_token=page.next_token,
        )

    @allow(Role.MEMBER, Role.MODERATOR, Role.OPERATOR)
    def ListCommunityTerms(
        self, request: pb.ListCommunityTermsRequest, caller: Caller
    ) -> pb.ListCommunityTermsResponse:
        with Fields(request, self.settings) as fields:
            wanted = fields.page(caller)
        page = self.communities.list(caller, wanted)
        return pb.ListCommunityTermsResponse(
            communities=[messages.community_for_members(row) for row in page.items],
            next_page_token=page.next_token,
        )
