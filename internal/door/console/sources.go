package console

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene"
)

const maxWarnings = 20

type sourceView struct {
	Name string `json:"name"`
	// Key tells a project's source from others of its name. It is empty for the owner's sources.
	Key     string        `json:"key,omitzero"`
	State   catalog.State `json:"state"`
	Builtin bool          `json:"builtin"`
	IsAPI   bool          `json:"is_api"`
	Tools   int           `json:"tools"`
	Hidden  int           `json:"hidden"`
	Changed int           `json:"changed"`
	// Digest is that of the changed tools.
	Digest string `json:"digest"`
	// Held names those of them that keep a stricter category until the owner has seen the change.
	Held []string `json:"held"`

	Error    string   `json:"error"`
	Next     string   `json:"next"`
	Command  string   `json:"command"`
	Sandbox  string   `json:"sandbox"`
	LogFile  string   `json:"log_file"`
	Warnings []string `json:"warnings"`
}

func (c *Console) viewSource(src *catalog.SourceTools, settings *config.Config, access *config.Access) sourceView {
	listing, changes, redact := src.Listing(), c.Owner.Definitions.Changes(src), c.Owner.Secrets.Redact
	source := sourceView{
		Name: listing.Name, State: listing.State, Builtin: listing.Builtin, Tools: len(src.Entries), Changed: len(changes), Digest: owner.Digest(changes),
		Error: redact(listing.Problem), Next: redact(listing.Next), Command: redact(listing.Command), Sandbox: listing.Sandbox,
	}
	if _, err := os.Stat(listing.LogFile); err == nil { // a command that was not found has written none
		source.LogFile = listing.LogFile
	}
	if src.Project != nil {
		source.Key = src.Key()
	}
	_, source.IsAPI = settings.APIs[listing.Name]
	for _, change := range changes {
		if change.Held != "" {
			source.Held = append(source.Held, change.Tool)
		}
	}
	// A source that is up takes no calls either while the gate has paused it.
	if paused := c.Tools.Gate.Paused(src, nil); paused != "" && source.State != catalog.Failed && source.State != catalog.NeedsLogin {
		source.State, source.Error = catalog.Failed, redact(paused)
		source.Next = cmp.Or(source.Next, "Calls are let through again shortly. If you have mended the cause, try again now.")
	}
	for _, entry := range src.Entries {
		if policy.PlanFor(access, entry, entry.Category).Usual().Decision == config.Deny {
			source.Hidden++
		}
		if warning := entry.Warning(); warning != "" && len(source.Warnings) < maxWarnings {
			source.Warnings = append(source.Warnings, entry.Public+": "+warning)
		}
	}
	return source
}

func (c *Console) src(name string) (*catalog.SourceTools, error) {
	if _, src := c.Tools.Catalog.SnapshotWith(name); src != nil {
		return src, nil
	}
	return nil, fmt.Errorf("there is no longer a source named %q", name)
}

func (c *Console) retrySource(r request) (any, error) {
	name, err := bodyOf[string](r)
	if err == nil {
		_, err = c.src(name)
	}
	switch {
	case err != nil:
		return nil, err
	case c.Team == nil:
		return c.retryHere(name), nil
	}
	return maps.Collect(askAnswering(r.Context(), c, c.ask.retry, name)), nil
}

func (c *Console) retryHere(name string) (done struct{}) {
	if src, err := c.src(name); err == nil {
		c.Tools.Gate.Retry(src)
		for _, other := range c.Tools.Catalog.ProjectSources() {
			if other.Key() == name && other.Source != src.Source { // the same source in another worktree
				c.Tools.Gate.Retry(other)
			}
		}
		c.Tools.Catalog.Changed()
	}
	return done
}

// showHosts looks for the 3D applications that are open, also those that no agent has used since the hub started.
func (c *Console) showHosts(r request) (any, error) {
	src, err := c.src(scene.Name)
	if err != nil {
		return nil, err
	}
	return src.Source.(catalog.StatusReporter).Report(r.Context(), caller()), nil
}

func (c *Console) showPicture(r request) (any, error) {
	picture := c.Tools.LatestPicture()
	if picture == nil {
		return nil, errors.New("no picture has been taken")
	}
	r.response.Header().Set("Content-Type", picture.MIMEType)
	r.response.Write(picture.Data) //nolint:errcheck // the browser has left
	return answered{}, nil
}

// takePicture takes it of the host that the owner chose. Chaos Vantage has only one, which has no number.
func (c *Console) takePicture(r request) (any, error) {
	var form struct {
		Host int `json:"host,omitzero"`
	}
	if err := json.UnmarshalRead(r.Body, &form); err != nil {
		return nil, err
	}
	arguments, _ := json.Marshal(form)
	result, err := c.Tools.Invoke(r.Context(), gate.Request{Caller: caller(), Name: "vantage_snapshot", Arguments: arguments})
	result.Release()
	if failure.Is(err, failure.DeniedByPolicy) {
		return nil, errors.New("your policy denies vantage_snapshot, which takes the picture; allow it under Tools")
	}
	return nil, err
}
