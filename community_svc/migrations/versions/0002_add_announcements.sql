-- Release 0.1 cannot work with what follows. It reads alembic_version when it starts, and writes to
-- feed_epochs on each new connection: both now refuse a session that names no storage format. The
-- error's code makes a running process answer UNAVAILABLE and report NOT_SERVING.
CREATE FUNCTION require_format() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(current_setting('waybill.format', true), '') = '' THEN
        RAISE cannot_connect_now USING MESSAGE =
            'This database has been upgraded past the community service of Waybill 0.1. '
            'Stop this process, and start the new release.';
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION require_format_to_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM require_format();
    RETURN NULL;
END $$;

CREATE TRIGGER require_format BEFORE INSERT ON feed_epochs
    FOR EACH STATEMENT EXECUTE FUNCTION require_format_to_write();
ALTER TABLE alembic_version RENAME TO alembic_revisions;
CREATE VIEW alembic_version AS SELECT * FROM alembic_revisions WHERE require_format();

CREATE TABLE attachments (
    post_id UUID NOT NULL,
    pending BOOLEAN NOT NULL,
    position SMALLINT NOT NULL,
    media_id UUID NOT NULL,
    alt_text TEXT NOT NULL,
    barred BOOLEAN NOT NULL,
    CONSTRAINT attachments_pkey PRIMARY KEY (post_id, pending, position)
);

CREATE TABLE announcements (
    post_id UUID NOT NULL,
    position SMALLINT NOT NULL,
    tenant_id TEXT NOT NULL,
    community_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    destination TEXT NOT NULL,
    content_state VARCHAR NOT NULL,
    delivery_time TIMESTAMPTZ NOT NULL,
    delivery_state VARCHAR NOT NULL,
    delivery_reason VARCHAR,
    attempts INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    attempt_time TIMESTAMPTZ,
    next_attempt_time TIMESTAMPTZ,
    lease_expire_time TIMESTAMPTZ,
    message_key TEXT,
    message_sender TEXT,
    message_body TEXT,
    message_id TEXT,
    doubt_since TIMESTAMPTZ,
    risk_accepted_by TEXT,
    look_ups INTEGER NOT NULL,
    next_look_up_time TIMESTAMPTZ,
    withdrawn BOOLEAN NOT NULL,
    retraction_state VARCHAR,
    update_state VARCHAR,
    update_failures INTEGER DEFAULT '0' NOT NULL,
    next_update_time TIMESTAMPTZ,
    updating_since TIMESTAMPTZ,
    update_doubt_until TIMESTAMPTZ,
    CONSTRAINT announcements_pkey PRIMARY KEY (post_id, position),
    CONSTRAINT announcements_tombstone_is_empty
        CHECK (content_state <> 'DELETED' OR message_body IS NULL),
    CONSTRAINT announcements_only_visible_is_sent
        CHECK (next_attempt_time IS NULL OR (content_state = 'VISIBLE' AND NOT withdrawn)),
    CONSTRAINT announcements_sending_has_a_lease
        CHECK ((delivery_state = 'SENDING') = (lease_expire_time IS NOT NULL)),
    CONSTRAINT announcements_failed_means_proof
        CHECK (doubt_since IS NULL OR delivery_state IN ('QUEUED', 'SENDING', 'UNKNOWN', 'ABANDONED'))
);
CREATE INDEX announcements_due
    ON announcements (channel, tenant_id, community_id, position, destination, next_attempt_time)
    WHERE next_attempt_time IS NOT NULL;
CREATE INDEX announcements_retracted ON announcements (retraction_state, tenant_id, post_id)
    WHERE retraction_state IS NOT NULL;
CREATE INDEX announcements_to_look_up ON announcements (channel, next_look_up_time)
    WHERE next_look_up_time IS NOT NULL;
CREATE INDEX announcements_to_update ON announcements (channel, next_update_time)
    WHERE next_update_time IS NOT NULL;
CREATE INDEX announcements_unsent ON announcements (delivery_state, tenant_id, post_id)
    WHERE delivery_state <> 'SENT';

CREATE TABLE breakers (
    channel TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    community_id TEXT NOT NULL,
    destination TEXT NOT NULL,
    since TIMESTAMPTZ NOT NULL,
    faults BIGINT NOT NULL,
    last_fault TEXT NOT NULL,
    next_probe_time TIMESTAMPTZ,
    failed_probes INTEGER NOT NULL,
    probing_until TIMESTAMPTZ,
    read_passed BOOLEAN NOT NULL,
    CONSTRAINT breakers_pkey PRIMARY KEY (channel, tenant_id, community_id, destination)
);

CREATE TABLE channel_pauses (
    channel TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    CONSTRAINT channel_pauses_pkey PRIMARY KEY (channel, tenant_id)
);

ALTER TABLE communities
    ADD allow_text_only BOOLEAN DEFAULT 'false' NOT NULL,
    ADD mirrors JSONB DEFAULT '[]' NOT NULL,
    ADD update_messages BOOLEAN DEFAULT 'false' NOT NULL,
    ADD review_posts BOOLEAN DEFAULT 'false' NOT NULL;
ALTER TABLE posts
    ADD pending_text TEXT,
    ADD pending_has_posting_rights BOOLEAN,
    ADD awaits_review BOOLEAN DEFAULT 'false' NOT NULL;
ALTER TABLE revisions ADD attachments JSONB DEFAULT '[]' NOT NULL;
ALTER TABLE reports ADD alt_texts TEXT[] DEFAULT '{}' NOT NULL;
ALTER TABLE media_states ADD barred BOOLEAN DEFAULT 'false' NOT NULL;
ALTER TABLE attempts ADD position SMALLINT DEFAULT '0' NOT NULL;
ALTER TABLE retractions ADD position SMALLINT DEFAULT '0' NOT NULL;
ALTER TABLE post_events ADD position SMALLINT DEFAULT '0' NOT NULL;
ALTER TABLE destination_pauses
    ADD all_rooms BOOLEAN DEFAULT 'false' NOT NULL,
    ADD route TEXT DEFAULT '' NOT NULL,
    DROP CONSTRAINT destination_pauses_pkey,
    ADD CONSTRAINT destination_pauses_pkey PRIMARY KEY (channel, destination, all_rooms, route);
