CREATE TABLE media (
    tenant_id           text NOT NULL,
    media_id            uuid NOT NULL,
    state               varchar NOT NULL,
    version             bigint NOT NULL DEFAULT '1',
    sequence            bigint NOT NULL DEFAULT '1',
    create_time         timestamptz NOT NULL DEFAULT now(),
    update_time         timestamptz NOT NULL DEFAULT now(),

    uploader_id         text NOT NULL,
    operation_id        text NOT NULL,
    collection          text NOT NULL,
    filename            text NOT NULL,
    title               text NOT NULL,
    tags                text[] NOT NULL,
    "references"        text[] NOT NULL,
    size_bytes          bigint NOT NULL,
    sha256              text NOT NULL,

    part_bytes          bigint NOT NULL,
    upload_id           text,
    upload_expire_time  timestamptz,
    seal_start_time     timestamptz,
    complete_time       timestamptz,

    inspect_time        timestamptz,
    failure_reason      varchar,
    kind                varchar,
    content_type        text,
    width               integer,
    height              integer,
    duration            interval,
    suggested_tags      text[] NOT NULL DEFAULT '{}',

    preview_recipe      integer,
    preview_extension   text,
    preview_expire_time timestamptz,

    reviewer_id         text,
    claim_expire_time   timestamptz,
    review_time         timestamptz,
    review_note         text NOT NULL DEFAULT '',
    search_terms        tsvector,

    deleter_id          text,
    delete_time         timestamptz,
    delete_reason       text NOT NULL DEFAULT '',
    purge_time          timestamptz,
    purged              boolean NOT NULL DEFAULT false,

    PRIMARY KEY (tenant_id, media_id),
    CONSTRAINT media_uploading_has_expiry CHECK (
        (state = 'UPLOADING') = (upload_expire_time IS NOT NULL)),
    CONSTRAINT media_uploaded_is_sealed CHECK (
        state IN ('UPLOADING', 'FAILED', 'DELETED')
        OR complete_time IS NOT NULL AND upload_id IS NULL),
    CONSTRAINT media_inspected_has_facts CHECK (
        state NOT IN ('READY', 'IN_REVIEW', 'APPROVED', 'REJECTED')
        OR num_nulls(inspect_time, kind, content_type, width, height) = 0),
    CONSTRAINT media_failed_has_reason CHECK (
        state = 'DELETED' OR (state = 'FAILED') = (failure_reason IS NOT NULL)),
    CONSTRAINT media_in_review_has_claim CHECK (
        (state = 'IN_REVIEW') = (num_nulls(reviewer_id, claim_expire_time) = 0)),
    CONSTRAINT media_decided_has_reviewer CHECK (
        state NOT IN ('APPROVED', 'REJECTED') OR num_nulls(reviewer_id, review_time) = 0),
    CONSTRAINT media_only_approved_is_found CHECK (
        state = 'APPROVED' OR search_terms IS NULL),
    CONSTRAINT media_preview_is_whole CHECK (
        num_nulls(preview_recipe, preview_extension, preview_expire_time) IN (0, 3)),
    CONSTRAINT media_deleted_has_clocks CHECK (
        (state = 'DELETED') = (num_nulls(deleter_id, delete_time, purge_time) = 0)),
    CONSTRAINT media_purged_has_no_text CHECK (
        NOT purged OR state = 'DELETED'
        AND filename || title || sha256 || review_note || delete_reason = ''
        AND tags || suggested_tags || "references" = '{}')
);

-- Lists and search. With fastupdate, every search would first read a list of pending entries.
CREATE INDEX media_by_state ON media (tenant_id, state, media_id);
CREATE INDEX media_by_collection ON media (tenant_id, collection, state, media_id);
CREATE INDEX media_by_uploader ON media (tenant_id, uploader_id, state, media_id);
CREATE INDEX media_by_reference ON media USING gin (tenant_id, "references")
    WITH (fastupdate = off) WHERE state <> 'DELETED';
CREATE INDEX media_by_search_term ON media USING gin (tenant_id, search_terms)
    WITH (fastupdate = off) WHERE state = 'APPROVED';

