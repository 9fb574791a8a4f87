package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
)

// flowLasts is how long a person may take at the authorization server.
const flowLasts = 10 * time.Minute

// ErrNoFlow means that an answer belongs to no login that this browser has under way.
var ErrNoFlow = errors.New("this browser has no such login under way; it may have ended already, or have taken more than ten minutes")

// A TeamLogin is a login through the pages of a team's hub. Between two of them its state is in the database,
// so that any replica can serve the next.
type TeamLogin struct {
	Client
	// Visitor is the person who is signed in to the hub, and Session tells their browser from all others.
	Visitor, Session string
}

// CallbackURL is the redirect address of the source. Each source has its own, so that one's authorization server
// cannot have a code sent to it that another's has issued.
func (a Account) CallbackURL() string { return a.Team.URL + "/logins/" + a.Name + "/callback" }

// Begin returns the authorization server's page, to which the browser must go.
func (l TeamLogin) Begin(ctx context.Context, resource Resource) (page string, err error) {
	f, found, err := l.newFlow(ctx, resource)
	if err != nil {
		return "", err
	}
	f.Redirect = l.CallbackURL()
	if err := l.identify(ctx, f, found, "web"); err != nil {
		return "", fmt.Errorf("%.500w. The hub's operator can register an app there with the redirect address %s, and name it in oauth.client_id", err, f.Redirect)
	}
	return l.keep(ctx, f)
}

// Continue takes what the browser has brought back. It returns the page for another round, or "" once the login is stored.
func (l TeamLogin) Continue(ctx context.Context, answer url.Values) (page string, err error) {
	var sealed []byte
	err = l.Team.DB.QueryRow(ctx, `DELETE FROM login_flows WHERE person = $1 AND source = $2 AND secret = $3 AND expires > now() RETURNING sealed`,
		l.Visitor, l.key(), l.secret(answer.Get("state"))).Scan(&sealed)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", databaseFailure(err)
	}
	f := new(flow)
	if text, err := l.Team.Key.Open(l.purpose(), sealed); err != nil || json.Unmarshal(text, f) != nil {
		return "", ErrNoFlow
	}
	switch done, err := l.advance(ctx, f, answer); {
	case err != nil:
		return "", err
	case done:
		return "", l.storeLogin(ctx, f)
	}
	return l.keep(ctx, f)
}

// keep begins the flow's next round.
func (l TeamLogin) keep(ctx context.Context, f *flow) (page string, err error) {
	page = l.nextPage(f)
	text, err := json.Marshal(f)
	if err != nil {
		return "", err
	}
	_, err = l.Team.DB.Exec(ctx, `INSERT INTO login_flows (person, source, secret, sealed, expires) VALUES ($1, $2, $3, $4, now() + $5)
		ON CONFLICT (person, source) DO UPDATE SET secret = excluded.secret, sealed = excluded.sealed, expires = excluded.expires`,
		l.Visitor, l.key(), l.secret(f.State), l.Team.Key.Seal(l.purpose(), text), flowLasts)
	return page, databaseFailure(err)
}

func (l TeamLogin) secret(state string) []byte {
	sum := sha256.Sum256([]byte(l.Session + "\x00" + state))
	return sum[:]
}

// purpose names the account too, so that a login which was begun as a person's own never ends as the shared one.
func (l TeamLogin) purpose() string {
	return "login flow\x00" + l.key() + "\x00" + l.Visitor + "\x00" + l.Person
}
