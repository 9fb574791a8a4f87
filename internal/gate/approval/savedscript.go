package approval

import (
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// A ScriptLimit narrows a grant to the calls of one saved script, as the owner saw it.
type ScriptLimit struct {
	// Chain names the script and, if it made the call through other saved scripts, those too.
	Chain []string `json:"chain"`
	// Versions are those of the script and of every saved script that it calls.
	Versions []string `json:"versions"`
	// Place is that of the run for which the grant was given.
	Place string `json:"place"`
}

func (l *ScriptLimit) String() string { return strings.Join(l.Chain, " > ") }

// describeScript puts the script that made a call on its card. A grant is limited to what the card showed,
// whatever the script goes on to call while the card waits.
func (p *pending) describeScript(script *catalog.Script) {
	p.Script = script.Code
	chain := script.SavedChain()
	if chain == nil {
		return
	}
	p.scriptLimit = &ScriptLimit{Chain: script.SavedNames(), Place: chain[0].Saved.Place}
	for _, used := range chain[0].Saved.Used() {
		if p.scriptLimit.Versions = append(p.scriptLimit.Versions, used.Version); used.Version != script.Saved.Version {
			p.RelatedScripts = append(p.RelatedScripts, used)
		}
	}
}

// admits reports whether a call comes from the script, and no other code has had a part in that run. It goes by the
// code that really runs, so a change between a check and a run gains nothing. Who called the script does not matter,
// because any agent could call it with the same arguments.
func (l *ScriptLimit) admits(script *catalog.Script) bool {
	chain := script.SavedChain()
	start := len(chain) - len(l.Chain)
	if len(l.Chain) == 0 || start < 0 || !slices.Equal(script.SavedNames()[start:], l.Chain) {
		return false
	}
	return !slices.ContainsFunc(chain[start].Saved.Used(), func(used catalog.SavedScript) bool { return !slices.Contains(l.Versions, used.Version) })
}

// includes reports whether a limit that admits the calls of one script reaches up to an outer one that called it. The limit may be nil.
func (l *ScriptLimit) includes(outer, calling *catalog.Script) bool {
	return l != nil && len(l.Chain) > len(calling.SavedChain())-len(outer.SavedChain())
}

// LapseScripts ends, for good, the grants that were given in a place to a saved script which has since been changed, shadowed or deleted there.
func (q *Queue) LapseScripts(place string, isCurrent func(version string) bool) {
	q.lapse(func(grant *Grant) bool {
		limit := grant.Script
		if limit == nil || grant.Moved || limit.Place != place || !slices.ContainsFunc(limit.Versions, func(version string) bool { return !isCurrent(version) }) {
			return false
		}
		grant.Moved = true
		return true
	})
}

// wasGrantedToEarlierCode reports whether a lapsed grant of the call's saved script would cover it, but for the change of code.
func (q *Queue) wasGrantedToEarlierCode(p *pending, r *request) bool {
	return p.scriptLimit != nil && slices.ContainsFunc(q.grants.all(), func(grant *Grant) bool {
		if !grant.Moved || grant.Script == nil {
			return false
		}
		renewed := *grant
		renewed.Moved, renewed.Script = false, &ScriptLimit{Chain: grant.Script.Chain, Versions: p.scriptLimit.Versions}
		return !grant.Script.admits(p.call.Caller.Script) && renewed.covers(r)
	})
}

// narrowAsOffered gives a script's grant the limits of the call's offer, but none of the offer's other tools.
func (g *Grant) narrowAsOffered(offer *Offer, call *catalog.Call) {
	if offer != nil && !offer.SessionOnly {
		g.takeOffer(&Offer{Label: "This tool", Limits: offer.Limits}, call)
	}
}
