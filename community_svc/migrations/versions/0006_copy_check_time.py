"""Marks each copy as one to check for footage that its owner had cut away."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute("ALTER TABLE copies ADD COLUMN check_time timestamptz DEFAULT now()")
