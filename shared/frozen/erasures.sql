-- Part of a migration of each service, and so never edited.
CREATE TABLE erasures (
    tenant_id TEXT NOT NULL,
    erasure_id UUID NOT NULL,
    actor_id TEXT,
    pseudonym TEXT NOT NULL,
    requester_id TEXT NOT NULL,
    create_time TIMESTAMPTZ DEFAULT now() NOT NULL,
    done_time TIMESTAMPTZ,
    steps BIGINT DEFAULT '0' NOT NULL,
    CONSTRAINT erasures_pkey PRIMARY KEY (tenant_id, erasure_id),
    CONSTRAINT erasures_running_has_actor CHECK (done_time IS NOT NULL OR actor_id IS NOT NULL)
);
CREATE UNIQUE INDEX erasures_running ON erasures (tenant_id, actor_id) WHERE done_time IS NULL;
CREATE INDEX erasures_unfinished ON erasures (erasure_id) WHERE actor_id IS NOT NULL;

CREATE TABLE erased_operations (
    digest BYTEA NOT NULL,
    CONSTRAINT erased_operations_pkey PRIMARY KEY (digest)
);

CREATE TABLE pruned_feeds (
    tenant_id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    xid BIGINT NOT NULL,
    resource_id UUID NOT NULL,
    sequence BIGINT NOT NULL,
    CONSTRAINT pruned_feeds_pkey PRIMARY KEY (tenant_id)
);

CREATE FUNCTION operation_digest(tenant text, actor text, operation text) RETURNS bytea
LANGUAGE sql STABLE RETURN sha256(
    convert_to(tenant, 'UTF8') || '\x00'::bytea || convert_to(actor, 'UTF8') || '\x00'::bytea
    || convert_to(operation, 'UTF8'));

CREATE FUNCTION refuse_erased(tenant text, actor text, operation text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM erasures WHERE (tenant_id, actor_id) = (tenant, actor) AND done_time IS NULL
    ) OR EXISTS (
        SELECT FROM erased_operations WHERE digest = operation_digest(tenant, actor, operation)
    ) THEN
        RAISE SQLSTATE 'WB001' USING MESSAGE = 'This operation belongs to an erased actor.';
    END IF;
END $$;

CREATE FUNCTION refuse_erased_operation() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM refuse_erased(NEW.tenant_id, NEW.actor_id, NEW.operation_id);
    RETURN NULL;
END $$;

-- A trigger costs a call no round trip, and binds the processes of release 0.1 too. It runs after
-- the insert, which may have waited for the very commit that swapped the record for its digest.
CREATE TRIGGER refuse_erased AFTER INSERT ON operations
    FOR EACH ROW EXECUTE FUNCTION refuse_erased_operation();
