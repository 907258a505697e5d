"""Erasures, and how far each feed has been pruned."""

from shared.migrations import run_frozen

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    run_frozen("erasures.sql")
