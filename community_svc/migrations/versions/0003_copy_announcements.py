"""Copies each post's file and announcement into the new tables. It can be killed and run again."""

from shared.migrations import backfill, build_index, step_by_step

revision = "0003"
down_revision = "0002"

# Connections that release 0.1 already has. It cannot open new ones.
_DISCONNECT = """
    SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
    WHERE (datname, usename) = (current_database(), current_user) AND EXISTS (TABLE feed_epochs)
      AND backend_type = 'client backend' AND application_name <> 'waybill-migrate'
"""
_COLUMNS = """
    tenant_id, community_id, channel, destination, content_state, delivery_time, delivery_state,
    delivery_reason, attempts, failures, attempt_time, next_attempt_time, lease_expire_time,
    message_key, message_sender, message_body, message_id, doubt_since, risk_accepted_by, look_ups,
    next_look_up_time, withdrawn, retraction_state
"""
_COPY_NEXT_POSTS = f"""
    WITH batch AS (
        SELECT * FROM posts
        WHERE post_id > coalesce(
            (SELECT post_id FROM announcements ORDER BY post_id DESC LIMIT 1),
            '00000000-0000-0000-0000-000000000000')
        ORDER BY post_id LIMIT 5000
    ), files AS (
        INSERT INTO attachments (post_id, pending, position, media_id, alt_text, barred)
        SELECT post_id, false, 0, media_id, alt_text, false FROM batch WHERE media_id IS NOT NULL
    )
    INSERT INTO announcements (post_id, position, {_COLUMNS})
    SELECT post_id, 0, {_COLUMNS} FROM batch
"""


def upgrade() -> None:
    with step_by_step() as conn:
        conn.exec_driver_sql(_DISCONNECT)
        while conn.exec_driver_sql(_COPY_NEXT_POSTS).rowcount:
            pass
    file = "jsonb_build_array(jsonb_build_object('media_id', media_id, 'alt_text', alt_text))"
    backfill("revisions", {"attachments": file}, where="attachments = '[]'")
    backfill(
        "reports", {"alt_texts": "ARRAY[alt_text]"}, where="alt_texts = '{}' AND alt_text <> ''"
    )
    hidden = "EXISTS (SELECT FROM posts WHERE hidden AND posts.media_id = media_states.media_id)"
    backfill("media_states", {"barred": "true"}, where=f"NOT barred AND {hidden}")
    build_index("announcements_of_channel", "announcements", "(tenant_id, channel, post_id)")
    build_index("attachments_of_media", "attachments", "(media_id, post_id)")
    build_index("posts_with_state", "posts", "(post_id, content_state)", unique=True)
    to_review = "(tenant_id, post_id) WHERE awaits_review OR pending_text IS NOT NULL"
    build_index("posts_to_review", "posts", to_review)
    build_index("attempts_key", "attempts", "(post_id, position, attempt)", unique=True)
    build_index("retractions_key", "retractions", "(post_id, position, message_id)", unique=True)
