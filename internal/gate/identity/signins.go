package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

// SessionAge is how long a browser stays signed in.
const SessionAge = 7 * 24 * time.Hour

// A kind is a value of the column sign_ins.kind.
type kind string

const (
	console kind = "console"
	code    kind = "code"
	client  kind = "client"
)

// maxSignIns is how many of each kind one person may have. One more ends the one that was renewed longest ago.
var maxSignIns = map[kind]int{console: 20, code: 10, client: 50}

// change runs work in a transaction that holds the person's row. So one person's changes happen one at a time, and
// none can slip past a revocation.
func (d *Directory) change(ctx context.Context, person string, work func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	err := pgx.BeginFunc(ctx, d.DB, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `SELECT FROM people WHERE name = $1 AND NOT revoked FOR NO KEY UPDATE`, person).Scan(); err != nil {
			return err
		}
		return work(ctx, tx)
	})
	return refusedIfAbsent(err)
}

func refusedIfAbsent(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrRefused
	}
	return hideCause(err)
}

// makeRoom leaves room for one more sign-in of a kind.
func makeRoom(ctx context.Context, tx pgx.Tx, person string, of kind) error {
	_, err := tx.Exec(ctx, `DELETE FROM sign_ins WHERE id IN (SELECT id FROM sign_ins WHERE person = $1 AND kind = $2 ORDER BY renewed DESC OFFSET $3)`,
		person, of, maxSignIns[of]-1)
	return err
}

func newSignInID() string { return strings.ToLower(rand.Text()[:16]) }

// BeginSession signs a browser in, and returns its cookie.
func (d *Directory) BeginSession(ctx context.Context, person string) (cookie string, err error) {
	cookie = newSecret(cookiePrefix)
	return cookie, d.change(ctx, person, func(ctx context.Context, tx pgx.Tx) error {
		if err := makeRoom(ctx, tx, person, console); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `WITH added AS (INSERT INTO sign_ins (id, person, kind, expires) VALUES ($1, $2, $3, now() + $4) RETURNING id, expires)
			INSERT INTO access_tokens (hash, sign_in, expires) SELECT $5, id, expires FROM added`, newSignInID(), person, console, SessionAge, Hash(cookie))
		return err
	})
}

// A Client is an MCP client that a person has let in.
type Client struct {
	ID string `json:"id"`
	// Name is what the client called itself.
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Renewed is when it last got a token, which a client in use does every hour.
	Renewed time.Time `json:"renewed"`
}

// Clients returns a person's clients, the one that was renewed last first.
func (d *Directory) Clients(ctx context.Context, person string) ([]Client, error) {
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	rows, _ := d.DB.Query(ctx, `SELECT id, client_name, created, renewed FROM sign_ins WHERE person = $1 AND kind = $2 AND expires > now() ORDER BY renewed DESC`, person, client)
	clients, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Client])
	return clients, hideCause(err)
}

// EndSignIn signs one of a person's clients or browsers out, and reports whether it was signed in.
func (d *Directory) EndSignIn(ctx context.Context, person, id string) (found bool, err error) {
	return d.endSignIns(ctx, `DELETE FROM sign_ins WHERE person = $1 AND id = $2`, person, id)
}

// EndByToken ends the sign-in to which a cookie, an access token or a refresh token belongs. Whoever has one may do so.
func (d *Directory) EndByToken(ctx context.Context, token string) error {
	_, err := d.endSignIns(ctx, `DELETE FROM sign_ins WHERE id = (SELECT sign_in FROM access_tokens WHERE hash = $1) OR family_hash = $2`, Hash(token), Hash(familyOf(token)))
	return err
}

func (d *Directory) endSignIns(ctx context.Context, statement string, arguments ...any) (found bool, err error) {
	err = d.asStranger(ctx, func(ctx context.Context) error {
		deleted, err := d.DB.Exec(ctx, statement, arguments...)
		found = deleted.RowsAffected() > 0
		return err
	})
	if found {
		d.announce(ctx)
	}
	return found, err
}
