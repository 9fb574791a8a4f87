package owner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

// A definitionStore keeps what is known of each source. The mutex of Definitions guards it.
type definitionStore interface {
	// read fails with fs.ErrNotExist for a source of which nothing is known.
	read(source string, into *definitionsFile) error
	// write fails with errOutdated if another replica has written since. Then read gives what that one wrote.
	write(source string, file *definitionsFile) error
}

var errOutdated = errors.New("another replica has changed the definitions")

// definitionFiles is the store of one person's hub.
type definitionFiles struct{ home home.Dir }

func (f definitionFiles) read(source string, into *definitionsFile) error {
	return home.ReadJSON(f.home.Path("definitions", source+".json"), 1, into)
}

func (f definitionFiles) write(source string, file *definitionsFile) error {
	return home.WriteJSON(f.home.Path("definitions", source+".json"), file)
}

const definitionsTopic = "definitions"

// definitionRows is the store of a team's hub. It reads from a copy, so that a changed tool is noticed while the database is away.
type definitionRows struct {
	life   context.Context
	db     *postgres.DB
	copies map[string]definitionRow // by source
}

type definitionRow struct {
	Source   string
	Revision int64
	Body     []byte
}

// Share keeps the definitions in a team's database instead of the home. It must be called before any is recorded.
func (d *Definitions) Share(life context.Context, db *postgres.DB) error {
	rows := &definitionRows{life: life, db: db, copies: map[string]definitionRow{}}
	d.store = rows
	if err := d.follow(rows); err != nil {
		return fmt.Errorf("cannot read what is known of the sources' tools: %w", err)
	}
	go db.Watch(life, definitionsTopic, func() { d.follow(rows) }) //nolint:errcheck // it is tried again
	return nil
}

// follow takes over what other replicas have written, and saves what this one could not.
func (d *Definitions) follow(rows *definitionRows) error {
	d.mu.Lock()
	sources, revisions := rows.known()
	d.mu.Unlock()
	changed, err := rows.fetch(sources, revisions)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, row := range changed {
		rows.copy(row)
		d.settle(row.Source)
	}
	for source := range d.unsaved {
		d.settle(source)
	}
	return nil
}

func (r *definitionRows) known() (sources []string, revisions []int64) {
	for source, row := range r.copies {
		sources, revisions = append(sources, source), append(revisions, row.Revision)
	}
	return sources, revisions
}

// fetch returns the rows that are not at one of these revisions.
func (r *definitionRows) fetch(sources []string, revisions []int64) ([]definitionRow, error) {
	ctx, cancel := context.WithTimeout(r.life, postgres.Patience)
	defer cancel()
	rows, _ := r.db.Query(ctx, `SELECT source, revision, body FROM definitions
		WHERE (source, revision) NOT IN (SELECT * FROM unnest($1::text[], $2::bigint[]))`, sources, revisions)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[definitionRow])
}

func (r *definitionRows) copy(row definitionRow) {
	if row.Revision > r.copies[row.Source].Revision {
		r.copies[row.Source] = row
	}
}

func (r *definitionRows) read(source string, into *definitionsFile) error {
	row, found := r.copies[source]
	if !found {
		return fs.ErrNotExist
	}
	return json.Unmarshal(row.Body, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func (r *definitionRows) write(source string, file *definitionsFile) error {
	ctx, cancel := context.WithTimeout(r.life, postgres.Patience)
	defer cancel()
	row := definitionRow{Source: source, Revision: r.copies[source].Revision + 1}
	row.Body, _ = rawjson.Marshal(file) // every field can be encoded
	written, err := r.db.Exec(ctx, `INSERT INTO definitions AS old VALUES ($1, $2, $3)
		ON CONFLICT (source) DO UPDATE SET revision = $2, body = $3 WHERE old.revision < $2`, row.Source, row.Revision, row.Body)
	if err == nil && written.RowsAffected() == 0 {
		if err = r.db.QueryRow(ctx, `SELECT revision, body FROM definitions WHERE source = $1`, source).Scan(&row.Revision, &row.Body); err == nil {
			r.copy(row)
			return errOutdated
		}
	}
	if err != nil {
		slog.Warn("cannot save what is known of a source's tools", "source", source, "error", err)
		return errors.New("the team's database does not answer; try again")
	}
	r.copy(row)
	r.db.Announce(ctx, definitionsTopic)
	return nil
}
