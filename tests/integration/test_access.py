"""Every RPC of every service, taken from the descriptors, so that a new one cannot be forgotten."""

import time
from datetime import UTC, datetime
from types import SimpleNamespace

import jwt
import pytest

from tests.support import make_media
from tests.support.calls import APPROVAL, COMMUNITY, REVIEW, Refusal, new_id, refused, token
from tests.support.deployment import WAIT, review, send_file, upload
from tests.support.waiting import eventually
from waybill.v1 import community_post_pb2 as posts_pb

ROLES = {
    "member",
    "viewer",
    "reviewer",
    "librarian",
    "tagger",
    "moderator",
    "operator",
    "custodian",
}
# Written from the contract's comments, not taken from the services' own tables.
MAY_CALL = {
    "member": """
        CreateUpload CompleteUpload GetMedia RetrieveMedia ListMedia DeleteMedia SubmitPost GetPost
        ListPosts EditPost ListPostRevisions DeletePost ReportPost RetryAnnouncement
        AddComment ListComments DeleteComment GetSeries""",
    "viewer": "GetMedia RetrieveMedia SearchMedia DownloadMedia GetSeries",
    "reviewer": """
        GetMedia RetrieveMedia ListMedia StartReview ClaimNextReview ReviewMedia UpdateMedia
        ListMediaEvents ReleaseReview BatchReviewMedia GetCollection ListCollections AddComment
        ListComments ResolveComment DeleteComment GetSeries""",
    "librarian": """
        GetMedia RetrieveMedia ListMedia SearchMedia UpdateMedia DownloadMedia DeleteMedia
        ListMediaEvents ReleaseReview ReopenReview PutCollection GetCollection ListCollections
        AddComment ListComments ResolveComment DeleteComment GetSeries""",
    "tagger": "GetMedia RetrieveMedia ListMedia UpdateMedia ListMediaEvents GetSeries",
    "custodian": """
        ListMediaEvents PlaceHold ReleaseHold ListHolds ListHeldMedia DownloadHeldMedia
        ListPostEvents EraseActor GetErasure ListErasures""",
    "moderator": """
        GetPost ListPosts ListPostRevisions DeletePost ListReports ModeratePost RetryAnnouncement
        ResolveAnnouncement BatchRetryAnnouncements RetryRetraction ListAnnouncementAttempts
        ListPostEvents BatchResolveAnnouncements""",
    "operator": """
        PutCommunity GetCommunity ListCommunities GetPost ListPosts RetryAnnouncement
        ResolveAnnouncement BatchRetryAnnouncements RetryRetraction ListAnnouncementAttempts
        ListPostEvents ListMediaEvents GetQueueStats ListJobs RetryJob Reconcile
        RetryInspection BatchResolveAnnouncements ListChannels PauseChannel ResumeChannel
        CheckChannel""",
}
for role in ("member", "viewer", "tagger"):
    MAY_CALL[role] += " GetTranscript"
for role in ("reviewer", "librarian"):
    MAY_CALL[role] += " GetTranscript UpdateTranscript ListSimilarMedia"
for role in ROLES:
    MAY_CALL[role] += " GetCaller"
for role in ("member", "moderator", "operator"):
    MAY_CALL[role] += " ListCommunityTerms"

# No token of a backend gets in here, so there is no tenant to keep apart.
FOR_THE_SERVICE_ALONE = {"ListHeldBackMediaEvents"}
METHODS = [*COMMUNITY.methods, *APPROVAL.methods, *REVIEW.methods]


def for_each(methods):
    return pytest.mark.parametrize("method", methods, ids=lambda method: method.full_name[11:])


every_rpc = for_each(METHODS)


def call(actor, method, **fields):
    return getattr(actor.at(method.containing_service), method.name)(**fields)


def reply_unless_not_found(actor, method, request):
    """Any other refusal fails the test."""
    try:
        return call(actor, method, **request)
    except Refusal as refusal:
        if not refusal.reason.endswith("_NOT_FOUND"):
            raise
        return None


def valid_request(method, **ids):
    """Values that pass validation, for whichever of these fields the request has."""
    known = {
        "operation_id": new_id(),
        "community": {"community_id": ids["community_id"], "channel": "inbox"},
        "expected_version": 1,
        "expected_attempts": 1,
        "job_id": "1",
        "channel": "inbox",
        "text": "Taken over",
        "title": "Taken over",
        "size_bytes": 1,
        "decision": "REVIEW_DECISION_REJECT",
        "rendition": "RENDITION_PLAYBACK",
        "action": "MODERATION_ACTION_HIDE",
        "resolution": "RESOLUTION_ABANDON",
        "accept_duplicate_risk": True,
        "end_time": datetime.now(UTC),
        "repair": True,
        "reason": "Taken over",
        "collection_id": "club",
        "items": [{"media_id": ids.get("media_id"), "expected_version": 1}],
        "series_id": ids.get("media_id"),
        "comment_id": new_id(),
        "hold_id": new_id(),
        "erasure_id": new_id(),
        "actor_id": "leaver",
    } | ids
    if method.name == "PutCollection":
        return {"collection": {"collection_id": "club"}}
    return {name: known[name] for name in method.input_type.fields_by_name if name in known}


@every_rpc
def test_a_bad_token_is_refused(deployment, tenant, method):
    secret, who = deployment.jwt_secret, (tenant.id, "member-1", ROLES)
    claims = jwt.decode(token(secret, *who), options={"verify_signature": False})
    bad_tokens = [
        None,
        "not-a-token",
        token("another key, also of 32 or more bytes", *who),
        token(secret, *who, exp=int(time.time()) - 60),
        token(secret, *who, aud="another-service"),
        jwt.encode(claims, None, "none"),
        *(jwt.encode({k: v for k, v in claims.items() if k != gone}, secret) for gone in claims),
    ]
    for bad in bad_tokens:
        with refused("UNAUTHENTICATED"):
            call(tenant.bearing(bad), method)


