"""Whatever a request holds, a healthy service answers it or refuses it for a stated reason.

Each request starts as a valid one and has up to two fields spoilt, so most get past validation.
"""

import base64
import hmac
import json
import time
from collections import Counter
from contextlib import closing

import pytest
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given
from hypothesis import strategies as st

from community_svc import wiring
from shared.db.paging import PageRequest, scope_of
from shared.rpc.fields import Fields
from shared.rpc.identity import Caller, Role
from tests.support import make_media
from tests.support.approval import PHOTO, delete
from tests.support.calls import APPROVAL, COMMUNITY, REVIEW, Refusal, new_id
from tests.support.deployment import Deployment, review, send_file
from tests.support.loopback_http import Response, free_port
from tests.unit.models import odd_values
from tests.unit.models.odd_values import widest
from waybill.v1.media_approval_pb2 import ReconcileRequest

METHODS = [*APPROVAL.methods, *REVIEW.methods, *COMMUNITY.methods]
EVERY_ROLE = sorted(set(Role) - {Role.SERVICE})
# Nothing is down and nothing else is calling, so the last two would be faults as well.
FAULTS = {None, "INTERNAL", "UNAVAILABLE", "OVERLOADED"}
ONLY_IN_REPLIES = {("attachments", link) for link in ("poster", "thumbnail", "playback")}


@pytest.fixture(scope="module")
def running(approval_api, open_world):
    # Every send is spoilt, and the channel must not go DOWN for it.
    world, receiver = open_world({}, listen=f"127.0.0.1:{free_port()}", breaker_faults=10**6)
    settings = world.service.settings
    endpoints = (settings.listen, approval_api.address, None, approval_api.servers.jwt_secret)
    with wiring.serve(settings), closing(Deployment(*endpoints)) as deployment:
        yield deployment, world, receiver, approval_api.desk


