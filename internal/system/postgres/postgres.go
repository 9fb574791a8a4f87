// Package postgres is the database of a team's hub: its connections, its schema, and the notices that replicas send each other.
//
// The packages that keep state there write their own queries. The tables are in migrations/.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Patience is how long a query that a caller waits for may take, before the database counts as down.
const Patience = 5 * time.Second

// A DB is a pool of connections to a database whose schema is up to date. It reconnects by itself.
type DB struct {
	*pgxpool.Pool
	// Replica is this process's id in the table replicas.
	Replica string

	notices notices
}

// Open connects, and applies the migrations that the database lacks.
func Open(ctx context.Context, address string) (*DB, error) {
	settings, err := pgxpool.ParseConfig(address)
	if err != nil { // its text may hold the password
		return nil, errors.New("the database's address cannot be read; write it as postgres://USER:PASSWORD@HOST/NAME")
	}
	if settings.ConnConfig.ConnectTimeout == 0 {
		settings.ConnConfig.ConnectTimeout = Patience
	}
	pool, err := pgxpool.NewWithConfig(ctx, settings)
	if err == nil {
		if err = pool.Ping(ctx); err != nil {
			pool.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the database; check its address (VANTAGE_DATABASE_URL, or else team.database) and that PostgreSQL is running: %w", err)
	}
	if err := migrate(ctx, pool); err != nil {
		pool.Close()
		return nil, err
	}
	return &DB{Pool: pool, Replica: strings.ToLower(rand.Text()[:8])}, nil
}
