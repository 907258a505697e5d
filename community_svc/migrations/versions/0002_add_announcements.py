"""Shuts out release 0.1, and adds the tables for a post's files, its rooms and their health."""

from pathlib import Path

from alembic import op

from shared.migrations import run_script

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    run_script(op.get_bind(), Path(__file__).with_suffix(".sql").read_text(encoding="utf-8"))
