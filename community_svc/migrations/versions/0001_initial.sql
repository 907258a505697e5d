-- Frozen: later changes get migrations of their own. tables.py explains the columns.

CREATE TABLE operations (
    tenant_id TEXT NOT NULL,
    actor_id TEXT NOT NULL,
    operation_id TEXT NOT NULL,
    fingerprint BYTEA NOT NULL,
    resource_field TEXT NOT NULL,
    resource_id TEXT NOT NULL,
    create_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT operations_pkey PRIMARY KEY (tenant_id, actor_id, operation_id)
);

CREATE TABLE feed_epochs (
    epoch BIGINT NOT NULL,
    cluster_id BIGINT NOT NULL,
    CONSTRAINT feed_epochs_pkey PRIMARY KEY (epoch)
);

CREATE TABLE communities (
    tenant_id TEXT NOT NULL,
    community_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    destination TEXT NOT NULL,
    require_approval BOOLEAN NOT NULL,
    post_url_template TEXT NOT NULL,
    version BIGINT DEFAULT '1' NOT NULL,
    create_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    update_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT communities_pkey PRIMARY KEY (tenant_id, community_id)
);

CREATE TABLE posts (
    post_id UUID NOT NULL,
    tenant_id TEXT NOT NULL,
    community_id TEXT NOT NULL,
    author_id TEXT NOT NULL,
    operation_id TEXT NOT NULL,
    create_time TIMESTAMPTZ NOT NULL,
    update_time TIMESTAMPTZ NOT NULL,
    text TEXT NOT NULL,
    alt_text TEXT NOT NULL,
    media_id UUID,
    has_posting_rights BOOLEAN NOT NULL,
    requires_approval BOOLEAN NOT NULL,
    channel TEXT NOT NULL,
    destination TEXT NOT NULL,
    delivery_time TIMESTAMPTZ NOT NULL,
    hidden BOOLEAN NOT NULL,
    content_state VARCHAR NOT NULL,
    block_reason VARCHAR,
    version BIGINT NOT NULL,
    revision INTEGER NOT NULL,
    sequence BIGINT NOT NULL,
    traceparent TEXT,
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
    CONSTRAINT posts_pkey PRIMARY KEY (post_id),
    CONSTRAINT posts_blocked_for_a_reason CHECK ((content_state = 'BLOCKED') = (block_reason IS NOT NULL)),
    CONSTRAINT posts_tombstone_is_empty CHECK (content_state <> 'DELETED' OR (text || alt_text = '' AND media_id IS NULL AND message_body IS NULL)),
    CONSTRAINT posts_only_visible_is_sent CHECK (next_attempt_time IS NULL OR (content_state = 'VISIBLE' AND NOT withdrawn)),
    CONSTRAINT posts_sending_has_a_lease CHECK ((delivery_state = 'SENDING') = (lease_expire_time IS NOT NULL)),
    CONSTRAINT posts_failed_means_proof CHECK (doubt_since IS NULL OR delivery_state IN ('QUEUED', 'SENDING', 'UNKNOWN', 'ABANDONED'))
);
CREATE INDEX posts_due ON posts (channel, tenant_id, community_id, next_attempt_time)
    WHERE next_attempt_time IS NOT NULL;
CREATE INDEX posts_of_author ON posts (tenant_id, author_id, post_id);
CREATE INDEX posts_of_community ON posts (tenant_id, community_id, content_state, post_id);
CREATE INDEX posts_of_media ON posts (media_id, post_id);
CREATE INDEX posts_of_tenant ON posts (tenant_id, content_state, post_id);
CREATE INDEX posts_retracted ON posts (retraction_state, tenant_id, post_id)
    WHERE retraction_state IS NOT NULL;
CREATE INDEX posts_to_look_up ON posts (channel, next_look_up_time)
    WHERE next_look_up_time IS NOT NULL;
CREATE INDEX posts_unsent ON posts (delivery_state, tenant_id, post_id)
    WHERE delivery_state <> 'SENT';

CREATE TABLE revisions (
    post_id UUID NOT NULL,
    revision INTEGER NOT NULL,
    text TEXT NOT NULL,
    alt_text TEXT NOT NULL,
    media_id UUID NOT NULL,
    has_posting_rights BOOLEAN NOT NULL,
    replace_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT revisions_pkey PRIMARY KEY (post_id, revision),
    CONSTRAINT revisions_posts_fkey FOREIGN KEY(post_id) REFERENCES posts (post_id)
);

CREATE TABLE reports (
    report_id UUID NOT NULL,
    post_id UUID NOT NULL,
    tenant_id TEXT NOT NULL,
    community_id TEXT NOT NULL,
    reporter_id TEXT NOT NULL,
    state VARCHAR NOT NULL,
    reason TEXT NOT NULL,
    text TEXT NOT NULL,
    alt_text TEXT NOT NULL,
    revision INTEGER NOT NULL,
    create_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    resolver_id TEXT,
    resolve_time TIMESTAMPTZ,
    CONSTRAINT reports_pkey PRIMARY KEY (report_id),
    CONSTRAINT reports_posts_fkey FOREIGN KEY(post_id) REFERENCES posts (post_id)
);
CREATE INDEX reports_of_post ON reports (post_id, report_id);
CREATE INDEX reports_of_tenant ON reports (tenant_id, state, report_id);
CREATE UNIQUE INDEX reports_one_open_each ON reports (post_id, reporter_id)
    WHERE state = 'OPEN';

