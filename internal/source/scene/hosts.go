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

// maxAgents limits how many agents' hosts are remembered. An agent that is forgotten is asked to choose again.
const maxAgents = 10_000

// hosts knows which hosts are open, and which one each agent works in.
type hosts struct {
	folder   string
	timeouts bridge.Timeouts
	counter  *hostCounter

	scanning sync.Mutex
	attached map[string]*bridge.Host // by the announcement's path; guarded by scanning

	mu       sync.Mutex
	bindings map[string]binding // by agent
}

// A binding is the host that an agent works in. It may have closed.
type binding struct {
	host *bridge.Host
	// replaced is set until the agent has been told that this host took the place of its own.
	replaced bool
	// number counts the times that the agent has gone to another host. bind sets it.
	number int
}

// open returns the hosts that are open now, oldest first. If there is none, the error says why.
func (h *hosts) open(ctx context.Context) ([]*bridge.Host, error) {
	found := 0
	// The counter's callback may call back into this source, so it runs once the lock is free.
	defer func() {
		for range found {
			h.counter.noteOpened()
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
		// The caller's cancellation is ignored here. Otherwise it could hide one host, and another would look like the only one.
		host, err := bridge.Attach(context.WithoutCancel(ctx), announcement, h.timeouts, h.counter.noteClosed)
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
// the only one. It also reports whether the agent has yet to be told that this host replaces one that ended.
func (h *hosts) pick(ctx context.Context, agent string, pid int) (host *bridge.Host, replaced bool, err error) {
	bound := h.current(agent)
	previous := bound.host
	if previous != nil && !previous.IsClosed() && (pid == 0 || pid == previous.PID && !bound.replaced) {
		return previous, bound.replaced, nil
	}
	open, err := h.open(ctx)
	if err != nil {
		return nil, false, err
	}
	if host, err = choose(open, previous, pid); err != nil {
		return nil, false, err
	}
	replaced = previous != nil && pid == 0
	h.bind(agent, binding{host: host, replaced: replaced})
	return host, replaced, nil
}

// choose picks among the open hosts, and fails where the pick would be a guess.
func choose(open []*bridge.Host, previous *bridge.Host, pid int) (*bridge.Host, error) {
	var unclear *failure.Error
	switch named := slices.IndexFunc(open, func(host *bridge.Host) bool { return host.PID == pid }); {
	case named >= 0:
		return open[named], nil
	case pid != 0:
		unclear = bridge.Unavailable(bridge.ProcessLink, "host %d is not open", pid)
	case previous != nil && slices.ContainsFunc(open, func(host *bridge.Host) bool { return host.Outlived(previous) }):
		// A host that was open beside the agent's own is not a restart of it, and holds somebody else's scene.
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

func (h *hosts) current(agent string) binding {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.bindings[agent]
}

func (h *hosts) bind(agent string, bound binding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.bindings) >= maxAgents {
		clear(h.bindings)
	}
	previous := h.bindings[agent]
	if bound.number = previous.number; bound.host != previous.host {
		bound.number++
	}
	h.bindings[agent] = bound
}

// removeDeadAnnouncements removes the announcements of hosts that crashed.
func (h *hosts) removeDeadAnnouncements() {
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
