// Package replicas lets the processes of a team's hub work together.
//
// Each holds a lease in the database (lease.go). Each principal has a home on one of them (homes.go).
// They reach each other over a link that only holders of the team's key can use (link.go, question.go).
package replicas

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/system/teamkey"
)

const greetingPatience = 2 * time.Second

// A Set is one replica's view of all of them.
type Set struct {
	// ID names this replica for as long as its process lives.
	ID string

	db *postgres.DB
	// reserved is for the lease alone, so that slow queries of others cannot make it lapse.
	reserved *pgxpool.Pool
	link     *link
	lease    lease
	hello    *Question[struct{}, struct{}]
	address  string
	// stopRenewing returns when the last renewal is over.
	stopRenewing func()

	reading sync.Mutex // keeps an older list of peers from replacing a newer one
	mu      sync.Mutex
	peers   map[string]*peer
}

// A peer is another replica that is listed in the database.
type peer struct {
	address string
	term    int
	// listed ends soon after the replica has left or lost its lease, and with it every request that waits for the replica.
	listed context.Context
	remove context.CancelFunc
}

// New returns a replica that the others do not know until [Set.Join].
func New(db *postgres.DB, key *teamkey.Key) (*Set, error) {
	link, err := newLink(key)
	if err != nil {
		return nil, err
	}
	settings := db.Config()
	settings.MinConns, settings.MinIdleConns, settings.MaxConns = 0, 0, 2
	reserved, err := pgxpool.NewWithConfig(context.Background(), settings)
	if err != nil {
		return nil, err
	}
	s := &Set{ID: db.Replica, db: db, reserved: reserved, link: link, peers: map[string]*peer{}}
	s.lease.term, s.lease.endTerm = context.WithCancelCause(context.Background())
	link.server.Handler = http.HandlerFunc(s.receive)
	s.hello = NewQuestion(s, "hello", func(ctx context.Context, _ struct{}) (struct{}, error) { return struct{}{}, s.readPeers(ctx) })
	return s, nil
}

// Handle serves the requests that other replicas send with [Set.Do].
func (s *Set) Handle(pattern string, handler http.Handler) { s.link.routes.Handle(pattern, handler) }

// Join opens the link at a host and a port, either of which may be left out, and takes a lease that is renewed until [Set.Leave].
func (s *Set) Join(ctx context.Context, listen string) error {
	host, err := s.db.LocalHost(ctx)
	if err == nil {
		s.address, err = s.link.listen(listen, host)
	}
	if err != nil {
		return fmt.Errorf("cannot open the link to the other replicas; check team.link: %w", err)
	}
	if err := s.renew(ctx); err != nil {
		s.link.close()
		return fmt.Errorf("cannot take a lease in the database: %w", err)
	}
	renewing, stop := context.WithCancel(context.Background())
	var renewals sync.WaitGroup
	renewals.Go(panics.Guard(func() { s.keepLease(renewing) }, nil))
	s.stopRenewing = func() {
		stop()
		renewals.Wait()
	}
	slog.Info("the replica has joined", "link", s.address)
	if silent := s.tellOthers(ctx); len(silent) > 0 {
		slog.Warn("some replicas do not answer; unless they have just died, check team.link and the firewall", "replicas", silent)
	}
	return nil
}

// Leave gives up the lease, which frees this replica's principals at once, and closes the link.
func (s *Set) Leave() {
	s.stopRenewing()
	s.lease.end()
	ctx, cancel := context.WithTimeout(context.Background(), renewalPatience)
	defer cancel()
	s.reserved.Exec(ctx, `DELETE FROM replicas WHERE id = $1`, s.ID) //nolint:errcheck // then the lease lapses
	s.tellOthers(ctx)
	s.link.close()
	s.reserved.Close()
}

// tellOthers has the other replicas read the list of replicas now, and returns those that do not answer.
func (s *Set) tellOthers(ctx context.Context) (silent []string) {
	ctx, cancel := context.WithTimeout(ctx, greetingPatience)
	defer cancel()
	_, silent = s.hello.AskAll(ctx, struct{}{})
	return silent
}

// Others returns the ids of the other replicas. One that has died is among them until its lease lapses.
func (s *Set) Others() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.peers))
}

// findPeer asks the database about a replica that is not known, since it may just have joined.
func (s *Set) findPeer(ctx context.Context, id string) *peer {
	known := func() *peer {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.peers[id]
	}
	if known() == nil {
		s.readPeers(ctx) //nolint:errcheck // then it stays unknown
	}
	return known()
}

func (s *Set) readPeers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewalPatience)
	defer cancel()
	s.reading.Lock()
	defer s.reading.Unlock()
	listed := map[string]peer{}
	var id string
	var row peer
	rows, _ := s.reserved.Query(ctx, `SELECT id, address, term FROM replicas WHERE id <> $1`, s.ID)
	if _, err := pgx.ForEachRow(rows, []any{&id, &row.address, &row.term}, func() error { listed[id] = row; return nil }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, known := range s.peers {
		if now, isListed := listed[id]; !isListed || now.term != known.term {
			delete(s.peers, id)
			time.AfterFunc(renewEvery, known.remove) // its last answers may still be on their way
		}
	}
	for id, added := range listed {
		if s.peers[id] == nil {
			added.listed, added.remove = context.WithCancel(context.Background())
			s.peers[id] = &added
		}
	}
	return nil
}
