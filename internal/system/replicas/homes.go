package replicas

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// ErrNoHome means that every replica is draining or without a lease.
var ErrNoHome = errors.New("no replica takes new work")

// HomeOf returns the id of a principal's home. One that has none gets this replica or, if that is draining, another.
// The answer stands until that replica hands the principal over, releases it or is removed, so it can be cached.
func (s *Set) HomeOf(ctx context.Context, principal string) (home string, err error) {
	if _, err := s.db.Exec(ctx, `INSERT INTO homes (principal, replica)
		SELECT $1, id FROM replicas WHERE NOT draining AND lease_until > now() ORDER BY id = $2 DESC, random() LIMIT 1 FOR KEY SHARE
		ON CONFLICT DO NOTHING`, principal, s.ID); err != nil {
		return "", err
	}
	err = s.db.QueryRow(ctx, `SELECT replica FROM homes WHERE principal = $1`, principal).Scan(&home)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", ErrNoHome
	}
	return home, err
}

// Successor picks the replica that is to take one of this one's principals.
func (s *Set) Successor(ctx context.Context) (id string, err error) {
	err = s.db.QueryRow(ctx, `SELECT id FROM replicas WHERE id <> $1 AND NOT draining AND lease_until > now() ORDER BY random() LIMIT 1`, s.ID).Scan(&id)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", ErrNoHome
	}
	return id, err
}

// HandOver makes another replica the home of one of this one's principals.
func (s *Set) HandOver(ctx context.Context, principal, successor string) error {
	_, err := s.db.Exec(ctx, `UPDATE homes SET replica = $3 WHERE principal = $1 AND replica = $2`, principal, s.ID, successor)
	return err
}

// Release leaves a principal without a home, if its home is this replica.
func (s *Set) Release(ctx context.Context, principal string) error {
	_, err := s.db.Exec(ctx, `DELETE FROM homes WHERE principal = $1 AND replica = $2`, principal, s.ID)
	return err
}
