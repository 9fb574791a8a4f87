package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene"
)

// withScene reaches the 3D hosts directly, so that the answer does not depend on a hub.
func (a *app) withScene(use func(*scene.Source) error) error {
	settings, err := config.Load(a.home)
	if err != nil {
		return err
	}
	source := scene.New(scene.Options{Home: a.home, Settings: settings.Scene})
	defer source.Close()
	if err := use(source); err != nil {
		return reportFailure(string(failure.From(err).Envelope()))
	}
	return nil
}

func (a *app) pingMode() mode {
	return mode{"ping", "exit with 0 only if a 3D host's bridge answers", func(ctx context.Context) error {
		return a.withScene(func(source *scene.Source) error {
			answer, err := source.Ping(ctx)
			if err != nil {
				return err
			}
			return sayJSON(answer)
		})
	}}
}

func (a *app) waitBridgeMode(root *cobra.Command) mode {
	timeout := root.Flags().Duration("timeout", time.Minute, "with --wait-bridge-ready: give up after this `DURATION`")
	return mode{"wait-bridge-ready", "wait until a 3D host can run scripts", func(ctx context.Context) error {
		return a.withScene(func(source *scene.Source) error {
			// The last attempt runs to its end, so that the error names a link and not the deadline.
			for deadline := time.Now().Add(*timeout); ; time.Sleep(50 * time.Millisecond) {
				err := source.Ready(ctx)
				if err == nil {
					say("A 3D host is ready.")
					return nil
				}
				if time.Now().After(deadline) {
					cause := failure.From(err)
					cause.Message = fmt.Sprintf("not ready after %v: %s", *timeout, cause.Message)
					return cause
				}
			}
		})
	}}
}