-- Claims and statistics.
CREATE INDEX media_to_review ON media (tenant_id, media_id)
    WHERE state IN ('READY', 'IN_REVIEW');
CREATE INDEX media_to_review_by_collection ON media (tenant_id, collection, media_id)
    WHERE state IN ('READY', 'IN_REVIEW');
CREATE INDEX media_by_inspect_time ON media (tenant_id, inspect_time)
    WHERE inspect_time IS NOT NULL;

-- Sweeps.
CREATE INDEX media_to_expire ON media (upload_expire_time) WHERE state = 'UPLOADING';
CREATE INDEX media_to_discard ON media (update_time)
    WHERE state <> 'UPLOADING' AND upload_id IS NOT NULL;
CREATE INDEX media_to_purge ON media (purge_time) WHERE state = 'DELETED' AND NOT purged;
CREATE INDEX media_to_purge_by_tenant ON media (tenant_id, purge_time)
    WHERE state = 'DELETED' AND NOT purged;


CREATE TABLE feed_epochs (
    epoch      bigint PRIMARY KEY,
    cluster_id bigint NOT NULL
);

CREATE TABLE media_events (
    tenant_id text NOT NULL,
    media_id  uuid NOT NULL,
    sequence  bigint NOT NULL,
    epoch     bigint NOT NULL DEFAULT current_setting('waybill.feed_epoch')::bigint,
    xid       bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
    time      timestamptz NOT NULL DEFAULT now(),
    actor_id  text NOT NULL,
    version   bigint NOT NULL,
    type      varchar NOT NULL,
    old_state varchar,
    new_state varchar NOT NULL,
    rendition varchar,
    PRIMARY KEY (tenant_id, media_id, sequence)
) PARTITION BY HASH (tenant_id);

CREATE TABLE media_events_0 PARTITION OF media_events FOR VALUES WITH (MODULUS 8, REMAINDER 0);
CREATE TABLE media_events_1 PARTITION OF media_events FOR VALUES WITH (MODULUS 8, REMAINDER 1);
CREATE TABLE media_events_2 PARTITION OF media_events FOR VALUES WITH (MODULUS 8, REMAINDER 2);
CREATE TABLE media_events_3 PARTITION OF media_events FOR VALUES WITH (MODULUS 8, REMAINDER 3);
CREATE TABLE media_events_4 PARTITION OF media_events FOR VALUES WITH (MODULUS 8, REMAINDER 4);
CREATE TABLE media_events_5 PARTITION OF media_events FOR VALUES WITH (MODULUS 8, REMAINDER 5);
CREATE TABLE media_events_6 PARTITION OF media_events FOR VALUES WITH (MODULUS 8, REMAINDER 6);
CREATE TABLE media_events_7 PARTITION OF media_events FOR VALUES WITH (MODULUS 8, REMAINDER 7);

CREATE INDEX media_events_feed ON media_events (tenant_id, epoch, xid, media_id, sequence);
CREATE INDEX media_events_feed_of_all_tenants ON media_events (epoch, xid, media_id, sequence);


CREATE TABLE operations (
    tenant_id      text NOT NULL,
    actor_id       text NOT NULL,
    operation_id   text NOT NULL,
    fingerprint    bytea NOT NULL,
    resource_field text NOT NULL,
    resource_id    text NOT NULL,
    create_time    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, actor_id, operation_id)
);

CREATE TABLE tallies (
    tenant_id text NOT NULL,
    name      text NOT NULL,
    total     bigint NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

CREATE TABLE reconcile_progress (
    only_row  boolean PRIMARY KEY DEFAULT true,
    tenant_id text NOT NULL DEFAULT '',
    area      text NOT NULL DEFAULT '',
    after     text NOT NULL DEFAULT '',
    due_time  timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT reconcile_progress_has_one_row CHECK (only_row)
);
INSERT INTO reconcile_progress DEFAULT VALUES;

CREATE INDEX procrastinate_jobs_by_media ON procrastinate_jobs ((args ->> 'media_id'));
