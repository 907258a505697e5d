"""Media by series, and by reviewer."""

from shared.migrations import build_index

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    build_index(
        "media_by_series",
        "media",
        "(tenant_id, series_id, cut) WHERE series_id IS NOT NULL",
        unique=True,
    )
    build_index(
        "media_by_reviewer",
        "media",
        "(tenant_id, reviewer_id, state, media_id) WHERE reviewer_id IS NOT NULL",
    )
