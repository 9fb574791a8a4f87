package postgres

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Each migration is applied once, in the order of the names. One that has been released is never edited.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate works in one transaction under a lock, so replicas that start together apply each migration once, and a
// crash leaves the schema as it was.
func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	known, _ := fs.Glob(migrations, "migrations/*.sql")
	err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('vantage-mcp migrations'));
			CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT 'migrations/' || name FROM migrations`)
		applied, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return err
		}
		for _, name := range applied {
			if !slices.Contains(known, name) {
				return fmt.Errorf("a newer vantage-mcp has applied %s; upgrade this one", name)
			}
		}
		for _, name := range known {
			if slices.Contains(applied, name) {
				continue
			}
			statements, _ := migrations.ReadFile(name)
			if _, err := tx.Exec(ctx, string(statements)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if _, err := tx.Exec(ctx, `INSERT INTO migrations (name) VALUES (replace($1, 'migrations/', ''))`, name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot bring the database's tables up to date, for which the hub's user must be able to create tables, as the database's owner is: %w", err)
	}
	return nil
}
