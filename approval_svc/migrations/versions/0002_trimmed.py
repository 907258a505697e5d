"""Whether a file hides footage, and when to find that out for one that was stored earlier."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE media
            ADD COLUMN trimmed boolean,
            ADD COLUMN reinspect_time timestamptz NOT NULL DEFAULT now()
    """)
