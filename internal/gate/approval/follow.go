package approval

import (
	"context"
	"slices"
)

// Follow passes each call that comes to wait to arrived, until ctx ends. Those that come while
// arrived runs are passed together, if they still wait by then.
func (q *Queue) Follow(ctx context.Context, arrived func([]Approval)) {
	var known []string
	for {
		changed := q.NextChange()
		var waiting []string
		var added []Approval
		for _, approval := range q.Pending() {
			if waiting = append(waiting, approval.ID); !slices.Contains(known, approval.ID) {
				added = append(added, approval)
			}
		}
		if known = waiting; added != nil {
			arrived(added)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
