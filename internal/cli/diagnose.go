package cli

import (
	"context"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/diagnose"
)

func (a *app) diagnoseMode() mode {
	return mode{"diagnose", "check every link from clients to sources, changing nothing: JSON, then the fix for each failure", func(ctx context.Context) error {
		setup, broken := a.setupDespiteConfig()
		silenceTrials()
		diagnosis := diagnose.Run(ctx, setup, broken)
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
