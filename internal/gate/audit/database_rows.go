package audit

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

// maxName is the most of a name that is indexed. It is more than an e-mail address can have.
const maxName = 512

// A key orders the table by time. The replica chooses it, so a row that is sent twice is added once.
type key = [16]byte

// firstKey is the lowest key of a moment. Those of the years that Unix nanoseconds cannot express are at either end.
func firstKey(moment time.Time) (k key) {
	binary.BigEndian.PutUint64(k[:], uint64(max(0, moment.Sub(time.Unix(0, 0)))))
	return k
}

// A row is a record on its way to the database.
type row struct {
	entry
	key     key
	replica string
	waiters []chan<- error
}

func newRow(e entry, replica string) *row {
	r := &row{entry: e, key: firstKey(e.Time), replica: replica}
	rand.Read(r.key[8:])
	r.Arguments, r.Code = nil, "" // the line has them
	return r
}

// needsLease reports whether the row lets a write run.
func (r *row) needsLease() bool { return r.Event == Started }

func (r *row) tell(err error) {
	for _, waiter := range r.waiters {
		waiter <- err
	}
	r.waiters = nil
}

// storable returns a text as PostgreSQL can hold it, which is without NUL and in valid UTF-8.
func storable(text string) string {
	return strings.ReplaceAll(string([]rune(text)), "\x00", "\uFFFD")
}

// name returns a text as an indexed column holds it.
func name(text string) string { return display.Shorten(storable(text), maxName) }

func lowerName(text string) string { return name(strings.ToLower(text)) }

// words returns the values that a person would search for, as JSON writes them. Indexing them is the dearest part of
// a row, so a call pays for it once, with its outcome.
func (r *row) words() string {
	if KindOf(r.Event) == Waiting {
		return ""
	}
	var words strings.Builder
	for member, value := range gjson.ParseBytes(r.line).ForEach {
		switch member.Str {
		case "time", "id", "script", "code", "ms":
		default:
			words.WriteString(value.Raw)
		}
	}
	return strings.ToLower(words.String())
}

// insertRows is one statement, and so one commit. All its other changes follow from the rows that were not there before.
const insertRows = `
WITH lease AS (
	SELECT EXISTS (SELECT FROM replicas WHERE id = $1 AND lease_until > clock_timestamp()) AS holds
), batch AS (
	SELECT * FROM unnest($2::uuid[], $3::bigint[], $4::boolean[], $5::boolean[], $6::text[], $7::text[], $8::text[], $9::text[],
		$10::text[], $11::text[], $12::text[], $13::text[], $14::text[], $15::text[], $16::text[], $17::text[], $18::text[], $19::text[])
		WITH ORDINALITY AS batch (key, period, needs_lease, is_change, call, kind, replica, who,
			principal, role, client, agent, project, folder, tool, script, words, record, position)
), added AS (
	INSERT INTO audit (key, is_change, principal, role, client, agent, project, folder, tool, script, words, record)
	SELECT key, is_change, nullif(principal, ''), nullif(role, ''), nullif(client, ''), nullif(agent, ''), nullif(project, ''),
		nullif(folder, ''), nullif(tool, ''), nullif(script, ''), words, record
	FROM batch WHERE NOT needs_lease OR (SELECT holds FROM lease)
	ON CONFLICT DO NOTHING RETURNING key
), fresh AS (
	SELECT key, period, call, kind, replica, who, role, position FROM batch JOIN added USING (key)
), latest AS (
	SELECT DISTINCT ON (call) call, key, kind, replica FROM fresh WHERE call <> '' AND kind <> '' ORDER BY call, position DESC
), opened AS (
	INSERT INTO audit_open SELECT call, key, replica FROM latest WHERE kind = 'waiting'
	ON CONFLICT (call) DO UPDATE SET key = excluded.key
), ended AS (
	DELETE FROM audit_open WHERE call = ANY (ARRAY(SELECT call FROM latest WHERE kind <> 'waiting'))
), counted AS (
	INSERT INTO audit_counts AS sum
	SELECT principal, period, role, replica,
		count(*) FILTER (WHERE kind = 'done'), count(*) FILTER (WHERE kind = 'refused'), count(*) FILTER (WHERE kind = 'failed')
	FROM fresh, unnest(ARRAY['', nullif(who, '')]) AS principal
	WHERE kind IN ('done', 'refused', 'failed') AND principal IS NOT NULL GROUP BY 1, 2, 3, 4
	ON CONFLICT (principal, period, role, replica) DO UPDATE
	SET ok = sum.ok + excluded.ok, refused = sum.refused + excluded.refused, failed = sum.failed + excluded.failed
)
SELECT holds FROM lease`

// texts returns the row's texts, in the order of insertRows.
func (r *row) texts() [14]string {
	script := ""
	if r.Event == ScriptText {
		script = r.ID
	}
	return [...]string{
		name(r.ID), string(KindOf(r.Event)), r.replica, name(r.Principal), lowerName(r.Principal), lowerName(r.Role), lowerName(r.Client),
		name(Origin{Agent: r.Agent, Principal: r.Principal}.claimedID()), name(r.Project), name(r.Folder), name(r.Tool), name(script),
		r.words(), string(r.line), // JSON has no NUL, and the line is valid UTF-8
	}
}

// insert commits a batch, but leaves out the starts of writes if the replica's lease has lapsed.
func insert(ctx context.Context, conn *pgx.Conn, replica string, batch []*row) (hasLease bool, err error) {
	var keys []key
	var periods []int64
	var needLease, areChanges []bool
	var texts [14][]string
	for _, r := range batch {
		keys, periods = append(keys, r.key), append(periods, periodOf(r.Time))
		needLease, areChanges = append(needLease, r.needsLease()), append(areChanges, r.isChange())
		for column, text := range r.texts() {
			texts[column] = append(texts[column], text)
		}
	}
	arguments := []any{replica, keys, periods, needLease, areChanges}
	for _, column := range texts {
		arguments = append(arguments, column)
	}
	err = conn.QueryRow(ctx, insertRows, arguments...).Scan(&hasLease)
	return hasLease, err
}
