"""Collections, sign-offs, reopening, cuts, comments and holds."""

from alembic import op

from shared.migrations import run_script

revision = "0005"
down_revision = "0004"

SQL = """
    CREATE TABLE collections (
        tenant_id          text NOT NULL,
        collection_id      text NOT NULL,
        required_approvals integer NOT NULL,
        forbid_self_review boolean NOT NULL,
        prepare_playback   boolean NOT NULL,
        understand         boolean NOT NULL,
        version            bigint NOT NULL DEFAULT '1',
        create_time        timestamptz NOT NULL DEFAULT now(),
        update_time        timestamptz NOT NULL DEFAULT now(),
        PRIMARY KEY (tenant_id, collection_id)
    );

    CREATE TABLE comments (
        tenant_id           text NOT NULL,
        comment_id          uuid NOT NULL,
        media_id            uuid NOT NULL,
        parent_id           uuid,
        author_id           text NOT NULL,
        text                text NOT NULL,
        "offset"            interval,
        end_offset          interval,
        region              double precision[],
        visible_to_uploader boolean NOT NULL,
        resolver_id         text,
        deleted             boolean NOT NULL DEFAULT false,
        create_time         timestamptz NOT NULL DEFAULT now(),
        PRIMARY KEY (tenant_id, comment_id),
        CONSTRAINT comments_deleted_has_no_text CHECK (deleted = (text = ''))
    );
    CREATE INDEX comments_by_media ON comments (tenant_id, media_id, create_time, comment_id);

    CREATE TABLE holds (
        tenant_id    text NOT NULL,
        hold_id      uuid NOT NULL,
        media_id     uuid,
        uploader_id  text,
        reason       text NOT NULL,
        placer_id    text NOT NULL,
        create_time  timestamptz NOT NULL DEFAULT now(),
        releaser_id  text,
        release_time timestamptz,
        PRIMARY KEY (tenant_id, hold_id),
        CONSTRAINT holds_has_one_subject CHECK (num_nulls(media_id, uploader_id) = 1),
        CONSTRAINT holds_release_is_whole CHECK (num_nulls(releaser_id, release_time) IN (0, 2))
    );
    CREATE INDEX holds_by_media ON holds (tenant_id, media_id);
    CREATE INDEX holds_by_uploader ON holds (tenant_id, uploader_id);

    ALTER TABLE media
        ADD COLUMN series_id uuid,
        ADD COLUMN cut integer NOT NULL DEFAULT '1',
        ADD COLUMN sign_offs jsonb NOT NULL DEFAULT '[]',
        ADD COLUMN reopened_from varchar,
        ADD COLUMN reopener_id text,
        ADD COLUMN reopen_reason text NOT NULL DEFAULT '',
        ADD COLUMN postponed_purge_time timestamptz,
        ADD COLUMN purge_start_time timestamptz;

    ALTER TABLE media_events
        ADD COLUMN subtype varchar,
        ADD COLUMN reopened_from varchar,
        ADD COLUMN comment_id uuid;
"""


def upgrade() -> None:
    run_script(op.get_bind(), SQL)
