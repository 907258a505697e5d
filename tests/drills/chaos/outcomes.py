"""Counts what really happened, since a drill in which nothing goes wrong proves nothing."""

from collections import Counter

from tests.drills.chaos.checker.messages import messages_shown
from tests.drills.chaos.communities import CHATS

_POST_EVENTS = "SELECT count(*) FROM community.post_events WHERE "
_MEDIA_EVENTS = "SELECT count(*) FROM approval.media_events WHERE "
_ATTEMPTS = "SELECT count(*) FROM community.attempts WHERE "
_STANDING = (
    "SELECT count(*) FROM community.announcements"
    " WHERE delivery_state = 'SENT' AND NOT withdrawn AND community_id LIKE "
)
_BECAME = _POST_EVENTS + "old_delivery_state <> new_delivery_state AND new_delivery_state = "

# A run goes on until each of these has happened.
_REQUIRED = {
    "became UNKNOWN": _BECAME + "'UNKNOWN'",
    "became FAILED": _BECAME + "'FAILED'",
    "leases lapsed": _POST_EVENTS + "type = 'LEASE_EXPIRED'",
    "resends inside a dedupe window": _ATTEMPTS + "cause = 'DEDUPE_WINDOW'",
    "resends on an accepted risk": _ATTEMPTS + "cause = 'RISK_ACCEPTED'",
    "retractions": _POST_EVENTS + "type = 'RETRACTED'",
    "posts released by an approval": _POST_EVENTS
    + "type = 'MEDIA_CHANGED' AND new_content_state = 'VISIBLE'",
    "mirrors that became UNKNOWN": _BECAME + "'UNKNOWN' AND position > 0",
    "messages updated": _POST_EVENTS + "type = 'MESSAGE_UPDATED'",
    "edits held for review": _POST_EVENTS + "type = 'EDIT_HELD'",
    "words approved": _POST_EVENTS + "type = 'APPROVED'",
    "purges": _MEDIA_EVENTS + "type = 'PURGED'",
    "reopenings": _MEDIA_EVENTS + "subtype = 'REOPENED'",
    "sign-offs": _MEDIA_EVENTS + "subtype = 'SIGNED_OFF'",
    "later cuts that are left": "SELECT count(*) FROM approval.media"
    + " WHERE cut > 1 AND state <> 'DELETED'",
    "deleted files that a hold on them keeps": "SELECT count(*) FROM approval.holds"
    + " JOIN approval.media USING (media_id)"
    + " WHERE release_time IS NULL AND state = 'DELETED' AND complete_time IS NOT NULL",
    "messages that stand, behind a gate": _STANDING + "'gated-%'",
    "messages that stand, with reviewed words": _STANDING + "'reviewed'",
    "messages that stand, in a chat system": _STANDING + "'everywhere'",
    **{
        f"receipts from {channel}": _ATTEMPTS
        + f"channel = '{channel}' AND coalesce(message_id, found_message_id) IS NOT NULL"
        for channel in CHATS
    },
}
_OTHERS = {
    "messages found by a look-up": _POST_EVENTS + "type = 'MESSAGE_FOUND' AND actor_id = ''",
    "posts sent back behind their gate": _POST_EVENTS
    + "type = 'MEDIA_CHANGED' AND old_content_state = 'VISIBLE'"
    + " AND new_content_state = 'PENDING_APPROVAL'",
    "posts erased": "SELECT count(*) FROM community.posts WHERE author_id LIKE 'erased-%'",
    "became CANCELLED": _BECAME + "'CANCELLED'",
    "receipts that came after their lease": _POST_EVENTS
    + "type = 'ATTEMPT_ENDED' AND old_delivery_state NOT IN ('SENDING', 'SENT')"
    + " AND new_delivery_state = 'SENT'",
    "posts blocked by their media": _POST_EVENTS
    + "type = 'MEDIA_CHANGED' AND new_content_state = 'BLOCKED'",
    "updates given up": _POST_EVENTS + "type = 'UPDATE_FAILED'",
    "edits declined": _POST_EVENTS + "type = 'EDIT_DECLINED'",
    "bars lifted": _POST_EVENTS + "type = 'RESTORED' AND actor_id = ''",
    "review claims taken over": _MEDIA_EVENTS
    + "type = 'REVIEW_STARTED' AND old_state = 'IN_REVIEW'",
}


def count_in_database(rig, queries=_REQUIRED | _OTHERS):
    with rig.database() as conn:
        return {name: conn.execute(query).fetchone()[0] for name, query in queries.items()}


def not_yet_seen(rig):
    return [name for name, count in count_in_database(rig, _REQUIRED).items() if not count]


def count_in_evidence(evidence):
    """Tables of counts, by their headings."""
    operations, arrivals = evidence.acknowledged, evidence.announcements.values()
    posts = evidence.posts.values()
    return {
        "Operations acknowledged": Counter(call.rpc for call in operations),
        "Refusals": Counter(reason for call in evidence.calls for reason in call.refusals),
        "Sendings with no answer": evidence.unanswered,
        "Replays": {
            "answered as a replay": sum(r.replayed for call in operations for r in call.replies),
            "took effect, but only a replay said so": sum(
                all(reply.replayed for reply in call.replies) for call in operations
            ),
        },
        "In the rooms": {
            "announcements": len(arrivals),
            "announcements with no file": sum(a[0].alt_texts == [] for a in arrivals),
            "announcements with several files": sum(
                len(a[0].alt_texts or ()) > 1 for a in arrivals
            ),
            "updates": sum(map(len, evidence.updates.values())),
            "resends de-duplicated": sum(len(a) - len(messages_shown(a)) for a in arrivals),
            "duplicates shown": sum(len(messages_shown(a)) - 1 for a in arrivals),
            "announcements retracted": len(evidence.retractions),
        },
        "Posts at the end": Counter(post.content_state for post in posts),
        "Announcements at the end": Counter(row.delivery_state for row in evidence.rooms.values()),
        "Media at the end": Counter(media.state for media in evidence.media.values()),
        "Left to MinIO's sweep": {"media with a stranded part": len(evidence.with_stranded_parts)},
        "Compared": {
            "events": sum(map(len, evidence.feeds.values())),
            "objects": len(evidence.objects),
            "downloads": len(evidence.downloads),
        },
    }
