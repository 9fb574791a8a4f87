package scene

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

// maxAgents bounds the memory of who uses which host. An agent that is forgotten is asked to choose again.
const maxAgents = 10_000

// hosts knows which hosts are open, and which one each agent works in.
type hosts struct {
	folder   string
	patience bridge.Patience
	presence *presence

	scanning sync.Mutex
	attached map[string]*bridge.Host // by the announcement's path; guarded by scanning

	mu     sync.Mutex
	chosen map[string]choice // by agent
}

// A choice is the host that an agent works in. It may have closed.
type choice struct {
	host *bridge.Host
	// replaced is set until the agent has been told that this host took the place of its own.
	replaced bool
}

// open returns the hosts that are open now, oldest first. If there is none, the error says why.
func (h *hosts) open(ctx context.Context) ([]*bridge.Host, error) {
	found := 0
	defer func() { // once the lock is free
		for range found {
			h.presence.note(&h.presence.opened)
		}
	}()
	h.scanning.Lock()
	defer h.scanning.Unlock()
	maps.DeleteFunc(h.attached, func(_ string, host *bridge.Host) bool { return host.IsClosed() })
	var problem error = bridge.Unavailable(bridge.ProcessLink, "no 3D host is open").
		WithNext("Call vantage_start. A Blender that is open already needs the add-on: the owner runs `vantage-mcp install blender`.")
	for _, announcement := range bridge.Announcements(h.folder) {
		if h.attached[announcement.Path] != nil {
			continue
		}
		// Not the caller's context: its end must not hide a host, and leave another looking like the only one.
		host, err := bridge.Attach(context.WithoutCancel(ctx), announcement, h.patience, func() { h.presence.note(&h.presence.closed) })
		if err == nil {
			h.attached[announcement.Path] = host
			found++
		} else if bridge.ProcessExists(announcement.PID) {
			problem = err
		}
	}
	if len(h.attached) == 0 {
		return nil, problem
	}
	return slices.SortedFunc(maps.Values(h.attached), func(a, b *bridge.Host) int { return cmp.Compare(a.Started, b.Started) }), nil
}

// pick returns the host that an agent's call goes to: the one it names, else the one it used before, else
// the only one. It also reports whether that has replaced a host that ended, unknown to the agent.
func (h *hosts) pick(ctx context.Context, agent string, pid int) (host *bridge.Host, replaced bool, err error) {
	chosen := h.current(agent)
	previous := chosen.host
	if previous != nil && !previous.IsClosed() && (pid == 0 || pid == previous.PID && !chosen.replaced) {
		return previous, chosen.replaced, nil
	}
	open, err := h.open(ctx)
	if err != nil {
		return nil, false, err
	}
	if host, err = choose(open, previous, pid); err != nil {
		return nil, false, err
	}
	replaced = previous != nil && pid == 0
	h.bind(agent, choice{host, replaced})
	return host, replaced, nil
}

func choose(open []*bridge.Host, previous *bridge.Host, pid int) (*bridge.Host, error) {
	var unclear *failure.Error
	switch named := slices.IndexFunc(open, func(host *bridge.Host) bool { return host.PID == pid }); {
	case named >= 0:
		return open[named], nil
	case pid != 0:
		unclear = bridge.Unavailable(bridge.ProcessLink, "host %d is not open", pid)
	case previous != nil && slices.ContainsFunc(open, func(host *bridge.Host) bool { return host.Outlived(previous) }):
		// That one is no restart of the agent's host: it holds somebody else's scene.
		unclear = bridge.Unavailable(bridge.ProcessLink, "%s, which you worked in, has ended", previous)
	case len(open) > 1:
		unclear = failure.New(failure.Conflict, "%d hosts are open, and the call names none", len(open))
	default:
		return open[0], nil
	}
	evidence, _ := unclear.Evidence.(map[string]any)
	if evidence == nil {
		evidence = map[string]any{}
	}
	pids := make([]int, len(open))
	for i, host := range open {
		pids[i] = host.PID
	}
	evidence["hosts"] = pids
	return nil, unclear.WithEvidence(evidence).
		WithNext("vantage_status shows each host's file. Pass host=PID once, and later calls stay with it; or call vantage_start.")
}

func (h *hosts) current(agent string) choice {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.chosen[agent]
}

func (h *hosts) bind(agent string, chosen choice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.chosen) >= maxAgents {
		clear(h.chosen)
	}
	h.chosen[agent] = chosen
}

// sweep removes the announcements of hosts that crashed.
func (h *hosts) sweep() {
	h.scanning.Lock()
	defer h.scanning.Unlock()
	for _, announcement := range bridge.Announcements(h.folder) {
		// An attached host may be in a sandbox, where its process has another id.
		if host := h.attached[announcement.Path]; host == nil && !bridge.ProcessExists(announcement.PID) {
			announcement.Remove()
		}
	}
}

func (h *hosts) close() {
	h.scanning.Lock()
	attached := h.attached
	h.attached = map[string]*bridge.Host{}
	h.scanning.Unlock()
	for _, host := range attached {
		host.Detach()
	}
}
