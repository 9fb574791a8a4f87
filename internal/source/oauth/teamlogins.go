package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/system/teamkey"
)

// loginsTopic is also announced by the trigger that deletes a revoked person's logins.
const loginsTopic = "logins"

// TeamLogins are the upstream logins of a team's hub, sealed in its database. It must be loaded before it is used.
type TeamLogins struct {
	DB  *postgres.DB
	Key *teamkey.Key
	// Life ends when the process is about to.
	Life context.Context
	// URL is the hub's address as browsers reach it.
	URL string

	loading   sync.Mutex
	revisions atomic.Pointer[revisions]
}

// revisions says which logins exist, so that a call needs no query to find out.
type revisions struct {
	of     map[[2]string]string // by person and source
	digest string
}

// Load learns which logins exist.
func (t *TeamLogins) Load(ctx context.Context) error {
	t.loading.Lock()
	defer t.loading.Unlock()
	ctx, cancel := context.WithTimeout(ctx, postgres.Patience)
	defer cancel()
	// Revisions only grow, so no change leaves both the count and the sum as they were.
	next := &revisions{of: map[[2]string]string{}}
	err := t.DB.QueryRow(ctx, `SELECT concat(count(*), ' ', sum(revision)) FROM logins`).Scan(&next.digest)
	if known := t.revisions.Load(); err != nil || known != nil && known.digest == next.digest {
		return err
	}
	var person, source string
	var revision int64
	rows, _ := t.DB.Query(ctx, `SELECT person, source, revision FROM logins`)
	_, err = pgx.ForEachRow(rows, []any{&person, &source, &revision}, func() error {
		next.of[[2]string{person, source}] = strconv.FormatInt(revision, 10)
		return nil
	})
	if err == nil {
		t.revisions.Store(next)
	}
	return err
}

// Follow calls changed after a login was made or deleted on any replica. It returns when Life ends.
func (t *TeamLogins) Follow(changed func()) {
	var told *revisions
	t.DB.Watch(t.Life, loginsTopic, func() {
		if err := t.Load(t.Life); err != nil {
			slog.Debug("cannot learn of new logins", "error", err)
		} else if now := t.revisions.Load(); now != told {
			told = now
			changed()
		}
	})
}

func (t *TeamLogins) announce(ctx context.Context) {
	t.DB.Announce(ctx, loginsTopic)
	_ = t.Load(ctx) // so that this replica knows at once; if it fails, Follow catches up
}

// Link is the page of a team's hub at which the account's login begins. It holds no secret, and works only for its person.
func (a Account) Link() string {
	link := a.Team.URL + "/logins/" + a.Name
	if a.Person != "" {
		link += "?as=" + url.QueryEscape(a.Person)
	}
	return link
}

// A LoginStatus is one login as the console shows it.
type LoginStatus struct {
	Source string `json:"source"`
	// Shared is set for the hub's own login.
	Shared   bool      `json:"shared"`
	LoggedIn bool      `json:"logged_in"`
	Since    time.Time `json:"since,omitzero"`
	Link     string    `json:"link"`
}

// AccountFor returns the login of a source that a person may make or delete: their own or, for an admin, the hub's.
// Only its team's part is filled in.
func (t *TeamLogins) AccountFor(settings *config.Config, viewer catalog.Principal, source string) (Account, error) {
	account := Account{Name: source, Team: t, Login: settings.LoginOf(source)}.Of(viewer)
	grant := cmp.Or(settings.Servers[source].OAuth.Grant, settings.APIs[source].OAuth.Grant)
	switch {
	case !viewer.IsPerson() || !account.CanLogIn() || grant == config.ClientCredentials || !settings.AccessOf(viewer.Role).Reaches(source):
		return account, fmt.Errorf("you have no source named %.40q that takes a login", source)
	case account.Login == config.SharedLogin && !strings.EqualFold(viewer.Role, config.AdminRole):
		return account, fmt.Errorf("everybody shares the login of %s, so only an admin can change it", source)
	}
	return account, nil
}

// List returns the logins that a person may make or delete.
func (t *TeamLogins) List(ctx context.Context, settings *config.Config, viewer catalog.Principal) (list []LoginStatus, err error) {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(settings.Servers)), slices.Sorted(maps.Keys(settings.APIs))) {
		account, refused := t.AccountFor(settings, viewer, name)
		if refused != nil {
			continue
		}
		status := LoginStatus{Source: name, Shared: account.Login == config.SharedLogin, Link: account.Link()}
		var sealed []byte
		err := t.DB.QueryRow(ctx, `SELECT sealed, created FROM logins WHERE person = $1 AND source = $2`, account.Person, account.key()).Scan(&sealed, &status.Since)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return nil, databaseFailure(err)
		}
		var stored storedLogin
		_ = json.Unmarshal([]byte(teamStore{t, account.Person, account.key()}.open(sealed)), &stored) // what cannot be read is no login
		status.LoggedIn = stored.RefreshToken != "" || stored.AccessToken != "" && !passed(stored.Expiry)
		list = append(list, status)
	}
	return list, nil
}

// SignOut deletes one of the logins that [TeamLogins.List] returns.
func (t *TeamLogins) SignOut(ctx context.Context, settings *config.Config, viewer catalog.Principal, source string) error {
	account, err := t.AccountFor(settings, viewer, source)
	if err == nil {
		_, err = account.Forget(ctx)
	}
	return err
}
