-- A replica may act only while its lease holds. Leases are judged by the database's clock alone.
CREATE TABLE replicas (
    id          text PRIMARY KEY,
    address     text NOT NULL, -- at which the other replicas reach it
    lease_until timestamptz NOT NULL
);
