DO $$ BEGIN
    IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE 'the database cannot hold every text; create it with ENCODING UTF8';
    END IF;
END $$;

-- It comes with PostgreSQL, and the owner of a database may create it.
CREATE EXTENSION IF NOT EXISTS pg_trgm;

-- The audit log. The record is its line of JSON, and the other columns serve only to find it.
CREATE TABLE audit (
    key       uuid PRIMARY KEY, -- starts with the record's time in nanoseconds, so it orders the log
    is_change boolean NOT NULL,
    principal text COLLATE "C", -- in lower case, as are role and client
    role      text COLLATE "C",
    client    text COLLATE "C",
    agent     text COLLATE "C", -- without its principal
    project   text COLLATE "C",
    folder    text COLLATE "C",
    tool      text COLLATE "C",
    script    text COLLATE "C", -- set only in the record that has this script's text
    words     text COLLATE "C" NOT NULL, -- empty until the record of a call's outcome
    record    text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_analyze_scale_factor = 0.02);
CREATE INDEX audit_changes ON audit (key) WHERE is_change;
CREATE INDEX audit_principal ON audit (principal, key) WHERE principal IS NOT NULL;
CREATE INDEX audit_role ON audit (role, key) WHERE role IS NOT NULL;
CREATE INDEX audit_client ON audit (client, key) WHERE client IS NOT NULL;
CREATE INDEX audit_agent ON audit (agent, key) WHERE agent IS NOT NULL;
CREATE INDEX audit_project ON audit (project, key) WHERE project IS NOT NULL;
CREATE INDEX audit_folder ON audit (folder, key) WHERE folder IS NOT NULL;
CREATE INDEX audit_tool ON audit (tool, key) WHERE tool IS NOT NULL;
CREATE INDEX audit_script ON audit (script) WHERE script IS NOT NULL;
CREATE INDEX audit_words ON audit USING gin (words gin_trgm_ops);

-- The latest record of each call that has no outcome yet.
CREATE TABLE audit_open (
    call    text PRIMARY KEY,
    key     uuid NOT NULL,
    replica text NOT NULL
);
CREATE INDEX ON audit_open (key);

-- The calls that ended in each quarter of an hour. A row with an empty principal has all the calls of its role.
-- Each replica has rows of its own, so that none waits for another's commit.
CREATE TABLE audit_counts (
    principal text NOT NULL,
    period    bigint NOT NULL, -- its start, in Unix time
    role      text NOT NULL,
    replica   text NOT NULL,
    ok        bigint NOT NULL,
    refused   bigint NOT NULL,
    failed    bigint NOT NULL,
    PRIMARY KEY (principal, period, role, replica)
) WITH (fillfactor = 70);
CREATE INDEX ON audit_counts (period);
