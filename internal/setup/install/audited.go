package install

import (
	"context"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

// Audited returns the target such that each change which it makes is passed to record, as an event of the audit log.
func (t Target) Audited(record func(event, what string)) Target {
	type change = func(context.Context, Setup) (string, error)
	recording := func(event string, run change) change {
		return func(ctx context.Context, setup Setup) (string, error) {
			setup.Changed = func(what string) { record(event, t.Title+": "+what) }
			return run(ctx, setup)
		}
	}
	t.Install, t.Uninstall = recording(audit.Installed, t.Install), recording(audit.Uninstalled, t.Uninstall)
	return t
}