@every_rpc
def test_exactly_the_documented_roles_get_in(tenant, method):
    allowed = {role for role, rpcs in MAY_CALL.items() if method.name in rpcs.split()}
    assert bool(allowed) != (method.name in FOR_THE_SERVICE_ALONE)
    request = valid_request(method, post_id=new_id(), media_id=new_id(), community_id="none")
    # A backend's key cannot grant the service role, whatever its token says.
    with refused("PERMISSION_DENIED") as error:
        call(tenant.actor(*ROLES - allowed, "service", "root"), method, **request)
    assert set(error.value.metadata["required_roles"].split(",")) - {"service"} == allowed
    for role in allowed:
        reply_unless_not_found(tenant.actor(role), method, request)


@pytest.fixture(scope="module")
def victim(deployment, inbox):
    """A tenant with something to lose to every RPC, whose background work has settled."""
    owner = deployment.tenant().actor(*ROLES, name="everyone-1")
    secret, destination = f"secret{new_id()[:8]}", new_id()
    owner.PutCommunity(
        community={"community_id": "club", "channel": "inbox", "destination": destination}
    )
    photo = make_media.photo()
    approved = review(owner, upload(owner, photo, f"{secret}.jpg", title=secret))
    media = [approved, upload(owner, photo, title=secret), send_file(owner, photo, title=secret)]
    owner.PutCollection(collection={"collection_id": "club", "required_approvals": 7})
    owner.PutCollection(collection={"collection_id": secret})
    media.append(review(owner, upload(owner, make_media.clip())))
    cue = {"end_offset": {"seconds": 1}, "text": secret}
    owner.UpdateTranscript(media_id=media[-1].media_id, cues=[cue])
    comment = owner.AddComment(media_id=approved.media_id, text=secret).comment
    hold = owner.PlaceHold(media_id=approved.media_id, reason=secret).hold
    erasers = [owner.at(service) for service in (COMMUNITY, APPROVAL)]
    erasures = [each.EraseActor(actor_id=secret, wait=WAIT).erasure for each in erasers]
    inbox.set_fault(destination, "hang_up")
    post = owner.SubmitPost(
        operation_id="first",
        community_id="club",
        media_id=approved.media_id,
        text=secret,
        alt_text=secret,
        has_posting_rights=True,
        wait=WAIT,
    ).post
    assert post.announcement.state == posts_pb.DELIVERY_STATE_UNKNOWN
    owner.ReportPost(post_id=post.post_id, reason=secret)
    eventually(lambda: owner.GetPost(post_id=post.post_id).post.attachment.playback.url)

    def state():
        return [
            owner.ListCommunities(),
            [channel.paused for channel in owner.ListChannels().channels],
            owner.ListReports(),
            owner.ListCollections(),
            owner.ListHolds(),
            *(each.ListErasures() for each in erasers),
            owner.ListComments(media_id=approved.media_id),
            owner.ListPostEvents(post_id=post.post_id),
            *(owner.ListMediaEvents(media_id=each.media_id) for each in media),
            owner.GetPost(post_id=post.post_id).post.announcement,
        ]

    marks = [secret, destination, post.post_id, *(each.media_id for each in media)]
    marks += [comment.comment_id, hold.hold_id, "required_approvals: 7"]
    ids = {"post_id": post.post_id, "comment_id": comment.comment_id, "hold_id": hold.hold_id}
    marks += [each.erasure_id for each in erasures]
    return SimpleNamespace(
        ids=ids, media=media, marks=marks, state=state, secret=secret, erasures=erasures
    )


@for_each([method for method in METHODS if method.name not in FOR_THE_SERVICE_ALONE])
def test_another_tenant_sees_and_changes_nothing(victim, tenant, method):
    # The same actor id and every role: only the tenant differs.
    stranger = tenant.actor(*ROLES, name="everyone-1")
    if method.name != "GetCommunity":
        # With a community of the same name, a filter on it is no error and so finds what it can.
        stranger.PutCommunity(community={"community_id": "club", "channel": "inbox"})
    before = victim.state()
    targets = [{"media_id": media.media_id} | victim.ids for media in victim.media]
    if method.name == "GetErasure":
        targets = [{"erasure_id": each.erasure_id} for each in victim.erasures]
    lists_of_one = (
        "ListPostRevisions",
        "ListAnnouncementAttempts",
        "ListComments",
        "ListSimilarMedia",
    )
    if method.name.startswith(("List", "Search")) and method.name not in lists_of_one:
        targets += [{}, {"query": victim.secret}, {"query": victim.secret, "match_any": True}]
    for target in targets:
        request = valid_request(method, community_id="club", **target)
        if method.name == "PutCommunity":
            request["expected_version"] = stranger.GetCommunity(
                community_id="club"
            ).community.version
        if method.name == "SubmitPost":
            request["operation_id"] = "first"
        reply = reply_unless_not_found(stranger, method, request)
        if method.name == "BatchReviewMedia":
            [result] = reply.results
            assert result.media_id == target["media_id"]
            reply = result.error
            assert reply.reason == "MEDIA_NOT_FOUND"
        assert not [mark for mark in victim.marks if mark in str(reply)]
        assert not getattr(reply, "deliveries", None)
        assert not getattr(reply, "awaiting_review", None)
    assert victim.state() == before
