"""Checks the copied rows against their constraints, under locks that block no read or write."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("ANALYZE announcements, attachments")
    op.execute("ALTER TABLE posts VALIDATE CONSTRAINT posts_tombstone_is_empty")
    op.execute("ALTER TABLE attachments VALIDATE CONSTRAINT attachments_posts_fkey")
    op.execute("ALTER TABLE announcements VALIDATE CONSTRAINT announcements_posts_fkey")
