package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/teamkey"
)

// A Team is what makes a hub one replica of a team's. It is fixed when the replica starts.
type Team struct {
	Settings *config.Team
	DB       *postgres.DB
	// Key is nil until LoadKey.
	Key *teamkey.Key
	// Replicas is set by [Run].
	Replicas *replicas.Set
}

// OpenTeam connects to the database of a home with a [team] table. For any other home it returns nil.
func OpenTeam(ctx context.Context, dir home.Dir) (*Team, error) {
	settings, err := config.InForce(dir)
	if err != nil || settings.Team == nil {
		return nil, err
	}
	address, err := secrets.New(dir).Expand(cmp.Or(os.Getenv("VANTAGE_DATABASE_URL"), settings.Team.Database))
	if err != nil {
		return nil, err
	}
	if address == "" {
		return nil, errors.New("a team's hub needs a database; set database under [team], or VANTAGE_DATABASE_URL")
	}
	db, err := postgres.Open(ctx, address)
	if err != nil {
		return nil, err
	}
	return &Team{Settings: settings.Team, DB: db}, nil
}

// LoadKey reads the team's key from the environment. It refuses any but the one with which the database was first used.
func (t *Team) LoadKey(ctx context.Context) error {
	key, err := teamkey.Parse(os.Getenv(teamkey.Variable))
	if err != nil {
		return err
	}
	ours, first := key.Derive("fingerprint"), []byte(nil)
	if err := t.DB.QueryRow(ctx, `INSERT INTO team_key (fingerprint) VALUES ($1)
		ON CONFLICT (only_row) DO UPDATE SET only_row = true RETURNING fingerprint`, ours).Scan(&first); err != nil {
		return fmt.Errorf("cannot check %s against the database: %w", teamkey.Variable, err)
	}
	if !bytes.Equal(ours, first) {
		return fmt.Errorf("%s is not the key that this database was set up with; give this replica the same key as the others", teamkey.Variable)
	}
	t.Key = key
	return nil
}
