"""Finds each tenant's oldest due job, however many others are queued."""

from shared.migrations import build_index

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    build_index(
        "jobs_by_tenant",
        "procrastinate_jobs",
        "(queue_name, (args ->> 'tenant_id'), id, coalesce(scheduled_at, '-infinity'))"
        " WHERE status = 'todo'",
    )