class Scene:
    """A tenant and an actor whose ids are as long as they may be, with something of everything."""

    def __init__(self, deployment, world, receiver, desk):
        self.world, self.receiver = world, receiver
        self.desk = desk.neighbour()
        self.tenant = self.desk.tenant = deployment.tenant(widest(128, seed=new_id()))
        self.actor = self.tenant.actor(*EVERY_ROLE, name=widest(255))
        self.community = {"community_id": widest(255, seed=1), "channel": world.channel}
        self.actor.PutCommunity(community=self.community | self.newer_terms())
        self.approved = review(self.actor, self.inspected())
        self.uploading = send_file(self.actor, PHOTO)
        self.deleted = delete(self.actor, send_file(self.actor, PHOTO)).media
        self.post = self.unknown_post()
        media = (self.approved, self.uploading, self.deleted)
        self.ids = [*(m.media_id for m in media), self.post.post_id, self.community["community_id"]]
        self.ids += [each.announcement_id for each in self.post.announcements]

    def newer_terms(self):
        mirror = {"channel": self.world.channel, "destination": widest(255, seed=2)}
        return {"mirrors": [mirror], "allow_text_only": True, "update_messages": True}

    def inspected(self, content=PHOTO):
        media = send_file(self.actor, content, title="cairn", tags=["cairn"])
        self.actor.CompleteUpload(media_id=media.media_id)
        self.desk.run(self.desk.jobs.inspect, media)
        return self.current(media)

    def current(self, media):
        return self.actor.GetMedia(media_id=media.media_id).media

    def submission(self):
        return {
            "community_id": self.community["community_id"],
            "media_id": self.approved.media_id,
            "alt_text": "A cairn",
            "has_posting_rights": True,
        }

    def unknown_post(self):
        post = self.actor.SubmitPost(operation_id=new_id(), **self.submission()).post
        self.receiver.script(Response(502), times=200)
        self.world.send(200)
        return post

    def valid_request(self, method):
        def media(target):
            return {"media_id": target.media_id, "expected_version": target.version}

        def post(target):
            version = self.actor.GetPost(post_id=target.post_id).post.version
            return {"post_id": target.post_id, "expected_version": version}

        def in_review():
            claim = self.actor.StartReview(**media(self.inspected()))
            return media(claim.media) | {"decision": "REVIEW_DECISION_APPROVE"}

        def new_upload():
            return self.actor.CreateUpload(operation_id=new_id()).media

        def job():
            self.actor.RetrieveMedia(media_id=self.approved.media_id)
            return {"job_id": self.actor.at(method.containing_service).ListJobs().jobs[0].job_id}

        def comment():
            added = self.actor.AddComment(media_id=self.approved.media_id, text="Blur this")
            return {"comment_id": added.comment.comment_id}

        def hold():
            placed = self.actor.PlaceHold(media_id=self.approved.media_id, reason="Case 7")
            return {"hold_id": placed.hold.hold_id}

        def erasure():
            begun = self.actor.at(method.containing_service).EraseActor(actor_id=new_id())
            return {"erasure_id": begun.erasure.erasure_id}

        particular = {
            "EraseActor": lambda: {"actor_id": new_id()},
            "GetErasure": erasure,
            "ReleaseReview": lambda: media(self.actor.StartReview(**media(self.inspected())).media),
            "ReopenReview": lambda: media(review(self.actor, self.inspected())),
            "BatchReviewMedia": lambda: {
                "items": [media(self.inspected())],
                "decision": "REVIEW_DECISION_APPROVE",
            },
            "PutCollection": lambda: {"collection": {"collection_id": new_id()}},
            "GetCollection": lambda: {"collection_id": "support"},
            "AddComment": lambda: {"text": "Blur this"},
            **dict.fromkeys(["ResolveComment", "DeleteComment"], comment),
            "UpdateTranscript": lambda: {
                "media_id": self.inspected(make_media.clip()).media_id,
                "cues": [{"end_offset": {"seconds": 1}, "text": "Hello"}],
            },
            "GetSeries": lambda: {"series_id": self.approved.series_id},
            "PlaceHold": lambda: {"reason": "Case 7"},
            **dict.fromkeys(["ReleaseHold", "ListHeldMedia"], hold),
            "DownloadHeldMedia": lambda: hold() and {},
            "CreateUpload": lambda: {"size_bytes": 1},
            "CompleteUpload": lambda: {"media_id": self.uploading.media_id},
            "SearchMedia": lambda: {"query": "cairn"},
            "StartReview": lambda: media(self.inspected()),
            "ReviewMedia": in_review,
            "UpdateMedia": lambda: media(self.current(self.approved)) | {"title": "cairn"},
            "DownloadMedia": lambda: {"rendition": "RENDITION_ORIGINAL"},
            "DeleteMedia": lambda: media(new_upload()),
            "ListMediaEvents": lambda: {"media_id": ""},
            "ListPostEvents": lambda: {"post_id": ""},
            "RetryJob": job,
            "RetryInspection": lambda: {"media_id": self.inspected(b"No photo").media_id},
            "PutCommunity": lambda: {
                "community": self.community | self.newer_terms() | {"community_id": new_id()}
            },
            "EditPost": lambda: post(self.post) | {"text": "On the summit"},
            "DeletePost": lambda: post(self.unknown_post()),
            "ModeratePost": lambda: {"action": "MODERATION_ACTION_HIDE"},
            "RetryAnnouncement": lambda: {"accept_duplicate_risk": True, "expected_attempts": 1},
            "ResolveAnnouncement": lambda: {
                "post_id": self.unknown_post().post_id,
                "expected_attempts": 1,
                "resolution": "RESOLUTION_FOUND",
            },
            "BatchRetryAnnouncements": lambda: {"end_time": {"seconds": int(time.time())}},
            "BatchResolveAnnouncements": lambda: {
                "end_time": {"seconds": 1},
                "resolution": "RESOLUTION_FOUND",
            },
            **dict.fromkeys(
                ["PauseChannel", "ResumeChannel", "CheckChannel"],
                lambda: {"channel": self.community["channel"]},
            ),
        }
        usual = self.submission() | {"post_id": self.post.post_id, "operation_id": new_id()}
        names = method.input_type.fields_by_name
        return {n: v for n, v in usual.items() if n in names} | particular.get(method.name, dict)()

    def scope_of(self, request, token_field):
        if not hasattr(request, "page_size"):
            return scope_of(request.DESCRIPTOR.name)
        caller = Caller(self.tenant.id, self.actor.id, frozenset())
        return Fields(request, self.desk.settings).page(caller, token_field).scope


