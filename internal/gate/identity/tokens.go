package identity

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

// A Token is a named token as the owner sees it. Its value is shown once, and only its hash is stored.
type Token struct {
	catalog.Principal `json:",embed"` //nolint:staticcheck // it knows only an older version of this library
	Created           time.Time       `json:"created"`
	Expires           time.Time       `json:"expires,omitzero"`
}

// NewTokenValue returns the secret of a new named token.
func NewTokenValue() string { return newSecret(namedPrefix) }

// NameTaken is the error for a second token of one name.
func NameTaken(name string) error {
	return fmt.Errorf("a token is already named %s; revoke it first, or choose another name", name)
}

func withPatience() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), postgres.Patience)
}

// List returns the named tokens that work, the oldest first.
func (d *Directory) List() ([]Token, error) {
	ctx, cancel := withPatience()
	defer cancel()
	rows, _ := d.DB.Query(ctx, `SELECT name, role, created, expires FROM named_tokens WHERE expires IS NULL OR expires > now() ORDER BY created, name`)
	tokens, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (token Token, err error) {
		err = row.Scan(&token.Name, &token.Role, &token.Created, (*zeronull.Timestamptz)(&token.Expires))
		return token, err
	})
	return tokens, hideCause(err)
}

// Add stores a named token.
func (d *Directory) Add(token Token, hash string) error {
	ctx, cancel := withPatience()
	defer cancel()
	if _, err := d.DB.Exec(ctx, `DELETE FROM named_tokens WHERE name = $1 AND expires <= now()`, token.Name); err != nil {
		return hideCause(err)
	}
	added, err := d.DB.Exec(ctx, `INSERT INTO named_tokens (name, role, hash, created, expires) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		token.Name, token.Role, hash, token.Created, zeronull.Timestamptz(token.Expires))
	if err == nil && added.RowsAffected() == 0 {
		return NameTaken(token.Name)
	}
	return hideCause(err)
}

// Revoke ends a named token on every replica, and reports whether there was one.
func (d *Directory) Revoke(name string) (found bool, err error) {
	ctx, cancel := withPatience()
	defer cancel()
	deleted, err := d.DB.Exec(ctx, `DELETE FROM named_tokens WHERE name = $1`, name)
	if err != nil {
		return false, hideCause(err)
	}
	d.announce(ctx)
	return deleted.RowsAffected() > 0, nil
}

// Expire does nothing, because [Directory.Run] ends the tokens whose time is up.
func (d *Directory) Expire() {}
