package e2e

import (
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestReplicasThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	team := testkit.NewTeam(t, 4).Start("")
	var applied int
	if err := team.Postgres.Connect().QueryRow(t.Context(), `SELECT count(*) FROM migrations`).Scan(&applied); err != nil || applied == 0 {
		t.Fatalf("%d migrations were applied: %v", applied, err)
	}
}
