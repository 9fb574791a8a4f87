package identity

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

// outageFactor times the interval of rechecks is how long a person keeps access while the provider cannot be asked.
const outageFactor = 6

// A record is what the database says of one named token, or of one sign-in and its person.
// Its times are by this process's clock, so that the clocks of the replicas and the database need not agree.
type record struct {
	// ID is a sign-in's id, or a named token's hash.
	ID, Name     string
	Expires      time.Time
	TokenExpires time.Time // of the token that was looked up

	Role string // of a named token

	Issuer     string
	Groups     []string
	Confirmed  time.Time
	CanRecheck bool
}

// The two halves give the same columns. A token that has no end gets one that no process lives to see.
const (
	selectNamed = `SELECT hash, name, role, '', '{}'::text[], false, now(), now(), coalesce(expires, now() + '100 years'), coalesce(expires, now() + '100 years')
		FROM named_tokens WHERE `
	selectSignIn = `SELECT s.id, p.name, '', p.issuer, p.groups, p.refresh_token IS NOT NULL, now(), p.confirmed, s.expires, `
	fromSignIns  = ` FROM sign_ins s JOIN people p ON p.name = s.person AND NOT p.revoked `
)

func scanRecord(row pgx.CollectableRow) (r record, err error) {
	var now time.Time
	err = row.Scan(&r.ID, &r.Name, &r.Role, &r.Issuer, &r.Groups, &r.CanRecheck, &now, &r.Confirmed, &r.Expires, &r.TokenExpires)
	for _, moment := range []*time.Time{&r.Confirmed, &r.Expires, &r.TokenExpires} {
		*moment = time.Now().Add(moment.Sub(now))
	}
	return r, err
}

// asStranger runs a query that anyone on the network can cause. It gives ErrRefused if the query finds no row.
func (d *Directory) asStranger(ctx context.Context, query func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	select {
	case d.lookups <- struct{}{}:
		defer func() { <-d.lookups }()
		return refusedIfAbsent(query(ctx))
	case <-ctx.Done():
		return ErrDatabase
	}
}

func (d *Directory) readRecord(ctx context.Context, query string, arguments ...any) (found record, err error) {
	err = d.asStranger(ctx, func(ctx context.Context) (err error) {
		rows, _ := d.DB.Query(ctx, query, arguments...)
		found, err = pgx.CollectOneRow(rows, scanRecord)
		return err
	})
	return found, err
}

// lookUp returns the record that a token leads to.
func (d *Directory) lookUp(ctx context.Context, hash string) (record, error) {
	return d.readRecord(ctx, selectNamed+`hash = $1 UNION ALL `+
		selectSignIn+`t.expires`+fromSignIns+`JOIN access_tokens t ON t.sign_in = s.id WHERE t.hash = $1 AND t.expires > now()`, hash)
}

// confirmed reads a record. If its person is due for a recheck, it waits for that, and reads the record again.
func (d *Directory) confirmed(read func() (record, error)) (record, error) {
	found, err := read()
	if err == nil && found.needsRecheck(d.Team()) {
		d.recheck(found.Name)
		return read()
	}
	return found, err
}

// reread returns those of the records that still exist.
func (d *Directory) reread(ctx context.Context, ids []string) ([]record, error) {
	rows, _ := d.DB.Query(ctx, selectNamed+`hash = ANY($1) UNION ALL `+selectSignIn+`s.expires`+fromSignIns+`WHERE s.id = ANY($1)`, ids)
	return pgx.CollectRows(rows, scanRecord)
}

func (r *record) isPerson() bool { return catalog.Principal{Name: r.Name}.IsPerson() }

// isOf reports whether the record is of a person who came from the provider that the team has now.
func (r *record) isOf(team *config.Team) bool {
	return team.OIDC != nil && team.OIDC.Issuer == r.Issuer
}

func (r *record) needsRecheck(team *config.Team) bool {
	return r.CanRecheck && r.isOf(team) && time.Since(r.Confirmed) >= team.OIDC.RecheckEvery()
}

// unchangedFor returns how long time alone can change nothing about the record.
func (r *record) unchangedFor(team *config.Team) time.Duration {
	if !r.isOf(team) {
		return time.Until(r.Expires)
	}
	return min(time.Until(r.Expires), team.OIDC.RecheckEvery()-time.Since(r.Confirmed))
}

// roles is the one place that decides whether a record gives access now. It returns the roles that it gives.
func (r *record) roles(team *config.Team) ([]string, error) {
	switch {
	case time.Until(r.Expires) <= 0:
		return nil, ErrRefused
	case !r.isPerson():
		return []string{r.Role}, nil
	case !r.isOf(team):
		return nil, ErrRefused
	}
	roles, age, every := team.RolesOf(r.Groups), time.Since(r.Confirmed), team.OIDC.RecheckEvery()
	switch {
	case len(roles) == 0, age >= every && !r.CanRecheck:
		return nil, ErrRefused
	case age >= outageFactor*every:
		return nil, ErrProvider // a client keeps its tokens after this error, so it works again when the provider does
	}
	return roles, nil
}
