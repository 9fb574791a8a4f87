package cli

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/diagnose"
)

func (a *app) diagnoseMode() mode {
	return mode{"diagnose", "check every link from clients to sources, changing nothing: JSON, then the fix for each failure", func(ctx context.Context) error {
		setup, broken := a.setupDespiteConfig()
		silenceTrials()
		diagnosis := diagnose.Run(ctx, setup, hubToDiagnose(setup.Home), broken)
		encoded, err := rawjson.Marshal(diagnosis)
		if err != nil {
			return err
		}
		sayData(display.JSON(encoded))
		for _, problem := range diagnosis.Problems {
			note("\n%s: %s\n  %s", problem.Link, display.Line(problem.Problem), problem.Fix)
		}
		if len(diagnosis.Problems) == 0 {
			note("No problem was found.")
		}
		if diagnosis.IsBroken() {
			return errReported
		}
		return nil
	}}
}

// hubToDiagnose reaches a running hub of any version, and neither starts nor replaces one.
func hubToDiagnose(dir home.Dir) diagnose.Hub {
	status := func(ctx context.Context, sources []string) (status tools.Status, err error) {
		var result catalog.Result
		client := socket.Client{Home: dir, Caller: catalog.Caller{Agent: "diagnose", Only: sources}, Unversioned: true}
		if err = client.Ask(ctx, socket.MethodTool, socket.ToolCall{Name: "vantage_status"}, &result.Wire); err == nil {
			json.Unmarshal([]byte(result.Text()), &status, socket.Lenient()) //nolint:errcheck // another version may answer otherwise
		}
		return status, err
	}
	return diagnose.Hub{Socket: dir.Path(socket.SocketFile), Lock: dir.Path(socket.LockFile), Status: status}
}
