"""Drops what has been copied, and ties the new tables to their posts. No row is read or written."""

from pathlib import Path

from alembic import op

from shared.migrations import run_script

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    run_script(op.get_bind(), Path(__file__).with_suffix(".sql").read_text(encoding="utf-8"))