def holder_of(values, descriptor, path, copies):
    """The message at `path`. In a list, it stands `copies` times."""
    for name in path:
        field = descriptor.fields_by_name[name]
        if field.is_repeated and name == "attachments":
            # A request has its files in one form or the other.
            first = {old: values.pop(old) for old in ("media_id", "alt_text") if old in values}
            values.setdefault(name, [first])
        values[name] = values.get(name) or ([{}] if field.is_repeated else {})
        held = values[name][-1] if field.is_repeated else values[name]
        if field.is_repeated:
            values[name] = [held] * copies
        values, descriptor = held, field.message_type
    return values


def outcome_of(call, request):
    try:
        call(request)
    except Refusal as error:
        refusal = error
    else:
        return "OK"
    assert refusal.reason not in FAULTS
    assert refusal.domain == "waybill"
    assert bool(refusal.violations) == (refusal.reason == "INVALID_ARGUMENT")
    return refusal.reason


@pytest.mark.parametrize("method", METHODS, ids=lambda m: m.full_name.removeprefix("waybill.v1."))
def test_no_request_is_an_internal_error_or_refused_without_a_reason(running, effort, method):
    scene, outcomes = Scene(*running), Counter()
    actor = scene.desk.service if method.name == "ListHeldBackMediaEvents" else scene.actor
    call = getattr(actor.at(method.containing_service), method.name)
    leaves = odd_values.leaves(method.input_type)
    fields = {path: field for path, field in leaves if path[:2] not in ONLY_IN_REPLIES}
    token_field = next((name for name in ("page_token", "after") if (name,) in fields), None)
    paths = st.lists(st.sampled_from(list(fields)), max_size=2) if fields else st.just([])

    @effort(10 * len(fields) + 30 * bool(token_field) or 1)
    @given(paths, st.data())
    def try_requests(spoilt, data):
        values = scene.valid_request(method)
        for *parents, name in spoilt:
            odd = odd_values.odd_values(fields[*parents, name], scene.ids)
            copies = data.draw(st.sampled_from([1, 1, 1, 0, 2, 11]), "copies") if parents else 1
            holder_of(values, method.input_type, parents, copies)[name] = data.draw(odd, name)
        request = GetMessageClass(method.input_type)(**values)
        if token_field and data.draw(st.booleans()):
            forged = odd_values.forged_tokens(method.name, scene.scope_of(request, token_field))
            setattr(request, token_field, data.draw(forged))
        outcomes[outcome_of(call, request)] += 1

    try_requests()
    print(method.name, dict(outcomes))
    assert outcomes["OK"], outcomes
    assert outcomes["INVALID_ARGUMENT"] <= 0.9 * outcomes.total(), outcomes


def test_a_page_token_that_names_no_possible_object_is_invalid(running):
    scene, request = Scene(*running), ReconcileRequest()
    page = PageRequest(1, "", scene.scope_of(request, "page_token"))
    request.page_token = page.token_for(["originals", "../.."])
    assert outcome_of(scene.actor.Reconcile, request) == "INVALID_ARGUMENT"


def sign(secret, header, claims):
    """By hand, since a JWT library would refuse to write most of these."""

    def encode(raw):
        return base64.urlsafe_b64encode(raw).rstrip(b"=")

    signed = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
    return b".".join([signed, encode(hmac.digest(secret.encode(), signed, "sha256"))]).decode()


def test_no_token_is_an_internal_error(running, effort):
    deployment, outcomes = running[0], Counter()
    usual = {"sub": "member-1", "tenant": "acme", "roles": EVERY_ROLE, "aud": "waybill"}

    @effort(400)
    @given(st.just({}) | odd_values.headers, odd_values.claims)
    def try_tokens(header, claims):
        claims = usual | {"exp": time.time() + 3600} | claims
        token = sign(deployment.jwt_secret, {"alg": "HS256"} | header, claims)
        actor = deployment.tenant().bearing(token)
        upload = {"operation_id": new_id(), "size_bytes": 1}
        outcomes[outcome_of(lambda _: actor.CreateUpload(**upload), None)] += 1

    try_tokens()
    assert {"OK", "UNAUTHENTICATED"} <= set(outcomes)
