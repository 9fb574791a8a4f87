package identity

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const testIssuer = "https://login.example.com"

var testTeam = &config.Team{OIDC: &config.OIDC{Issuer: testIssuer}, Groups: map[string]string{"design": "member"}}

func TestTheCacheIsTrustedOnlyForAStatedTime(t *testing.T) {
	for what, c := range map[string]struct {
		canRecheck, databaseIsUp bool
		lasts                    time.Duration
	}{
		"without the database":    {true, false, 2 * time.Minute},
		"without a refresh token": {false, true, 10 * time.Minute},
		"without the provider":    {true, true, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			known := newCache()
			began, later := time.Now(), time.Now().Add(24*time.Hour)
			access, err := known.add("hash", record{
				ID: "id", Name: "ann@example.com", Issuer: testIssuer, Groups: []string{"design"}, Confirmed: began, CanRecheck: c.canRecheck, Expires: later, TokenExpires: later,
			}, testTeam)
			for followed := began; err == nil && access.Valid.Err() == nil; known.review(testTeam, followed) {
				if time.Sleep(reviewEvery); c.databaseIsUp {
					followed = time.Now()
				}
			}
			if _, found := known.get("hash"); found || (time.Since(began)-c.lasts).Abs() > reviewEvery {
				t.Errorf("%s, access lasted %s: %v", what, time.Since(began), err)
			}
		})
	}
}

func TestWhatIsTakenFromClaims(t *testing.T) {
	for _, c := range []struct {
		claims, groupsClaim, name string
		groups                    []string
	}{
		{`{"email":"Ann@Example.com","groups":["b","a",1]}`, "groups", "ann@example.com", []string{"a", "b"}},
		{`{"preferred_username":"ann@corp.example","realm_access":{"roles":["a"]}}`, "realm_access.roles", "ann@corp.example", []string{"a"}},
		{`{"preferred_username":"ann","https://example.com/groups":"a"}`, "https://example.com/groups", "ann@login.example.com", []string{"a"}},
		{`{"email":"boss@example.com","email_verified":"false","preferred_username":"boss@example.com"}`, "groups", "user-6b86b273ff@login.example.com", nil},
		{`{"email":"\u212aim@example.com"}`, "groups", "user-6b86b273ff@login.example.com", nil},
		{`{"email":"ann~2@example.com","email_verified":{}}`, "groups", "user-6b86b273ff@login.example.com", nil},
	} {
		var stated claims
		if err := json.Unmarshal([]byte(c.claims), &stated); err != nil {
			t.Fatal(err)
		}
		account := Account{Issuer: testIssuer, Subject: "1"}
		if account.take(stated, c.groupsClaim); account.proposeName(1) != c.name || !slices.Equal(account.Groups, c.groups) {
			t.Errorf("%s gives %s in %q", c.claims, account.proposeName(1), account.Groups)
		}
	}
	if !(claims{"_claim_names": map[string]any{"groups": "src1"}}).leavesOut("groups") {
		t.Error("a group overage goes unnoticed")
	}
}

// newPeople returns a directory whose people each have a client, and the token of each, which it has checked once.
func newPeople(t testing.TB, count int) (*Directory, []string) {
	db, err := postgres.Open(t.Context(), testkit.StartPostgres(t).URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	if _, err := db.Exec(t.Context(), `WITH numbers AS (SELECT n::text FROM generate_series(0, $1::int - 1) n),
		p AS (INSERT INTO people (name, issuer, subject, groups) SELECT n || '@example.com', $2, n, '{design}' FROM numbers),
		s AS (INSERT INTO sign_ins (id, person, kind, expires) SELECT n, n || '@example.com', 'client', now() + '1 day' FROM numbers)
		INSERT INTO access_tokens SELECT encode(sha256(('vmcp_at_' || n)::bytea), 'hex'), n, now() + '1 hour' FROM numbers`, count, testIssuer); err != nil {
		t.Fatal(err)
	}
	d, tokens := New(Options{DB: db, Settings: func() *config.Config { return &config.Config{Team: testTeam} }}), make([]string, count)
	for i := range tokens {
		tokens[i] = fmt.Sprint(accessPrefix, i)
		if _, err := d.Check(t.Context(), tokens[i]); err != nil {
			t.Fatal(err)
		}
	}
	d.follow(t.Context())
	d.review()
	return d, tokens
}

func TestAKnownTokenCostsNoQueryAndASlowRevocationIsSeen(t *testing.T) {
	d, tokens := newPeople(t, 3)
	slow, _ := d.DB.Begin(t.Context())
	defer slow.Rollback(t.Context()) //nolint:errcheck // after a failure, the database could otherwise never be closed
	// This is a sign-out, since two revocations of people would wait for each other to drop their grants.
	if _, err := slow.Exec(t.Context(), `DELETE FROM sign_ins WHERE id = '0'`); err != nil {
		t.Fatal(err)
	}
	if _, err := d.SetRevoked(t.Context(), "1@example.com", true); err != nil { // it begins later, and is seen first
		t.Fatal(err)
	}
	queries := d.DB.Stat().AcquireCount()
	if _, err := d.Check(t.Context(), tokens[0]); err != nil || d.DB.Stat().AcquireCount() != queries {
		t.Errorf("a known token took %d queries: %v", d.DB.Stat().AcquireCount()-queries, err)
	}
	if err := slow.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	d.follow(t.Context())
	for i, want := range []error{ErrRefused, ErrRefused, nil} {
		if _, err := d.Check(t.Context(), tokens[i]); !errors.Is(err, want) {
			t.Errorf("person %d gets %v", i, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, count := range []int{1000, 100_000} {
		d, tokens := newPeople(b, count)
		for name, work := range map[string]func(i int){
			"check":  func(i int) { _, _ = d.Check(b.Context(), tokens[i%count]) },
			"follow": func(int) { d.follow(b.Context()) },
			"review": func(int) { d.review() },
			"after an outage": func(int) {
				d.follower.oldestOpen = 0
				d.follow(b.Context())
			},
		} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					work(i)
				}
			})
		}
	}
}
