package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/importer"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
)

// importProject copies a project's servers to its file, has the owner trust that, and only then starts each and takes it
// out of its client's file. Wherever it stops, running it again goes on from there.
func (a *app) importProject(ctx context.Context, setup install.Setup, clients []string) (failed error) {
	if len(clients) > 0 {
		if _, err := install.Select(setup, clients); err != nil {
			return err
		}
	}
	found, err := a.projectToEdit(ctx)
	if err != nil {
		return err
	}
	plan, err := importer.NewProjectPlan(setup, found, clients)
	if err != nil {
		return err
	}
	for _, problem := range plan.Problems {
		note("%v", problem)
		failed = errReported
	}
	for _, move := range plan.Moves {
		say("%s, from %s, goes to %s.", move.Source, strings.Join(move.Clients(), " and "), config.ProjectFileName)
	}
	for _, stay := range plan.Skips {
		say("%s stays in %s: %s", display.Line(stay.Name), stay.Client, display.Line(stay.Reason))
	}
	if len(plan.Moves) == 0 {
		say("There is no server to move in %s.", display.Line(found.Root))
	}
	if len(plan.Moves) == 0 || setup.DryRun {
		return failed
	}
	if err := plan.WriteProjectFile(setup, found); err != nil {
		return err
	}
	if err := a.trustIfNeeded(ctx); err != nil {
		return fmt.Errorf("%w\nThe servers are in %s, and still in their clients' files. Run this again to finish", err, config.ProjectFileName)
	}
	for _, move := range plan.Moves {
		if err := a.hub().Ask(ctx, socket.MethodReady, move.Source, nil); err != nil {
			note("%s is still in its client's file too, because %v\nMend that, and run this again.", move.Source, err)
			failed = errReported
			continue
		}
		done, err := move.LeaveProjectClients(setup)
		if done != "" {
			say("%s", done)
			a.record(ctx, audit.Configured, "imported the source "+move.Source+" to "+project.Path(found.Root))
		}
		if err != nil {
			note("%v", err)
			failed = errReported
		}
	}
	return failed
}

func (a *app) trustIfNeeded(ctx context.Context) error {
	var review owner.Review
	if err := a.hub().Ask(ctx, socket.MethodReview, nil, &review); err != nil || review.File == project.Trusted {
		return err
	}
	say("")
	showReview(review)
	return a.trust(ctx, review)
}
