"""The rows that workers have yet to bring up to date. Both indexes end up empty."""

from shared.migrations import build_index

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    build_index(
        "media_to_reindex",
        "media",
        "(media_id) WHERE state = 'APPROVED' AND NOT search_terms @@ '#2'::tsquery",
    )
    build_index(
        "media_to_reinspect",
        "media",
        "(reinspect_time) WHERE trimmed IS NULL"
        " AND state IN ('READY', 'IN_REVIEW', 'APPROVED', 'REJECTED')"
        " AND (kind = 'VIDEO' OR content_type = 'image/avif')",
    )
