CREATE SEQUENCE login_revisions;

CREATE TABLE logins (
    person       text NOT NULL, -- empty for the hub's own
    source       text NOT NULL,
    sealed       bytea NOT NULL,
    revision     bigint NOT NULL DEFAULT nextval('login_revisions'), -- changes with each new login, but not with a renewal
    created      timestamptz NOT NULL DEFAULT now(),
    locked_by    text,
    locked_until timestamptz NOT NULL DEFAULT '-infinity',           -- until then, one replica may renew it
    PRIMARY KEY (person, source)
);

-- A login whose browser is at the authorization server. A person has at most one for each source.
CREATE TABLE login_flows (
    person  text NOT NULL REFERENCES people,
    source  text NOT NULL,
    secret  bytea NOT NULL, -- a hash of the state parameter and the browser's session
    sealed  bytea NOT NULL,
    expires timestamptz NOT NULL,
    PRIMARY KEY (person, source)
);

CREATE FUNCTION forget_logins() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM logins WHERE person = NEW.name;
    DELETE FROM login_flows WHERE person = NEW.name;
    PERFORM pg_notify('vantage_changed', 'logins');
    RETURN NULL;
END $$;
CREATE TRIGGER forget_logins AFTER UPDATE OF revoked ON people FOR EACH ROW WHEN (NEW.revoked) EXECUTE FUNCTION forget_logins();
