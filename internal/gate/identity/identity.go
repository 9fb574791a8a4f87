// Package identity knows who may use a team's hub: named tokens, people, and the sign-ins of their browsers and clients.
//
// All of it is in the database, with tokens as hashes. Start at [Directory.Check], which answers from a cache (cache.go)
// that follows the database (follow.go). A person comes from the provider (provider.go, people.go), and is confirmed
// there again from time to time (recheck.go). The pages and endpoints through which they sign in are in door/signin.
package identity

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/system/teamkey"
)

// A token's prefix says what it is for. It is part of what is hashed, so one kind cannot be passed off as another.
const (
	namedPrefix   = "vmcp_"
	accessPrefix  = "vmcp_at_"
	refreshPrefix = "vmcp_rt_"
	cookiePrefix  = "cookie_"
)

// maxLookups is how many unknown tokens are looked up at once, so that a flood of them leaves connections for the log.
const maxLookups = 2

var (
	// ErrRefused means that a token, code or cookie opens nothing. Any other error means that the hub cannot tell now.
	ErrRefused = errors.New("it is wrong, has expired, or was revoked")
	// errConfigChanged is no ErrRefused, so that a client keeps its tokens in case the change was a slip.
	errConfigChanged = errors.New("a change of the hub's config has just taken this account's access; ask an admin whether that was meant")
	// ErrDatabase stands in for the database's own error, which is logged, because anyone may be shown this one.
	ErrDatabase = errors.New("the hub cannot reach its database; try again in a moment")
)

// Access is what a token or a cookie proves.
type Access struct {
	Principal catalog.Principal
	// Roles are all the roles of the principal. The first is Principal.Role, under which its calls run.
	Roles []string
	// SignIn tells a person's browsers and clients apart. It stays the same when a client renews its token.
	SignIn string
	// Valid ends when this access does, or when the roles change.
	Valid context.Context
}

// Options is what a Directory needs. A command that only manages tokens and people gives DB and Settings.
type Options struct {
	DB *postgres.DB
	// Settings returns the config as it is now.
	Settings func() *config.Config
	Key      *teamkey.Key
	Provider *Provider
	// Forget drops what this replica holds for a named token that has ended, so that no later one inherits it.
	Forget func(name string)
}

// A Directory is one process's view of who has access. A replica must also call [Directory.Run].
type Directory struct {
	Options
	cache    *cache
	follower follower
	lookups  chan struct{}
	rechecks singleflight.Group
}

// New returns a directory with an empty cache.
func New(options Options) *Directory {
	return &Directory{Options: options, cache: newCache(), lookups: make(chan struct{}, maxLookups)}
}

// Team returns the [team] table as it is now. If the table has been taken out, no person has access.
func (d *Directory) Team() *config.Team {
	if settings := d.Settings(); settings != nil && settings.Team != nil {
		return settings.Team
	}
	return &config.Team{}
}

// Check returns what a bearer token proves. Only a token that this replica has not seen costs a query.
func (d *Directory) Check(ctx context.Context, token string) (Access, error) {
	if !strings.HasPrefix(token, namedPrefix) {
		return Access{}, ErrRefused
	}
	return d.check(ctx, Hash(token))
}

// CheckCookie is Check for a browser's session.
func (d *Directory) CheckCookie(ctx context.Context, cookie string) (Access, error) {
	if !strings.HasPrefix(cookie, cookiePrefix) {
		return Access{}, ErrRefused
	}
	return d.check(ctx, Hash(cookie))
}

func (d *Directory) check(ctx context.Context, hash string) (Access, error) {
	if access, found := d.cache.get(hash); found {
		return access, nil
	}
	found, err := d.confirmed(func() (record, error) { return d.lookUp(ctx, hash) })
	if err != nil {
		return Access{}, err
	}
	return d.cache.add(hash, found, d.Team())
}

// Hash is how a token is stored.
func Hash(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

func newSecret(prefix string) string { return prefix + rand.Text() + rand.Text() }

// databaseWarnings keeps an outage from filling the log with a line for each request.
var databaseWarnings = rate.Sometimes{Interval: 10 * time.Second}

// hideCause logs an error of the database, and returns ErrDatabase in its place.
func hideCause(err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(err, context.Canceled) {
		databaseWarnings.Do(func() { slog.Warn("sign-in cannot use the database", "error", err) })
	}
	return ErrDatabase
}
