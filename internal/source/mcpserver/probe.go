package mcpserver

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

const (
	// maxCompared keeps a server whose list differs at each start from being listed again and again.
	maxCompared = 64
	// A probe that hangs delays the start of a client's instance by no more than this.
	probeWaitLimit = 10 * time.Second
)

// isProbe reports whether this is the instance that serves no client. It runs the server just long enough to list
// its tools, or to check that it works.
func (inst *instance) isProbe() bool { return inst.group != nil && inst.client == nil }

// awaitListed waits until the probe has listed the tools and its process has exited.
func (inst *instance) awaitListed(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeWaitLimit)
	defer cancel()
	for {
		changed := inst.Catalog.NextChange()
		inst.mu.Lock()
		// A probe that has failed is not waited for, as it may hang again.
		busy := inst.session != nil || inst.problem.cause == "" && (inst.starting != nil || inst.toolSet == nil && !inst.group.needsClient())
		inst.mu.Unlock()
		if !busy {
			inst.awaitExit()
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// compareLists runs the probe again if a client's instance has started with different tools, because the server may
// have been updated. The instance's own list cannot be used instead: it may be meant for its client alone.
func (p *perClient) compareLists(inst *instance) {
	if p.needsClient() {
		return
	}
	p.probe.Retry() // the instance has started, so a probe that failed may work now
	own, known := inst.currentTools().tools, p.probe.currentTools().tools
	if slices.EqualFunc(own, known, isSameTool) {
		return
	}
	digest := sha256.New()
	for _, tool := range slices.Concat(own, known) {
		fmt.Fprintln(digest, tool.Definition())
	}
	key := [sha256.Size]byte(digest.Sum(nil))
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.compared[key] && len(p.compared) < maxCompared {
		p.compared[key] = true
		p.probe.startInBackground(checkOnly)
	}
}
