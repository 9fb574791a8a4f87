-- A replica may act only while its lease holds. Leases are judged by the database's clock alone.
CREATE TABLE replicas (
    id          text PRIMARY KEY,
    address     text NOT NULL, -- at which the other replicas reach it
    lease_until timestamptz NOT NULL,
    term        integer NOT NULL DEFAULT 0, -- goes up each time the replica takes a new lease
    draining    boolean NOT NULL DEFAULT false
);

-- All of a principal's calls run on its home replica. Removing a replica frees its principals.
CREATE TABLE homes (
    principal text PRIMARY KEY,
    replica   text NOT NULL REFERENCES replicas ON DELETE CASCADE
);
CREATE INDEX ON homes (replica);

-- The one row tells whether a replica has the same VANTAGE_TEAM_KEY as the first one had.
CREATE TABLE team_key (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    fingerprint bytea NOT NULL
);
