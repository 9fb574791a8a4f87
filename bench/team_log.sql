-- A year of records by bench.people people, with 100 tools. One call in nine is a write, which has two records, and one in
-- fifty fails. Whatever the size, about 60 records are a bot's, whose tool, client, project and word no other has.
BEGIN;
TRUNCATE audit; -- so that the rows need no write-ahead log
WITH size AS (
    SELECT current_setting('bench.records')::bigint AS records, current_setting('bench.people')::int AS people,
        (extract(epoch FROM now()) * 1e6)::bigint AS last
), numbered AS (
    SELECT i, i - (i % 10 = 1)::int AS call, i % 10 < 2 AS writes, i % (records / 600 * 10) = 5 AS is_rare, people,
        last - (records - i) * (31536000000000 / records) AS micros
    FROM size, LATERAL (SELECT generate_series(0, records - 1) AS i) AS series
), parts AS (
    SELECT i, call, writes, is_rare, micros, abs(hashint8(call) % people) AS person FROM numbered OFFSET 0
), fields AS (
    SELECT i, micros, writes, to_hex(call) AS id,
        CASE WHEN is_rare THEN 'approval_expired' WHEN i % 10 = 0 THEN 'started' WHEN i % 50 = 2 THEN 'tool_error' ELSE 'ok' END AS event,
        CASE WHEN is_rare THEN 'app__purge' WHEN writes THEN 'app__update_item_' || call / 10 % 20 ELSE 'app__get_item_' || call / 10 % 80 END AS tool,
        CASE WHEN writes THEN 'writes' ELSE 'reads' END AS category,
        CASE WHEN is_rare THEN 'janitor' ELSE 'p' || person || '@example.com' END AS principal,
        CASE WHEN is_rare THEN 'nightly' ELSE 'member' END AS role,
        CASE WHEN is_rare THEN 'zed' WHEN person % 3 = 0 THEN 'codex' ELSE 'claude-code' END AS client,
        CASE WHEN is_rare THEN 'sweeper' ELSE to_hex(hashint8(person * 100000 + micros / 86400000000)) END AS agent, -- a new one each day
        CASE WHEN is_rare THEN 'attic' END AS project,
        '{"path":"/data/' || CASE WHEN is_rare THEN 'zebra' ELSE (call % 100000)::text END || '.txt"}' AS arguments
    FROM parts OFFSET 0
)
INSERT INTO audit (key, is_change, principal, role, client, agent, project, tool, words, record)
SELECT (lpad(to_hex(micros * 1000), 16, '0') || lpad(to_hex(i), 16, '0'))::uuid, writes, principal, role, client, agent, project, tool,
    CASE WHEN event = 'started' THEN '' ELSE concat('"', event, '""', tool, '""', category, '""token:', principal, '/', agent, '""', client, '""', principal, '""', role, '""' || project, '""policy"', arguments) END,
    concat('{"time":', to_json(to_timestamp(micros / 1e6::float8)), ',"event":"', event, '","id":"', id, '","tool":"', tool, '","category":"', category,
        '","agent":"token:', principal, '/', agent, '","client":"', client, '","principal":"', principal, '","role":"', role, '","project":"' || project,
        '","by":"policy","arguments":', arguments, ',"ms":', i % 90, '}')
FROM fields;

-- The counts of the last month. Each person is at work in one quarter of an hour in four.
INSERT INTO audit_counts
SELECT CASE WHEN person < 0 THEN '' ELSE 'p' || person || '@example.com' END, (extract(epoch FROM now())::bigint / 900 - ago) * 900, 'member', 'earlier', 49, 0, 1
FROM generate_series(1, 30 * 96) AS ago, generate_series(-1, current_setting('bench.people')::int - 1) AS person
WHERE person < 0 OR (person + ago) % 4 = 0;
COMMIT;
