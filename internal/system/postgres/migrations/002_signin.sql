CREATE TABLE named_tokens (
    name    text PRIMARY KEY,
    role    text NOT NULL,
    hash    text NOT NULL UNIQUE,
    created timestamptz NOT NULL,
    expires timestamptz
);

-- A person is never deleted, so that their name is never given to another.
CREATE TABLE people (
    name           text PRIMARY KEY,
    issuer         text NOT NULL,
    subject        text NOT NULL,
    groups         text[] NOT NULL,
    revoked        boolean NOT NULL DEFAULT false,
    last_sign_in   timestamptz NOT NULL DEFAULT now(),
    confirmed      timestamptz NOT NULL DEFAULT now(), -- when the provider last stated the groups
    refresh_token  bytea,                              -- the provider's, sealed
    checking_until timestamptz NOT NULL DEFAULT now(), -- until then, one replica is asking the provider
    retry_after    timestamptz NOT NULL DEFAULT now(), -- until then, a provider that failed is not asked again
    UNIQUE (issuer, subject)
);

-- A sign-in is one browser's session with the console, or one MCP client's access. A client's begins as a code.
CREATE TABLE sign_ins (
    id            text PRIMARY KEY,
    person        text NOT NULL REFERENCES people,
    kind          text NOT NULL CHECK (kind IN ('console', 'code', 'client')),
    created       timestamptz NOT NULL DEFAULT now(),
    renewed       timestamptz NOT NULL DEFAULT now(),
    expires       timestamptz NOT NULL,
    client_hash   text NOT NULL DEFAULT '',
    client_name   text NOT NULL DEFAULT '',
    code_hash     text UNIQUE,
    challenge     text NOT NULL DEFAULT '',
    redirect_uri  text NOT NULL DEFAULT '',
    family_hash   text UNIQUE,              -- of the part that all its refresh tokens share
    refresh_hash  text NOT NULL DEFAULT '',
    previous_hash text NOT NULL DEFAULT '',
    salt          text NOT NULL DEFAULT ''  -- with which the previous refresh token gave the current one
);
CREATE INDEX ON sign_ins (person);
CREATE INDEX ON sign_ins (expires);

-- These are clients' access tokens and browsers' cookies.
CREATE TABLE access_tokens (
    hash    text PRIMARY KEY,
    sign_in text NOT NULL REFERENCES sign_ins ON DELETE CASCADE,
    expires timestamptz NOT NULL
);
CREATE INDEX ON access_tokens (sign_in);
CREATE INDEX ON access_tokens (expires);

-- Replicas cache who has access, and read here whose has changed. Unlike a time or a counter, a transaction's id
-- lets them find a change that began before their last look and was committed after it.
CREATE TABLE access_changes (
    principal   text NOT NULL,
    transaction xid8 NOT NULL DEFAULT pg_current_xact_id(),
    noted       timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON access_changes (transaction);

-- The argument is the column that names the principal.
CREATE FUNCTION note_access_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO access_changes (principal) VALUES (to_jsonb(OLD) ->> TG_ARGV[0]);
    RETURN NULL;
END $$;
CREATE TRIGGER note_change AFTER UPDATE OR DELETE ON named_tokens FOR EACH ROW EXECUTE FUNCTION note_access_change('name');
CREATE TRIGGER note_change AFTER UPDATE OF groups, revoked, confirmed, refresh_token ON people FOR EACH ROW EXECUTE FUNCTION note_access_change('name');
CREATE TRIGGER note_change AFTER UPDATE OF expires OR DELETE ON sign_ins FOR EACH ROW EXECUTE FUNCTION note_access_change('person');
