package approval

import (
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
)

// Limits narrow a grant to calls with certain arguments. The zero value narrows nothing.
type Limits struct {
	// Where has patterns for arguments, as a rule does.
	Where map[string]string `json:"where,omitempty"`
	// Folder and Site are patterns too. If either is set, every path of a call must match Folder, and every URL Site.
	Folder string `json:"folder,omitzero"`
	Site   string `json:"site,omitzero"`
}

// String is empty if nothing is narrowed.
func (l Limits) String() string {
	var parts []string
	if l.Folder != "" {
		parts = append(parts, "every path in "+l.Folder)
	}
	if l.Site != "" {
		parts = append(parts, "every URL on "+l.Site)
	}
	if len(l.Where) > 0 {
		parts = append(parts, where.Describe(l.Where))
	}
	return strings.Join(parts, ", ")
}

func (l Limits) admit(r *request) bool {
	if len(l.Where) > 0 {
		if conditions, err := where.Parse(l.Where); err != nil || !conditions.Allow(r.arguments) {
			return false
		}
	}
	if l.Folder == "" && l.Site == "" {
		return true
	}
	places := r.places()
	return places.Code == "" && len(places.Paths)+len(places.URLs) > 0 && r.arguments.AllMatch(places.Paths, l.Folder) && r.arguments.AllMatch(places.URLs, l.Site)
}

// A request is a call for which a grant is sought. It caches what it finds out, so it serves one search.
type request struct {
	entry     *catalog.Entry
	call      *catalog.Call
	arguments *where.Call
	trails    *trails
	found     *where.Places
	// approvesOwn is whether the caller is a person who may approve their own calls.
	approvesOwn bool
	// beyondAuthor is what [Queue.BeyondAuthor] says of the call.
	beyondAuthor *catalog.Script
}

func (q *Queue) requestFor(entry *catalog.Entry, call *catalog.Call) *request {
	r := &request{entry: entry, call: call, arguments: where.NewCall(entry, call), trails: &q.trails, approvesOwn: q.ApprovesOwn != nil && q.ApprovesOwn(call.Caller)}
	if q.BeyondAuthor != nil {
		r.beyondAuthor = q.BeyondAuthor(entry, call)
	}
	return r
}

// places returns where the call acts. What it leaves to the server, its earlier calls tell.
func (r *request) places() where.Places {
	if r.found == nil {
		places := r.arguments.Places(r.trails.of(r.entry.Source, r.call.Caller))
		r.found = &places
	}
	return *r.found
}
