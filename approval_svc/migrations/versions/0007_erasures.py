"""Erasures, and how far each feed has been pruned."""

from alembic import op

from shared.migrations import run_frozen, run_script

revision = "0007"
down_revision = "0006"

SQL = """
    CREATE TABLE erasure_media (
        erasure_id uuid NOT NULL,
        media_id   uuid NOT NULL,
        PRIMARY KEY (erasure_id, media_id)
    );
    ALTER TABLE media ADD carried_words jsonb NOT NULL DEFAULT '{}';
"""


def upgrade() -> None:
    # A call locks `operations` before `media`, and so must this.
    run_frozen("erasures.sql")
    run_script(op.get_bind(), SQL)
