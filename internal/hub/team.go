package hub

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A Team is what makes a hub one replica of a team's. It is fixed when the replica starts.
type Team struct {
	Settings *config.Team
	DB       *postgres.DB
}

// OpenTeam connects to the database of a home with a [team] table. For any other home it returns nil.
func OpenTeam(ctx context.Context, dir home.Dir) (*Team, error) {
	settings, err := config.Load(dir)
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
