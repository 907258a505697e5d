"""The `approval` schema, less the job queue's tables. A test holds it to the migrations."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, TSVECTOR

from approval_svc.domain import search_terms
from approval_svc.domain.states import (
    FailureReason,
    MatchSource,
    MediaEventType,
    MediaKind,
    MediaState,
    Rendition,
)
from shared import idempotency
from shared.db import events
from shared.db.columns import NAMING, Timestamp, required, time_now
from shared.enums import enum_column
from shared.erasure import records as erasure_records

SCHEMA = "approval"

metadata = sa.MetaData(naming_convention=NAMING)
idempotency.operations.to_metadata(metadata)
events.feed_epochs.to_metadata(metadata)
events.pruned_feeds.to_metadata(metadata)
erasure_records.add_tables(metadata)


def _index(name: str, *columns: str | sa.TextClause, where: str, **options: Any) -> sa.Index:
    return sa.Index(f"media_{name}", *columns, postgresql_where=sa.text(where), **options)


_LIVE = "state <> 'DELETED'"
_REVIEWABLE = "state IN ('READY', 'IN_REVIEW')"
_UNPURGED = "state = 'DELETED' AND NOT purged"
# Spelled out, so that the planner can match them to their indexes.
IS_SIGNED = sa.text("sign_offs <> '[]'")
BY_A_PERSON = sa.text("actor_id <> ''")
# What an earlier release wrote, and workers have yet to bring up to date.
HAS_OLD_TERMS = f"state = 'APPROVED' AND NOT search_terms @@ '{search_terms.CURRENT}'::tsquery"
MAY_BE_TRIMMED = (
    "trimmed IS NULL AND state IN ('READY', 'IN_REVIEW', 'APPROVED', 'REJECTED')"
    " AND (kind = 'VIDEO' OR content_type = 'image/avif')"
)
AWAITS_UNDERSTANDING = (
    "NOT understanding_queued AND collection <> ''"
    " AND state IN ('READY', 'IN_REVIEW', 'APPROVED', 'REJECTED')"
)
HAS_CONTENT = "state = 'APPROVED' AND content_terms IS NOT NULL"

media = sa.Table(
    "media",
    metadata,
    required("tenant_id"),
    required("media_id", sa.Uuid),
    required("state", enum_column(MediaState)),
    required("version", sa.BigInteger, "1"),
    # Of its latest event.
    required("sequence", sa.BigInteger, "1"),
    time_now("create_time"),
    time_now("update_time"),
    # As given.
    required("uploader_id"),
    required("operation_id"),
    required("collection"),
    required("filename"),
    required("title"),
    required("tags", ARRAY(sa.Text)),
    required("references", ARRAY(sa.Text)),
    required("size_bytes", sa.BigInteger),
    required("sha256"),
    # The first cut's id, and null in that cut itself.
    sa.Column("series_id", sa.Uuid),
    required("cut", sa.Integer, "1"),
    # The title and tags that it took from earlier cuts, by their uploader: for an erasure.
    required("carried_words", JSONB, "{}"),
    # The upload. `upload_id` is the store's, and is kept until that is sealed or discarded.
    required("part_bytes", sa.BigInteger),
    sa.Column("upload_id", sa.Text),
    sa.Column("upload_expire_time", Timestamp),
    sa.Column("seal_start_time", Timestamp),
    sa.Column("complete_time", Timestamp),
    # The inspection.
    sa.Column("inspect_time", Timestamp),
    sa.Column("failure_reason", enum_column(FailureReason)),
    sa.Column("kind", enum_column(MediaKind)),
    sa.Column("content_type", sa.Text),
    sa.Column("width", sa.Integer),
    sa.Column("height", sa.Integer),
    sa.Column("duration", sa.Interval),
    required("suggested_tags", ARRAY(sa.Text), "{}"),
    # Null if an earlier release inspected it. Where that matters, a worker finds out at this time.
    sa.Column("trimmed", sa.Boolean),
    time_now("reinspect_time"),
    # The cached playback rendition.
    sa.Column("preview_recipe", sa.Integer),
    sa.Column("preview_extension", sa.Text),
    sa.Column("preview_expire_time", Timestamp),
    # The review.
    sa.Column("reviewer_id", sa.Text),
    sa.Column("claim_expire_time", Timestamp),
    sa.Column("review_time", Timestamp),
    required("review_note", default=""),
    # A list of reviewer_id, note and time.
    required("sign_offs", JSONB, "[]"),
    sa.Column("reopened_from", enum_column(MediaState)),
    sa.Column("reopener_id", sa.Text),
    required("reopen_reason", default=""),
    sa.Column("search_terms", TSVECTOR),
    # What is said and shown in it: the terms of its passages, in any state.
    required("understanding_queued", sa.Boolean, "false"),
    sa.Column("content_terms", TSVECTOR),
    # The deletion.
    sa.Column("deleter_id", sa.Text),
    sa.Column("delete_time", Timestamp),
    required("delete_reason", default=""),
    sa.Column("purge_time", Timestamp),
    # Under a hold this is the purge time that callers see, and `purge_time` never comes.
    sa.Column("postponed_purge_time", Timestamp),
    sa.Column("purge_start_time", Timestamp),
    required("purged", sa.Boolean, "false"),
    sa.PrimaryKeyConstraint("tenant_id", "media_id"),
    sa.CheckConstraint(
        "(state = 'UPLOADING') = (upload_expire_time IS NOT NULL)", "uploading_has_expiry"
    ),
    sa.CheckConstraint(
        "state IN ('UPLOADING', 'FAILED', 'DELETED')"
        " OR complete_time IS NOT NULL AND upload_id IS NULL",
        "uploaded_is_sealed",
    ),
    sa.CheckConstraint(
        "state NOT IN ('READY', 'IN_REVIEW', 'APPROVED', 'REJECTED')"
        " OR num_nulls(inspect_time, kind, content_type, width, height) = 0",
        "inspected_has_facts",
    ),
    sa.CheckConstraint(
        "state = 'DELETED' OR (state = 'FAILED') = (failure_reason IS NOT NULL)",
        "failed_has_reason",
    ),
    sa.CheckConstraint(
        "(state = 'IN_REVIEW') = (num_nulls(reviewer_id, claim_expire_time) = 0)",
        "in_review_has_claim",
    ),
    sa.CheckConstraint(
        "state NOT IN ('APPROVED', 'REJECTED') OR num_nulls(reviewer_id, review_time) = 0",
        "decided_has_reviewer",
    ),
    sa.CheckConstraint("state = 'APPROVED' OR search_terms IS NULL", "only_approved_is_found"),
    sa.CheckConstraint(
        "num_nulls(preview_recipe, preview_extension, preview_expire_time) IN (0, 3)",
        "preview_is_whole",
    ),
    sa.CheckConstraint(
        "(state = 'DELETED') = (num_nulls(deleter_id, delete_time, purge_time) = 0)",
        "deleted_has_clocks",
    ),
    sa.CheckConstraint(
        "NOT purged OR state = 'DELETED'"
        " AND filename || title || sha256 || review_note || delete_reason = ''"
        " AND tags || suggested_tags || \"references\" = '{}'",
        "purged_has_no_text",
    ),
    sa.Index("media_by_state", "tenant_id", "state", "media_id"),
    sa.Index("media_by_collection", "tenant_id", "collection", "state", "media_id"),
    sa.Index("media_by_uploader", "tenant_id", "uploader_id", "state", "media_id"),
    _index(
        "by_series", "tenant_id", "series_id", "cut", where="series_id IS NOT NULL", unique=True
    ),
    _index(
        "by_reviewer",
        "tenant_id",
        "reviewer_id",
        "state",
        "media_id",
        where="reviewer_id IS NOT NULL",
    ),
    _index(
        "by_reference",
        "tenant_id",
        "references",
        where=_LIVE,
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    ),
    _index(
        "by_search_term",
        "tenant_id",
        "search_terms",
        where="state = 'APPROVED'",
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    ),
    _index("by_reopener", "tenant_id", "reopener_id", where="reopener_id IS NOT NULL"),
    _index("by_deleter", "tenant_id", "deleter_id", where="deleter_id IS NOT NULL"),
    _index(
        "by_signer",
        "sign_offs",
        where=IS_SIGNED.text,
        postgresql_using="gin",
        postgresql_ops={"sign_offs": "jsonb_path_ops"},
    ),
    _index("to_review", "tenant_id", "media_id", where=_REVIEWABLE),
    _index("to_review_by_collection", "tenant_id", "collection", "media_id", where=_REVIEWABLE),
    _index("by_inspect_time", "tenant_id", "inspect_time", where="inspect_time IS NOT NULL"),
    _index("to_expire", "upload_expire_time", where="state = 'UPLOADING'"),
    _index("to_discard", "update_time", where="state <> 'UPLOADING' AND upload_id IS NOT NULL"),
    _index("to_purge", "purge_time", where=_UNPURGED),
    _index("to_purge_by_tenant", "tenant_id", "purge_time", where=_UNPURGED),
    _index("to_understand", "tenant_id", "collection", "media_id", where=AWAITS_UNDERSTANDING),
    _index("with_content", "tenant_id", "media_id", where=HAS_CONTENT),
    _index(
        "by_content_term",
        "tenant_id",
        sa.text("(search_terms || content_terms)"),
        where=HAS_CONTENT,
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    ),
    _index("to_reindex", "media_id", where=HAS_OLD_TERMS),
    _index("to_reinspect", "reinspect_time", where=MAY_BE_TRIMMED),
)

media_events = events.event_table(
    "media_events",
    metadata,
    "media_id",
    required("type", enum_column(MediaEventType)),
    # A type that release 0.1 would fail on. `type` is then UPDATED.
    sa.Column("subtype", enum_column(MediaEventType)),
    sa.Column("old_state", enum_column(MediaState)),
    required("new_state", enum_column(MediaState)),
    sa.Column("rendition", enum_column(Rendition)),
    sa.Column("reopened_from", enum_column(MediaState)),
    sa.Column("comment_id", sa.Uuid),
    sa.Index("media_events_feed_of_all_tenants", "epoch", "xid", "media_id", "sequence"),
    _index("events_by_actor", "tenant_id", "actor_id", where=BY_A_PERSON.text),
)

collections = sa.Table(
    "collections",
    metadata,
    required("tenant_id"),
    required("collection_id"),
    required("required_approvals", sa.Integer),
    required("forbid_self_review", sa.Boolean),
    required("prepare_playback", sa.Boolean),
    required("understand", sa.Boolean),
    required("version", sa.BigInteger, "1"),
    time_now("create_time"),
    time_now("update_time"),
    sa.PrimaryKeyConstraint("tenant_id", "collection_id"),
)

# Written under the media's lock.
comments = sa.Table(
    "comments",
    metadata,
    required("tenant_id"),
    required("comment_id", sa.Uuid),
    required("media_id", sa.Uuid),
    sa.Column("parent_id", sa.Uuid),
    required("author_id"),
    required("text"),
    sa.Column("offset", sa.Interval),
    sa.Column("end_offset", sa.Interval),
    # x, y, width and height.
    sa.Column("region", ARRAY(sa.Double)),
    required("visible_to_uploader", sa.Boolean),
    sa.Column("resolver_id", sa.Text),
    required("deleted", sa.Boolean, "false"),
    time_now("create_time"),
    sa.PrimaryKeyConstraint("tenant_id", "comment_id"),
    sa.CheckConstraint("deleted = (text = '')", "deleted_has_no_text"),
    sa.Index("comments_by_media", "tenant_id", "media_id", "create_time", "comment_id"),
    sa.Index("comments_by_author", "tenant_id", "author_id"),
    sa.Index("comments_by_resolver", "tenant_id", "resolver_id"),
)

holds = sa.Table(
    "holds",
    metadata,
    required("tenant_id"),
    required("hold_id", sa.Uuid),
    sa.Column("media_id", sa.Uuid),
    sa.Column("uploader_id", sa.Text),
    required("reason"),
    required("placer_id"),
    time_now("create_time"),
    sa.Column("releaser_id", sa.Text),
    sa.Column("release_time", Timestamp),
    sa.PrimaryKeyConstraint("tenant_id", "hold_id"),
    sa.CheckConstraint("num_nulls(media_id, uploader_id) = 1", "has_one_subject"),
    sa.CheckConstraint("num_nulls(releaser_id, release_time) IN (0, 2)", "release_is_whole"),
    sa.Index("holds_by_media", "tenant_id", "media_id"),
    sa.Index("holds_by_uploader", "tenant_id", "uploader_id"),
)

# The media that an erasure has found, and has yet to finish with.
erasure_media = sa.Table(
    "erasure_media",
    metadata,
    required("erasure_id", sa.Uuid),
    required("media_id", sa.Uuid),
    sa.PrimaryKeyConstraint("erasure_id", "media_id"),
)

# These five are written under the media's lock, and never once it is deleted.
transcripts = sa.Table(
    "transcripts",
    metadata,
    required("tenant_id"),
    required("media_id", sa.Uuid),
    required("language"),
    required("corrected", sa.Boolean),
    required("version", sa.BigInteger),
    time_now("update_time"),
    sa.PrimaryKeyConstraint("tenant_id", "media_id"),
)

# A transcript's cues, and the text in pictures.
passages = sa.Table(
    "passages",
    metadata,
    required("tenant_id"),
    required("media_id", sa.Uuid),
    required("source", enum_column(MatchSource)),
    required("number", sa.Integer),
    sa.Column("offset", sa.Interval),
    sa.Column("end_offset", sa.Interval),
    required("text"),
    required("terms", TSVECTOR),
    sa.PrimaryKeyConstraint("tenant_id", "media_id", "source", "number"),
)

sketches = sa.Table(
    "sketches",
    metadata,
    required("tenant_id"),
    required("media_id", sa.Uuid),
    # The original's SHA-256.
    required("digest"),
    # As approval_svc/understanding/sketches.py writes it.
    required("sketch", sa.LargeBinary),
    sa.PrimaryKeyConstraint("tenant_id", "media_id"),
    sa.Index("sketches_by_digest", "tenant_id", "digest", "media_id"),
)

# Media that share a key are worth comparing.
sketch_keys = sa.Table(
    "sketch_keys",
    metadata,
    required("tenant_id"),
    required("key", sa.BigInteger),
    required("media_id", sa.Uuid),
    sa.PrimaryKeyConstraint("tenant_id", "key", "media_id"),
    sa.Index("sketch_keys_by_media", "tenant_id", "media_id"),
)

# A pair is written by whichever was sketched later, and holds both ways.
lookalikes = sa.Table(
    "lookalikes",
    metadata,
    required("tenant_id"),
    required("media_id", sa.Uuid),
    required("other_id", sa.Uuid),
    sa.PrimaryKeyConstraint("tenant_id", "media_id", "other_id"),
    sa.Index("lookalikes_by_other", "tenant_id", "other_id"),
)

counters = sa.Table(
    "tallies",
    metadata,
    required("tenant_id"),
    required("name"),
    required("total", sa.BigInteger),
    sa.PrimaryKeyConstraint("tenant_id", "name"),
)

# One row: where the periodic reconciliation stands, and when a worker may take its next batch.
reconcile_progress = sa.Table(
    "reconcile_progress",
    metadata,
    sa.Column("only_row", sa.Boolean, primary_key=True, server_default="true"),
    required("tenant_id", default=""),
    required("area", default=""),
    required("after", default=""),
    time_now("due_time"),
    sa.CheckConstraint("only_row", "has_one_row"),
)
