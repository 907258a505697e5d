"""Replies as a program written against the release sees them, in a form that can be compared."""

import hashlib

import urllib3
from google.protobuf import descriptor_pb2, json_format, message_factory

from tests.support.calls import APPROVAL, COMMUNITY, Refusal
from tests.upgrade.people import Call
from tests.upgrade.release import ROOT

_RELEASED = message_factory.GetMessages(
    descriptor_pb2.FileDescriptorSet.FromString((ROOT / "contract.binpb").read_bytes()).file
)
# Clocks, and counters that reading moves.
_MOVING = {"oldest_age", "feed_lag", "media_feed_lag", "deletion_lag"}
_MOVING |= {"preview_hits", "preview_misses", "rejected_transitions"}
# Playbacks and search terms are made again when their recipe changes, and Reconcile may find that
# they are due. So they are tried and not compared.
_REBUILT = {"playback", "playback_state", "findings"}
_NOT_FOR_VIEWERS = {"reviewer_id", "review_note", "review_time"}


def every(enum_name):
    """The values that the release has for an enum."""
    pool = _RELEASED["waybill.v1.Post"].DESCRIPTOR.file.pool
    return [value.name for value in pool.FindEnumTypeByName(f"waybill.v1.{enum_name}").values[1:]]


def fetch(url):
    reply = urllib3.request("GET", url)
    assert reply.status == 200, reply.data
    return reply.data


def answer(people, call):
    """The reply's released fields, or the reason of the refusal."""
    try:
        reply = people.send(call)
    except Refusal as refusal:
        return {"refused": refusal.reason or refusal.code.name}
    released = _RELEASED[reply.DESCRIPTOR.full_name].FromString(reply.SerializeToString())
    ignored = _MOVING | _REBUILT
    if call.who == "viewer":
        ignored |= _NOT_FOR_VIEWERS
    if call.rpc == "GetQueueStats":
        ignored |= {"jobs"}  # There may be more kinds. ListJobs shows the jobs themselves.
    return _comparable(
        json_format.MessageToDict(released, preserving_proto_field_name=True), ignored
    )


def _comparable(value, ignored):
    if isinstance(value, list):
        return [_comparable(item, ignored) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("announcement", {}).get("state") == "DELIVERY_STATE_FAILED":
        del value["receipt"]["message"]  # The release calls even a refusal "late".
    for name in value.keys() & {"link", "next_page_token", "cursor"}:
        value[name] = "given"
    if "poster" in value:
        value["poster"] = hashlib.sha256(fetch(value["poster"]["url"])).hexdigest()
    return {name: _comparable(item, ignored) for name, item in value.items() if name not in ignored}


def all_posts(people):
    states = every("ContentState")
    return people.ask("moderator", "ListPosts", content_states=states, page_size=200).posts


def reads(people):
    """Calls that between them read all that the tenant has, with tokens from this release."""
    calls, lists = [], []

    def read(who, rpc, at=None, into=calls, **fields):
        into.append(Call(who, rpc, fields, at))

    for post in all_posts(people):
        for who in ("member", "neighbour", "moderator"):
            read(who, "GetPost", post_id=post.post_id)
        for rpc in ("ListPostRevisions", "ListAnnouncementAttempts", "ListPostEvents"):
            read("moderator", rpc, into=lists, post_id=post.post_id)
    events = people.ask("operator", "ListMediaEvents", page_size=200).events
    for media_id in sorted({event.media_id for event in events}):
        for who in ("member", "viewer", "librarian"):
            read(who, "GetMedia", media_id=media_id)
        read("operator", "ListMediaEvents", into=lists, media_id=media_id)
    for community in people.ask("operator", "ListCommunities").communities:
        read("operator", "GetCommunity", community_id=community.community_id)
        read("neighbour", "ListPosts", into=lists, community_id=community.community_id)
    for service, job in people.jobs():
        read("operator", "ListJobs", service, kind=job.kind, media_id=job.media_id)
    for service in (COMMUNITY, APPROVAL):
        read("operator", "GetQueueStats", service)

    anything = {"content_states": every("ContentState")}
    read("moderator", "ListPosts", into=lists, **anything)
    read("member", "ListPosts", into=lists, author_id="member", **anything)
    for state in every("DeliveryState"):
        read("moderator", "ListPosts", into=lists, delivery_states=[state], **anything)
    for state in every("RetractionState"):
        read("moderator", "ListPosts", into=lists, retraction_states=[state])
    read("moderator", "ListReports", into=lists, states=every("ReportState"))
    read("reviewer", "ListMedia", into=lists)
    read("member", "ListMedia", into=lists, states=["MEDIA_STATE_READY"])
    read("viewer", "SearchMedia", into=lists, tags=["garden"])
    for rpc in ("ListCommunities", "ListPostEvents", "ListMediaEvents"):
        read("operator", rpc, into=lists)
    return calls + [page for call in lists for page in _pages(people, call)]


def _pages(people, call):
    """The whole list, and its second page if it has one."""
    yield call._replace(fields=call.fields | {"page_size": 200})
    one = call.fields | {"page_size": 1}
    first = people.send(call._replace(fields=one))
    if call.rpc.endswith("Events"):
        yield call._replace(fields=call.fields | {"after": first.cursor, "page_size": 200})
    elif first.next_page_token:
        yield call._replace(fields=one | {"page_token": first.next_page_token})


def answers(people, calls):
    return [answer(people, call) for call in calls]


def assert_agree(calls, released, current):
    for call, old, new in zip(calls, released, current, strict=True):
        assert new == old, f"{call.rpc} {call.fields} as {call.who}"
