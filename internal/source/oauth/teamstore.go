package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

const (
	// lockLasts outlasts a renewal, and frees the login of a replica that has died during one.
	lockLasts = requestTimeout + 15*time.Second
	lockPoll  = 50 * time.Millisecond
	savePause = 200 * time.Millisecond
)

// A teamStore keeps a login in a row of the team's database. The person is empty for the hub's own login.
type teamStore struct {
	*TeamLogins
	person, source string
}

// purpose binds a sealed login to its row, so that it cannot be opened after being copied to another.
// The address that it is for is inside the seal.
func (s teamStore) purpose() string { return "login\x00" + s.source + "\x00" + s.person }

func (s teamStore) revision() string { return s.revisions.Load().of[[2]string{s.person, s.source}] }

func (s teamStore) read(ctx context.Context) (string, error) {
	var sealed []byte
	err := s.DB.QueryRow(ctx, `SELECT sealed FROM logins WHERE person = $1 AND source = $2`, s.person, s.source).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	return s.open(sealed), databaseFailure(err)
}

// open takes what cannot be opened for no login, so that a new one replaces it.
func (s teamStore) open(sealed []byte) string {
	text, _ := s.Key.Open(s.purpose(), sealed)
	return string(text)
}

func (s teamStore) replace(ctx context.Context, text string) error {
	done, err := s.DB.Exec(ctx, `INSERT INTO logins (person, source, sealed)
		SELECT $1, $2, $3 WHERE $1 = '' OR EXISTS (SELECT FROM people WHERE name = $1 AND NOT revoked FOR SHARE)
		ON CONFLICT (person, source) DO UPDATE SET sealed = excluded.sealed, revision = DEFAULT, created = DEFAULT, locked_by = NULL, locked_until = DEFAULT`,
		s.person, s.source, s.Key.Seal(s.purpose(), []byte(text)))
	if err == nil && done.RowsAffected() == 0 {
		return errors.New("your access to the hub was revoked")
	}
	s.announce(ctx)
	return databaseFailure(err)
}

func (s teamStore) forget(ctx context.Context) (existed bool, err error) {
	done, err := s.DB.Exec(ctx, `DELETE FROM logins WHERE person = $1 AND source = $2`, s.person, s.source)
	s.announce(ctx)
	return done.RowsAffected() > 0, databaseFailure(err)
}

// change locks the row by a column and not by a transaction. So a slow authorization server holds none of the pool's
// connections, and the lock outlasts a restart of the database.
func (s teamStore) change(ctx context.Context, edit func(string, func(string) error) error) error {
	holder := rand.Text()
	defer s.unlock(holder) // also after an error, since only the answer may have been lost
	sealed, revision, err := s.lock(ctx, holder)
	if err != nil {
		return databaseFailure(err)
	}
	return edit(s.open(sealed), func(text string) error { return s.save(revision, text) })
}

// lock waits for the row, and returns nothing if there is none.
func (s teamStore) lock(ctx context.Context, holder string) (sealed []byte, revision int64, err error) {
	for ; ; time.Sleep(lockPoll) {
		var exists bool
		err = s.DB.QueryRow(ctx, `WITH locked AS (
				UPDATE logins SET locked_by = $3, locked_until = now() + $4 WHERE person = $1 AND source = $2 AND locked_until < now() RETURNING sealed, revision)
			SELECT (SELECT sealed FROM locked), coalesce((SELECT revision FROM locked), 0), EXISTS (SELECT FROM logins WHERE person = $1 AND source = $2)`,
			s.person, s.source, holder, lockLasts).Scan(&sealed, &revision, &exists)
		if err != nil || sealed != nil || !exists {
			return sealed, revision, err
		}
	}
}

func (s teamStore) unlock(holder string) {
	_ = s.execBriefly(`UPDATE logins SET locked_until = DEFAULT WHERE person = $1 AND source = $2 AND locked_by = $3`, s.person, s.source, holder) // the lock also lapses
}

// save tries for as long as the hub runs, because the text may hold the only refresh token that still works.
// It changes nothing if the login was replaced or deleted meanwhile.
func (s teamStore) save(revision int64, text string) error {
	sealed := s.Key.Seal(s.purpose(), []byte(text))
	for tries := 0; ; tries++ {
		err := s.execBriefly(`UPDATE logins SET sealed = $4 WHERE person = $1 AND source = $2 AND revision = $3`, s.person, s.source, revision, sealed)
		if err == nil || s.Life.Err() != nil {
			return err
		} else if tries == 0 {
			slog.Warn("a renewed login waits for the database", "source", s.source, "error", err)
		}
		time.Sleep(savePause)
	}
}

func (s teamStore) execBriefly(query string, arguments ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), postgres.Patience)
	defer cancel()
	_, err := s.DB.Exec(ctx, query, arguments...)
	return err
}

// databaseFailure leaves the cause to the log, since it names the database's host and user, and an agent reads the error.
func databaseFailure(err error) error {
	if err == nil {
		return nil
	}
	slog.Warn("cannot reach a login in the database", "error", err)
	return errors.New("the login cannot be reached in the hub's database just now")
}
