package identity

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

var (
	// ErrNoGroup means that the provider knows someone who is in none of the groups that have a role.
	ErrNoGroup = errors.New("the account is in no group that may use this hub")
	// ErrRevoked means that an admin or the operator has shut a person out.
	ErrRevoked = errors.New("the account's access to this hub has been revoked")
)

// A Person is someone who has signed in at least once.
type Person struct {
	Name string `json:"name"`
	// Roles follow from the groups that the provider last stated.
	Roles      []string  `json:"roles"`
	Revoked    bool      `json:"revoked"`
	LastSignIn time.Time `json:"last_sign_in"`
}

// Admit records what the provider says of someone who has just signed in there, and returns their name.
func (d *Directory) Admit(ctx context.Context, account Account) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	hasRole, sealed := len(d.Team().RolesOf(account.Groups)) > 0, d.sealRefreshToken(account)
	for attempt := 1; ; attempt++ {
		var revoked bool
		err := d.DB.QueryRow(ctx, `UPDATE people SET groups = $3, refresh_token = coalesce($4, refresh_token), confirmed = now(), last_sign_in = now()
			WHERE issuer = $1 AND subject = $2 RETURNING name, revoked`, account.Issuer, account.Subject, account.Groups, sealed).Scan(&name, &revoked)
		switch {
		case err != nil && !errors.Is(err, pgx.ErrNoRows):
			return "", hideCause(err)
		case revoked:
			return "", ErrRevoked
		case !hasRole:
			return "", ErrNoGroup
		case err == nil:
			d.follow(ctx)
			return name, nil
		}
		// If the name is another person's, nothing is inserted, and the next attempt tries the next name.
		if _, err := d.DB.Exec(ctx, `INSERT INTO people (name, issuer, subject, groups) VALUES ($1, $2, $3, '{}') ON CONFLICT DO NOTHING`,
			account.proposeName(attempt), account.Issuer, account.Subject); err != nil {
			return "", hideCause(err)
		}
	}
}

var plainAddress = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[a-z0-9_][a-z0-9._+-]{0,63}@[a-z0-9][a-z0-9.-]{0,99}$`)
})

// proposeName returns a name for someone who is new. It is only a label, and is kept whatever becomes of their address.
// From the second attempt on it has a ~, which no first attempt can have.
func (a Account) proposeName(attempt int) string {
	host := "provider"
	if issuer, err := url.Parse(a.Issuer); err == nil && plainAddress().MatchString("a@"+issuer.Hostname()) {
		host = issuer.Hostname()
	}
	name := "user-" + Hash(a.Subject)[:10] + "@" + host
	for _, candidate := range []string{a.Email, a.Username, a.Username + "@" + host} {
		// Only ASCII is folded, since a letter such as the Kelvin sign would become another person's k.
		if folded := strings.ToLower(candidate); len(folded) == len(candidate) && plainAddress().MatchString(folded) {
			name = folded
			break
		}
	}
	if attempt > 1 {
		name = strings.Replace(name, "@", fmt.Sprintf("~%d@", attempt), 1)
	}
	return name
}

// People returns up to limit people whose name holds the text, in the order of their names.
func (d *Directory) People(ctx context.Context, search string, limit int) ([]Person, error) {
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	team := d.Team()
	rows, _ := d.DB.Query(ctx, `SELECT name, issuer, groups, revoked, last_sign_in FROM people WHERE strpos(name, lower($1)) > 0 ORDER BY name LIMIT $2`, search, limit)
	people, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (person Person, err error) {
		var known record
		if err = row.Scan(&person.Name, &known.Issuer, &known.Groups, &person.Revoked, &person.LastSignIn); known.isOf(team) {
			person.Roles = team.RolesOf(known.Groups)
		}
		return person, err
	})
	return people, hideCause(err)
}

// SetRevoked shuts a person out on every replica, or lets them sign in again. It reports whether the person is known.
func (d *Directory) SetRevoked(ctx context.Context, name string, revoked bool) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	err = pgx.BeginFunc(ctx, d.DB, func(tx pgx.Tx) error {
		updated, err := tx.Exec(ctx, `UPDATE people SET revoked = $2 WHERE name = $1`, name, revoked)
		if found = updated.RowsAffected() > 0; err == nil && revoked {
			_, err = tx.Exec(ctx, `DELETE FROM sign_ins WHERE person = $1`, name)
		}
		return err
	})
	if err != nil {
		return false, hideCause(err)
	}
	d.announce(ctx)
	return found, nil
}
