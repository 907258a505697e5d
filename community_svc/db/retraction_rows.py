"""The retractions of a withdrawn announcement: one for each message that is known or suspected."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from community_svc.db.tables import retractions
from community_svc.domain.delivery import Policy
from community_svc.domain.post import Announcement, Post
from community_svc.domain.states import DeliveryState, RetractionState
from shared.db.rows import as_json

# The rows that it adds are not in the table that it reads, so it returns both.
_ORDER = sa.text("""
    WITH withdrawn AS (
        SELECT * FROM json_to_recordset(:withdrawn)
            AS (post_id uuid, position int, channel text, shown text, on_doubt text)
    ), added AS (
        INSERT INTO retractions (post_id, position, channel, message_id)
        SELECT post_id, position, channel, receipt
        FROM withdrawn, LATERAL (
            SELECT unnest(ARRAY[message_id, found_message_id]) FROM attempts
            WHERE (post_id, position) = (withdrawn.post_id, withdrawn.position)
            UNION VALUES (shown), (on_doubt)
        ) AS known (receipt)
        WHERE receipt IS NOT NULL
        ON CONFLICT DO NOTHING
        RETURNING post_id, position, state
    )
    TABLE added
    UNION SELECT post_id, position, state FROM retractions
    WHERE post_id = ANY (ARRAY(SELECT post_id FROM withdrawn))
""").columns(*retractions.c["post_id", "position", "state"])
_WORST_FIRST = (RetractionState.FAILED, RetractionState.PENDING, RetractionState.RETRACTED)


def of(announcement: Announcement) -> sa.ColumnElement[bool]:
    return sa.and_(
        retractions.c.post_id == announcement.post_id,
        retractions.c.position == announcement.position,
    )


def order(
    conn: sa.Connection, posts: Collection[Post], policies: Mapping[str, Policy]
) -> list[Post]:
    """Add those that are missing. Each withdrawn announcement gets the worst state of its own.

    One statement for all: a media's takedown withdraws many, and the media feed waits for it.
    """
    withdrawn = [each for post in posts for each in post.announcements if each.withdrawn]
    if not withdrawn:
        return list(posts)
    records = [_record(each, policies[each.channel]) for each in withdrawn]
    found = set(map(tuple, conn.execute(_ORDER, {"withdrawn": as_json(records)})))
    ordered = {post.post_id: post for post in posts}
    for each in withdrawn:
        states = (state for state in _WORST_FIRST if (each.post_id, each.position, state) in found)
        new = each._replace(retraction_state=next(states, None))
        ordered[each.post_id] = ordered[each.post_id].with_announcement(new)
    return list(ordered.values())


def repeat(conn: sa.Connection, announcement: Announcement, *states: RetractionState) -> int:
    """Queue those in these states from the start, and return how many there were."""
    return conn.execute(
        sa.update(retractions)
        .where(of(announcement), retractions.c.state.in_(states))
        .values(state=RetractionState.PENDING, failures=0, next_attempt_time=sa.func.now())
    ).rowcount


def _record(announcement: Announcement, policy: Policy) -> dict[str, object]:
    on_doubt = (
        announcement.doubt_since is not None
        and announcement.delivery_state is not DeliveryState.SENDING
        and policy.retracts_on_doubt
    )
    return {
        "post_id": announcement.post_id,
        "position": announcement.position,
        "channel": announcement.channel,
        # The attempt that has this receipt may have been pruned.
        "shown": announcement.message_id,
        "on_doubt": "" if on_doubt else None,
    }
