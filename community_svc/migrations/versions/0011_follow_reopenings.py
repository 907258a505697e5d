"""When a media was last decided, and a job for each whose reopening release 0.1 has passed over."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.execute("""
        INSERT INTO procrastinate_jobs (task_name, queue_name, args)
        SELECT 'refresh_media', 'quick', jsonb_build_object(
            'tenant_id', media.tenant_id, 'media_id', media_id, 'variant', '', 'traceparent', '')
        FROM media_states AS media JOIN attachments USING (media_id) JOIN posts USING (post_id)
        WHERE NOT pending AND (
            content_state = 'VISIBLE' AND requires_approval AND state <> 'APPROVED'
            OR block_reason = 'MEDIA_REJECTED' AND state <> 'REJECTED')
        GROUP BY media.tenant_id, media_id
    """)
    op.execute("ALTER TABLE media_states ADD COLUMN decision_time timestamptz")
