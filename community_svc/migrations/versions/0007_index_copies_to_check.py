"""The copies that workers have yet to check. The index ends up empty."""

from shared.migrations import build_index

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    build_index(
        "copies_to_check",
        "copies",
        "(check_time, media_id) WHERE check_time IS NOT NULL AND sweep_time IS NULL",
    )
