"""What is said and shown in media, and which of them look alike."""

from alembic import op

from shared.migrations import run_script

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    run_script(
        op.get_bind(),
        """
        CREATE TABLE transcripts (
            tenant_id text NOT NULL,
            media_id uuid NOT NULL,
            language text NOT NULL,
            corrected boolean NOT NULL,
            version bigint NOT NULL,
            update_time timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (tenant_id, media_id)
        );

        CREATE TABLE passages (
            tenant_id text NOT NULL,
            media_id uuid NOT NULL,
            source varchar NOT NULL,
            number integer NOT NULL,
            "offset" interval,
            end_offset interval,
            text text NOT NULL,
            terms tsvector NOT NULL,
            PRIMARY KEY (tenant_id, media_id, source, number)
        );

        CREATE TABLE sketches (
            tenant_id text NOT NULL,
            media_id uuid NOT NULL,
            digest text NOT NULL,
            sketch bytea NOT NULL,
            PRIMARY KEY (tenant_id, media_id)
        );
        CREATE INDEX sketches_by_digest ON sketches (tenant_id, digest, media_id);

        CREATE TABLE sketch_keys (
            tenant_id text NOT NULL,
            key bigint NOT NULL,
            media_id uuid NOT NULL,
            PRIMARY KEY (tenant_id, key, media_id)
        );
        CREATE INDEX sketch_keys_by_media ON sketch_keys (tenant_id, media_id);

        CREATE TABLE lookalikes (
            tenant_id text NOT NULL,
            media_id uuid NOT NULL,
            other_id uuid NOT NULL,
            PRIMARY KEY (tenant_id, media_id, other_id)
        );
        CREATE INDEX lookalikes_by_other ON lookalikes (tenant_id, other_id);

        ALTER TABLE media
            ADD COLUMN understanding_queued boolean NOT NULL DEFAULT false,
            ADD COLUMN content_terms tsvector;
        """,
    )
