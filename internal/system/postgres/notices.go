package postgres

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// PollEvery is the longest that a change goes unseen when its notice is lost, as it is while a connection is down.
const PollEvery = 5 * time.Second

const channel = "vantage_changed"

// notices wakes the watchers of each topic.
type notices struct {
	listen   sync.Once
	mu       sync.Mutex
	watchers map[string][]chan struct{}
}

// Announce tells every replica that something under a topic has changed. A notice only wakes them, so a lost one
// costs a delay and nothing else. It is too slow to send for each call.
func (db *DB) Announce(ctx context.Context, topic string) {
	db.Exec(ctx, `SELECT pg_notify($1, $2)`, channel, topic) //nolint:errcheck // watchers also poll
}

// Watch calls reload whenever the topic is announced, and at least once in PollEvery. It returns when life ends.
func (db *DB) Watch(life context.Context, topic string, reload func()) {
	woken := make(chan struct{}, 1)
	n := &db.notices
	n.mu.Lock()
	if n.watchers == nil {
		n.watchers = map[string][]chan struct{}{}
	}
	n.watchers[topic] = append(n.watchers[topic], woken)
	n.mu.Unlock()
	n.listen.Do(func() { go db.keepListening(life) })
	for poll := time.Tick(PollEvery); ; {
		select {
		case <-life.Done():
			return
		case <-woken:
		case <-poll:
		}
		if err := panics.Catch(reload); err != nil {
			slog.Error("cannot follow the database", "topic", topic, "error", err)
		}
	}
}

func (db *DB) keepListening(life context.Context) {
	for life.Err() == nil {
		slog.Debug("the database's notices have stopped", "error", db.listenUntilLost(life))
		select {
		case <-life.Done():
		case <-time.After(time.Second):
		}
	}
}

func (db *DB) listenUntilLost(life context.Context) error {
	pooled, err := db.Acquire(life)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer conn.Close(life)
	if _, err := conn.Exec(life, "LISTEN "+channel); err != nil {
		return err
	}
	for {
		notice, err := conn.WaitForNotification(life)
		if err != nil {
			db.Reset() // if the server has restarted, each of the other connections would fail one query
			return err
		}
		db.notices.wake(notice.Payload)
	}
}

func (n *notices) wake(topic string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, woken := range n.watchers[topic] {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}
