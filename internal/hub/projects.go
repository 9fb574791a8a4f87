package hub

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi"
)

// A worktree is one in which somebody works, or has just worked. The reloader's lock guards it.
type worktree struct {
	project     *catalog.Project
	sources     map[string]*configured
	connections int
	lastLeft    time.Time
}

// withoutSources are the requests that are no reason to start a project's sources.
var withoutSources = []socket.Method{
	socket.MethodStop, socket.MethodSync, socket.MethodRecord, socket.MethodAddress, socket.MethodVant, socket.MethodApprovals, socket.MethodDecide,
	socket.MethodReview, socket.MethodTrust, socket.MethodTrusted,
}

// enterProject gives a request's caller its project, and has that project's sources exist for as long as the request lasts.
func (h *hub) enterProject(r *socket.Request) {
	found := h.projects.Find(r.Caller.Folder)
	if r.Caller.Project = found; found == nil || slices.Contains(withoutSources, r.Method) {
		return
	}
	h.reloader.mu.Lock()
	defer h.reloader.mu.Unlock()
	w := h.reloader.worktrees[found.Worktree()]
	if w == nil {
		w = &worktree{project: found}
		h.reloader.worktrees[found.Worktree()] = w
		h.applyWorktree(w)
	}
	w.connections++
	context.AfterFunc(r.Context, func() {
		h.reloader.mu.Lock()
		defer h.reloader.mu.Unlock()
		w.connections--
		w.lastLeft = time.Now()
	})
}

// applyWorktree gives a worktree the sources of the version that is trusted. The caller holds the reloader's lock.
func (h *hub) applyWorktree(w *worktree) {
	var specs []spec
	w.project = h.projects.Renamed(w.project)
	if trust := h.projects.TrustOf(w.project); trust != nil && project.CheckRoot(w.project.Root) == nil && h.life.Err() == nil {
		specs = h.outsideSpecs(h.settings.Load(), trust.File.Tables(), &config.Worktree{Project: w.project, SearchPath: trust.SearchPath})
	}
	if len(specs)+len(w.sources) > 0 {
		w.sources = h.replaceSources(w.sources, specs, func(sources []catalog.Source) { h.catalog.SetProjectSources(w.project, sources) })
	}
}

// applyTrust follows the owner's decision on a project's file. A source that is gone leaves no login, cache or grant
// behind for a later one of its name.
func (h *hub) applyTrust(changed *catalog.Project, removed []string) {
	h.reloader.mu.Lock()
	for _, w := range h.reloader.worktrees {
		if w.project.ID == changed.ID {
			h.applyWorktree(w)
		}
	}
	h.reloader.mu.Unlock()
	for _, name := range removed {
		key := catalog.SourceKey(name, changed)
		h.gate.Approvals.LapseSource(key)
		mcpserver.Forget(h.Home, key)
		openapi.Forget(h.Home, key)
		if _, err := (oauth.Account{Home: h.Home, Secrets: h.secrets, Name: name, Project: changed}).Forget(h.life); err != nil {
			slog.Warn("the login of a removed source is still stored", "source", key, "error", err)
		}
	}
	h.catalog.Changed() // the policy may have, so clients' lists may too
}

// closeLeftWorktrees ends the sources of worktrees that everybody has left. A call can outlive its connection,
// so they stay for as long as a call may wait for approval and then run.
func (h *hub) closeLeftWorktrees() {
	limits := h.settings.Load().Limits
	h.reloader.mu.Lock()
	defer h.reloader.mu.Unlock()
	for key, w := range h.reloader.worktrees {
		if w.connections == 0 && time.Since(w.lastLeft)-limits.ApprovalTTL.Duration > limits.CallTimeout.Duration {
			delete(h.reloader.worktrees, key)
			h.catalog.SetProjectSources(w.project, nil)
			h.closeAll(w.sources)
		}
	}
}

// projectStatus returns nil for a caller that is in no project.
func (h *hub) projectStatus(caller *catalog.Caller) *project.Status {
	if caller.Project == nil {
		return nil
	}
	return new(h.projects.Propose(caller.Project).Status(h.secrets))
}

func (h *hub) reviewProject(_ context.Context, caller *catalog.Caller, _ any) (any, error) {
	return h.owner.ReviewProject(caller.Project)
}

func (h *hub) decideTrust(_ context.Context, caller *catalog.Caller, decision owner.TrustDecision) (any, error) {
	return h.owner.DecideTrust(caller.Project, decision)
}

func (h *hub) trustedFile(_ context.Context, caller *catalog.Caller, _ any) (any, error) {
	answer := socket.TrustedFile{Project: caller.Project}
	if trust := h.projects.TrustOf(caller.Project); trust != nil {
		answer.Text = trust.Text
	}
	return answer, nil
}
