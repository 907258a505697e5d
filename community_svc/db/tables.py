"""The `community` schema. The migrations build it, and a test holds the two together."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from community_svc.domain.states import (
    AttemptCause,
    AttemptOutcome,
    BlockReason,
    ContentState,
    DeliveryReason,
    DeliveryState,
    MediaState,
    PostEventType,
    ReportState,
    RetractionState,
    UpdateState,
)
from shared import idempotency
from shared.db import events
from shared.db.columns import NAMING, Timestamp, required, time_now
from shared.enums import enum_column
from shared.erasure import records as erasure_records

SCHEMA = "community"
# Spelled out, so that the planner can match it to its index.
AWAITING_REVIEW = sa.text("(awaits_review OR pending_text IS NOT NULL)")
# Likewise. A submit's actor is found as the post's author, which spares each submit an index entry.
DONE_TO_A_POST = sa.text("(actor_id <> '' AND type <> 'SUBMITTED')")

metadata = sa.MetaData(naming_convention=NAMING)
idempotency.operations.to_metadata(metadata)
events.feed_epochs.to_metadata(metadata)
events.pruned_feeds.to_metadata(metadata)
erasure_records.add_tables(metadata)


def _where(name: str, condition: str, *columns: str, unique: bool = False) -> sa.Index:
    return sa.Index(name, *columns, unique=unique, postgresql_where=sa.text(condition))


def _post_id() -> sa.schema.SchemaItem:
    return sa.Column("post_id", sa.Uuid, sa.ForeignKey("posts.post_id"), nullable=False)


def _position() -> sa.schema.SchemaItem:
    """Of the announcement within its post."""
    return required("position", sa.SmallInteger, "0")


communities = sa.Table(
    "communities",
    metadata,
    required("tenant_id"),
    required("community_id"),
    required("channel"),
    required("destination"),
    required("require_approval", sa.Boolean),
    required("post_url_template"),
    required("version", sa.BigInteger, "1"),
    time_now("create_time"),
    time_now("update_time"),
    required("allow_text_only", sa.Boolean, "false"),
    # A list of [channel, destination].
    required("mirrors", JSONB, "[]"),
    required("update_messages", sa.Boolean, "false"),
    required("review_posts", sa.Boolean, "false"),
    sa.PrimaryKeyConstraint("tenant_id", "community_id"),
)

# Communities and media states are never deleted, so no foreign key makes every submit lock them.
posts = sa.Table(
    "posts",
    metadata,
    sa.Column("post_id", sa.Uuid, primary_key=True),
    required("tenant_id"),
    required("community_id"),
    required("author_id"),
    required("operation_id"),
    required("create_time", Timestamp),
    required("update_time", Timestamp),
    required("text"),
    required("has_posting_rights", sa.Boolean),
    # These two are set while an edit waits for a moderator.
    sa.Column("pending_text", sa.Text),
    sa.Column("pending_has_posting_rights", sa.Boolean),
    required("requires_approval", sa.Boolean),
    required("awaits_review", sa.Boolean, "false"),
    required("hidden", sa.Boolean),
    required("content_state", enum_column(ContentState)),
    sa.Column("block_reason", enum_column(BlockReason)),
    required("version", sa.BigInteger),
    required("revision", sa.Integer),
    required("sequence", sa.BigInteger),
    sa.Column("traceparent", sa.Text),
    sa.CheckConstraint(
        "(content_state = 'BLOCKED') = (block_reason IS NOT NULL)", "blocked_for_a_reason"
    ),
    sa.CheckConstraint(
        "content_state <> 'DELETED' OR (text = '' AND pending_text IS NULL)", "tombstone_is_empty"
    ),
    sa.UniqueConstraint("post_id", "content_state", name="posts_with_state"),
    sa.Index("posts_of_tenant", "tenant_id", "content_state", "post_id"),
    sa.Index("posts_of_community", "tenant_id", "community_id", "content_state", "post_id"),
    sa.Index("posts_of_author", "tenant_id", "author_id", "post_id"),
    _where("posts_to_review", AWAITING_REVIEW.text, "tenant_id", "post_id"),
)

attachments = sa.Table(
    "attachments",
    metadata,
    _post_id(),
    # Whether it belongs to the edit that waits for a moderator.
    required("pending", sa.Boolean),
    required("position", sa.SmallInteger),
    required("media_id", sa.Uuid),
    required("alt_text"),
    required("barred", sa.Boolean),
    sa.PrimaryKeyConstraint("post_id", "pending", "position"),
    sa.Index("attachments_of_media", "media_id", "post_id"),
)

# `domain.post.Announcement` explains the columns.
announcements = sa.Table(
    "announcements",
    metadata,
    required("post_id", sa.Uuid),
    required("position", sa.SmallInteger),
    required("tenant_id"),
    required("community_id"),
    required("channel"),
    required("destination"),
    required("content_state", enum_column(ContentState)),
    required("delivery_time", Timestamp),
    required("delivery_state", enum_column(DeliveryState)),
    sa.Column("delivery_reason", enum_column(DeliveryReason)),
    required("attempts", sa.Integer),
    required("failures", sa.Integer),
    sa.Column("attempt_time", Timestamp),
    sa.Column("next_attempt_time", Timestamp),
    sa.Column("lease_expire_time", Timestamp),
    sa.Column("message_key", sa.Text),
    sa.Column("message_sender", sa.Text),
    sa.Column("message_body", sa.Text),
    sa.Column("message_id", sa.Text),
    sa.Column("doubt_since", Timestamp),
    sa.Column("risk_accepted_by", sa.Text),
    required("look_ups", sa.Integer),
    sa.Column("next_look_up_time", Timestamp),
    required("withdrawn", sa.Boolean),
    sa.Column("retraction_state", enum_column(RetractionState)),
    sa.Column("update_state", enum_column(UpdateState)),
    required("update_failures", sa.Integer, "0"),
    sa.Column("next_update_time", Timestamp),
    sa.Column("updating_since", Timestamp),
    sa.Column("update_doubt_until", Timestamp),
    sa.PrimaryKeyConstraint("post_id", "position"),
    # No commit can leave this state other than the post's, so the checks below hold for the post.
    sa.ForeignKeyConstraint(
        ["post_id", "content_state"],
        ["posts.post_id", "posts.content_state"],
        initially="DEFERRED",
        deferrable=True,
    ),
    sa.CheckConstraint("content_state <> 'DELETED' OR message_body IS NULL", "tombstone_is_empty"),
    sa.CheckConstraint(
        "next_attempt_time IS NULL OR (content_state = 'VISIBLE' AND NOT withdrawn)",
        "only_visible_is_sent",
    ),
    sa.CheckConstraint(
        "(delivery_state = 'SENDING') = (lease_expire_time IS NOT NULL)", "sending_has_a_lease"
    ),
    sa.CheckConstraint(
        "doubt_since IS NULL OR delivery_state IN ('QUEUED', 'SENDING', 'UNKNOWN', 'ABANDONED')",
        "failed_means_proof",
    ),
    sa.Index("announcements_of_channel", "tenant_id", "channel", "post_id"),
    _where(
        "announcements_unsent", "delivery_state <> 'SENT'", "delivery_state", "tenant_id", "post_id"
    ),
    _where(
        "announcements_due",
        "next_attempt_time IS NOT NULL",
        *("channel", "tenant_id", "community_id", "position", "destination", "next_attempt_time"),
    ),
    _where(
        "announcements_to_look_up", "next_look_up_time IS NOT NULL", "channel", "next_look_up_time"
    ),
    _where(
        "announcements_to_update", "next_update_time IS NOT NULL", "channel", "next_update_time"
    ),
    _where(
        "announcements_retracted",
        "retraction_state IS NOT NULL",
        *("retraction_state", "tenant_id", "post_id"),
    ),
)

# What an edit replaced. The current revision is in `posts`.
revisions = sa.Table(
    "revisions",
    metadata,
    _post_id(),
    required("revision", sa.Integer),
    required("text"),
    # A list of {media_id, alt_text}.
    required("attachments", JSONB, "[]"),
    required("has_posting_rights", sa.Boolean),
    time_now("replace_time"),
    sa.PrimaryKeyConstraint("post_id", "revision"),
)

reports = sa.Table(
    "reports",
    metadata,
    sa.Column("report_id", sa.Uuid, primary_key=True),
    _post_id(),
    required("tenant_id"),
    required("community_id"),
    required("reporter_id"),
    required("state", enum_column(ReportState)),
    required("reason"),
    required("text"),
    required("alt_texts", ARRAY(sa.Text), "{}"),
    required("revision", sa.Integer),
    time_now("create_time"),
    sa.Column("resolver_id", sa.Text),
    sa.Column("resolve_time", Timestamp),
    sa.Index("reports_of_tenant", "tenant_id", "state", "report_id"),
    sa.Index("reports_of_post", "post_id", "report_id"),
    sa.Index("reports_of_reporter", "tenant_id", "reporter_id"),
    _where("reports_of_resolver", "resolver_id IS NOT NULL", "tenant_id", "resolver_id"),
    _where("reports_one_open_each", "state = 'OPEN'", "post_id", "reporter_id", unique=True),
)

attempts = sa.Table(
    "attempts",
    metadata,
    _post_id(),
    _position(),
    required("attempt", sa.Integer),
    required("cause", enum_column(AttemptCause)),
    sa.Column("risk_accepted_by", sa.Text),
    required("channel"),
    required("destination"),
    sa.Column("dedupe_key", sa.Text),
    time_now("start_time"),
    # These four are written once, by the worker that made the attempt, however late.
    sa.Column("end_time", Timestamp),
    sa.Column("outcome", enum_column(AttemptOutcome)),
    sa.Column("detail", sa.Text),
    sa.Column("message_id", sa.Text),
    required("look_ups", sa.Integer, "0"),
    sa.Column("look_up_detail", sa.Text),
    sa.Column("found_time", Timestamp),
    sa.Column("found_by", sa.Text),
    sa.Column("found_message_id", sa.Text),
    sa.PrimaryKeyConstraint("post_id", "position", "attempt"),
    _where("attempts_of_risk_taker", "risk_accepted_by IS NOT NULL", "risk_accepted_by"),
    _where("attempts_of_finder", "found_by IS NOT NULL", "found_by"),
)

retractions = sa.Table(
    "retractions",
    metadata,
    _post_id(),
    _position(),
    # Empty when there is no receipt.
    required("message_id"),
    required("channel"),
    required("state", enum_column(RetractionState), "PENDING"),
    required("failures", sa.Integer, "0"),
    time_now("next_attempt_time"),
    sa.PrimaryKeyConstraint("post_id", "position", "message_id"),
    _where("retractions_due", "state = 'PENDING'", "channel", "next_attempt_time"),
)

destination_pauses = sa.Table(
    "destination_pauses",
    metadata,
    required("channel"),
    required("destination"),
    # If so, the destination is empty.
    required("all_rooms", sa.Boolean, "false"),
    # The kind of request that waits. Empty for every kind.
    required("route", default=""),
    required("until", Timestamp),
    sa.PrimaryKeyConstraint("channel", "destination", "all_rooms", "route"),
)

# `domain.breakers.Breaker` explains the columns. The whole channel's row has no tenant.
breakers = sa.Table(
    "breakers",
    metadata,
    required("channel"),
    required("tenant_id"),
    required("community_id"),
    required("destination"),
    required("since", Timestamp),
    required("faults", sa.BigInteger),
    required("last_fault"),
    sa.Column("next_probe_time", Timestamp),
    required("failed_probes", sa.Integer),
    sa.Column("probing_until", Timestamp),
    required("read_passed", sa.Boolean),
    sa.PrimaryKeyConstraint("channel", "tenant_id", "community_id", "destination"),
)

# An operator's, which last until they are ended.
channel_pauses = sa.Table(
    "channel_pauses",
    metadata,
    required("channel"),
    required("tenant_id"),
    sa.PrimaryKeyConstraint("channel", "tenant_id"),
)

channel_rates = sa.Table(
    "channel_rates",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    # When the sends made so far will have been paid for at the channel's rate.
    required("paid_until", Timestamp),
)

# Tencent drops a message whose 32-bit Random repeats a recent one.
sa.Sequence("message_serials", maxvalue=2**32 - 1, cycle=True, metadata=metadata)

# What the approval service's feed has said of each inspected or deleted media.
media_states = sa.Table(
    "media_states",
    metadata,
    sa.Column("media_id", sa.Uuid, primary_key=True),
    required("tenant_id"),
    required("version", sa.BigInteger),
    required("state", enum_column(MediaState)),
    # Goes with the media's deletion, unless a post has it.
    sa.Column("uploader_id", sa.Text),
    # These are missing for media that was deleted before we heard of it.
    sa.Column("kind", sa.Text),
    sa.Column("size_bytes", sa.BigInteger),
    sa.Column("width", sa.Integer),
    sa.Column("height", sa.Integer),
    sa.Column("duration", sa.Interval),
    required("copies_ordered", sa.Boolean, "false"),
    sa.Column("poster_key", sa.Text),
    sa.Column("playback_key", sa.Text),
    # A moderator hid or deleted a post of it, and has restored none since.
    required("barred", sa.Boolean, "false"),
    # Of the newest approval, rejection or reopening that we know of.
    sa.Column("decision_time", Timestamp),
    sa.Index("media_states_of_uploader", "tenant_id", "uploader_id"),
)

media_feed = sa.Table(
    "media_feed",
    metadata,
    sa.Column("only_row", sa.Boolean, primary_key=True, server_default="true"),
    required("cursor", default=""),
    # When a worker last found no more events to read.
    time_now("level_time"),
    sa.CheckConstraint("only_row", "has_one_row"),
)

# Every key in the bucket, recorded before its object is written.
copies = sa.Table(
    "copies",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    required("media_id", sa.Uuid),
    # A retired copy can no longer be adopted.
    required("retired", sa.Boolean, "false"),
    # Until then its writer may still be at work.
    required("write_deadline", Timestamp),
    # Unset while the copy is adopted.
    sa.Column("sweep_time", Timestamp),
    # Unset once it is known to show nothing that its media's owner cut away.
    sa.Column("check_time", Timestamp, server_default=sa.func.now()),
    sa.Index("copies_of_media", "media_id"),
    _where(
        "copies_to_check", "check_time IS NOT NULL AND sweep_time IS NULL", "check_time", "media_id"
    ),
    _where("copies_to_sweep", "sweep_time IS NOT NULL", "sweep_time"),
)

post_events = events.event_table(
    "post_events",
    metadata,
    "post_id",
    required("type", enum_column(PostEventType)),
    required("community_id"),
    sa.Column("old_content_state", enum_column(ContentState)),
    required("new_content_state", enum_column(ContentState)),
    sa.Column("old_delivery_state", enum_column(DeliveryState)),
    required("new_delivery_state", enum_column(DeliveryState)),
    required("attempts", sa.Integer),
    _position(),
    _where("post_events_of_actor", DONE_TO_A_POST.text, "tenant_id", "actor_id"),
)
post_log = events.EventLog(post_events, "post_id")
