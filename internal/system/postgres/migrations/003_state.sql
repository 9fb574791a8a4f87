-- The grants for an hour or for good. The body is JSON, which is kept as bytes so that it may hold any text.
CREATE TABLE grants (
    id        text PRIMARY KEY,
    principal text NOT NULL,
    body      bytea NOT NULL
);
CREATE INDEX ON grants (principal);

-- Replicas read again the grants of each principal whose revision is above the last that they saw.
CREATE TABLE grant_revisions (
    principal text PRIMARY KEY,
    revision  bigint GENERATED ALWAYS AS IDENTITY UNIQUE
);

-- Changes to grants take turns, so that revisions are committed in their order and no replica misses one.
CREATE FUNCTION lock_grants() RETURNS void LANGUAGE sql AS $$ SELECT pg_advisory_xact_lock(hashtext('vantage-mcp grants')) $$;

CREATE FUNCTION note_grant_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_grants();
    INSERT INTO grant_revisions (principal) VALUES (coalesce(NEW.principal, OLD.principal))
        ON CONFLICT (principal) DO UPDATE SET revision = DEFAULT;
    PERFORM pg_notify('vantage_changed', 'grants');
    RETURN NULL;
END $$;
CREATE TRIGGER note_change AFTER INSERT OR UPDATE OR DELETE ON grants FOR EACH ROW EXECUTE FUNCTION note_grant_change();

-- A command can revoke and add a token while no replica runs. The later token of that name must inherit nothing.
CREATE FUNCTION drop_grants() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_grants();
    DELETE FROM grants WHERE principal = coalesce(NEW.name, OLD.name);
    RETURN NULL;
END $$;
CREATE TRIGGER drop_grants AFTER INSERT OR DELETE ON named_tokens FOR EACH ROW EXECUTE FUNCTION drop_grants();
CREATE TRIGGER drop_grants AFTER UPDATE OF revoked ON people FOR EACH ROW WHEN (NEW.revoked) EXECUTE FUNCTION drop_grants();

-- What is known of each source's tools, as JSON. A replica replaces only the revision that it has read.
CREATE TABLE definitions (
    source   text PRIMARY KEY,
    revision bigint NOT NULL,
    body     bytea NOT NULL
);