CREATE TABLE attempts (
    post_id UUID NOT NULL,
    attempt INTEGER NOT NULL,
    cause VARCHAR NOT NULL,
    risk_accepted_by TEXT,
    channel TEXT NOT NULL,
    destination TEXT NOT NULL,
    dedupe_key TEXT,
    start_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    end_time TIMESTAMPTZ,
    outcome VARCHAR,
    detail TEXT,
    message_id TEXT,
    look_ups INTEGER DEFAULT '0' NOT NULL,
    look_up_detail TEXT,
    found_time TIMESTAMPTZ,
    found_by TEXT,
    found_message_id TEXT,
    CONSTRAINT attempts_pkey PRIMARY KEY (post_id, attempt),
    CONSTRAINT attempts_posts_fkey FOREIGN KEY(post_id) REFERENCES posts (post_id)
);

CREATE TABLE retractions (
    post_id UUID NOT NULL,
    message_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    state VARCHAR DEFAULT 'PENDING' NOT NULL,
    failures INTEGER DEFAULT '0' NOT NULL,
    next_attempt_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT retractions_pkey PRIMARY KEY (post_id, message_id),
    CONSTRAINT retractions_posts_fkey FOREIGN KEY(post_id) REFERENCES posts (post_id)
);
CREATE INDEX retractions_due ON retractions (channel, next_attempt_time)
    WHERE state = 'PENDING';

CREATE TABLE destination_pauses (
    channel TEXT NOT NULL,
    destination TEXT NOT NULL,
    until TIMESTAMPTZ NOT NULL,
    CONSTRAINT destination_pauses_pkey PRIMARY KEY (channel, destination)
);

CREATE TABLE channel_rates (
    channel TEXT NOT NULL,
    paid_until TIMESTAMPTZ NOT NULL,
    CONSTRAINT channel_rates_pkey PRIMARY KEY (channel)
);

CREATE TABLE media_states (
    media_id UUID NOT NULL,
    tenant_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    state VARCHAR NOT NULL,
    uploader_id TEXT,
    kind TEXT,
    size_bytes BIGINT,
    width INTEGER,
    height INTEGER,
    duration INTERVAL,
    copies_ordered BOOLEAN DEFAULT 'false' NOT NULL,
    poster_key TEXT,
    playback_key TEXT,
    CONSTRAINT media_states_pkey PRIMARY KEY (media_id)
);

CREATE TABLE media_feed (
    only_row BOOLEAN DEFAULT 'true' NOT NULL,
    cursor TEXT DEFAULT '' NOT NULL,
    level_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    CONSTRAINT media_feed_pkey PRIMARY KEY (only_row),
    CONSTRAINT media_feed_has_one_row CHECK (only_row)
);

CREATE TABLE copies (
    key TEXT NOT NULL,
    media_id UUID NOT NULL,
    retired BOOLEAN DEFAULT 'false' NOT NULL,
    write_deadline TIMESTAMPTZ NOT NULL,
    sweep_time TIMESTAMPTZ,
    CONSTRAINT copies_pkey PRIMARY KEY (key)
);
CREATE INDEX copies_of_media ON copies (media_id);
CREATE INDEX copies_to_sweep ON copies (sweep_time)
    WHERE sweep_time IS NOT NULL;

CREATE TABLE post_events (
    tenant_id TEXT NOT NULL,
    post_id UUID NOT NULL,
    sequence BIGINT NOT NULL,
    epoch BIGINT DEFAULT current_setting('waybill.feed_epoch')::bigint NOT NULL,
    xid BIGINT DEFAULT pg_current_xact_id()::text::bigint NOT NULL,
    time TIMESTAMPTZ DEFAULT now() NOT NULL,
    actor_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    type VARCHAR NOT NULL,
    community_id TEXT NOT NULL,
    old_content_state VARCHAR,
    new_content_state VARCHAR NOT NULL,
    old_delivery_state VARCHAR,
    new_delivery_state VARCHAR NOT NULL,
    attempts INTEGER NOT NULL,
    CONSTRAINT post_events_pkey PRIMARY KEY (tenant_id, post_id, sequence)
) PARTITION BY HASH (tenant_id);
CREATE INDEX post_events_feed ON post_events (tenant_id, epoch, xid, post_id, sequence);

CREATE TABLE post_events_0 PARTITION OF post_events FOR VALUES WITH (MODULUS 8, REMAINDER 0);
CREATE TABLE post_events_1 PARTITION OF post_events FOR VALUES WITH (MODULUS 8, REMAINDER 1);
CREATE TABLE post_events_2 PARTITION OF post_events FOR VALUES WITH (MODULUS 8, REMAINDER 2);
CREATE TABLE post_events_3 PARTITION OF post_events FOR VALUES WITH (MODULUS 8, REMAINDER 3);
CREATE TABLE post_events_4 PARTITION OF post_events FOR VALUES WITH (MODULUS 8, REMAINDER 4);
CREATE TABLE post_events_5 PARTITION OF post_events FOR VALUES WITH (MODULUS 8, REMAINDER 5);
CREATE TABLE post_events_6 PARTITION OF post_events FOR VALUES WITH (MODULUS 8, REMAINDER 6);
CREATE TABLE post_events_7 PARTITION OF post_events FOR VALUES WITH (MODULUS 8, REMAINDER 7);

CREATE SEQUENCE message_serials MAXVALUE 4294967295 CYCLE;

INSERT INTO media_feed DEFAULT VALUES;

CREATE INDEX jobs_of_media ON procrastinate_jobs ((args ->> 'media_id'));
