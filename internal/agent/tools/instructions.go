package tools

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

const (
	maxInstructions = 2000
	maxInstructed   = 10_000
)

// newInstructions returns the instructions of the sources that the agent meets for the first time.
func (s *Service) newInstructions(caller *catalog.Caller, hits []*catalog.Entry) map[string]string {
	if caller.Script != nil {
		return nil // the agent may never see them
	}
	instructions := map[string]string{}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.instructed) > maxInstructed {
		clear(s.instructed)
	}
	for _, hit := range hits[:min(len(hits), 3)] { // a stray hit further down is not worth them
		listing := hit.Source.ListingFor(caller) // a server may tell each person something else
		if key := [2]string{caller.Agent, listing.Name}; listing.Instructions != "" && !s.instructed[key] {
			s.instructed[key], instructions[listing.Name] = true, strings.TrimSpace(withoutHidden(s.Gate.View(caller), hit.Source, display.Shorten(listing.Instructions, maxInstructions)))
		}
	}
	return instructions
}

// searchHint tells what is behind search_tools, in a size that does not depend on how much that is.
func searchHint(view gate.View) string {
	room := 330
	var hint string
	var servers []*catalog.SourceTools
	for _, src := range view.Sources() {
		if !src.Info.Builtin && src.Info.PartOf == "" { // Saved scripts are left out, so that saving one changes no client's list.
			servers = append(servers, src)
		} else if text := src.Info.SearchHint; text != "" {
			hint += withoutHidden(view, src, text)
		}
	}
	if servers == nil {
		return hint
	}
	if team := TeamMemoryHint(view); team != "" {
		hint, room = hint+"\n"+team, room-len(team)-2
	}
	var list string
	for _, topics := range []int{6, 3, 1, 0} {
		names := make([]string, len(servers))
		for i, src := range servers {
			names[i] = src.Info.Name
			if topics*len(servers) < room/4 {
				if words := catalog.Topics(view.Filter(src.Entries), topics); len(words) > 0 {
					names[i] += " (" + strings.Join(words, ", ") + ")"
				}
			}
		}
		if list = strings.Join(names, "; "); len(list) <= room {
			break
		}
	}
	return hint + "\nSources: " + display.Shorten(list, room)
}

// withoutHidden returns a source's text as further lines, without the sentences that name a tool which the caller may not see.
func withoutHidden(view gate.View, src *catalog.SourceTools, text string) string {
	var kept string
	for line := range strings.Lines(text) {
		for sentence := range strings.SplitAfterSeq(line, ". ") {
			if !slices.ContainsFunc(src.Entries, func(entry *catalog.Entry) bool {
				return !view.Visible(entry) && strings.Contains(sentence, entry.Name)
			}) {
				kept += sentence
			}
		}
	}
	if kept = strings.TrimSpace(kept); kept == "" {
		return ""
	}
	return "\n" + kept
}

//go:embed instructions.md
var baseInstructions string

// Instructions returns what a client is told of the hub when it connects.
func Instructions(view gate.View) string {
	text := strings.TrimSpace(baseInstructions)
	for _, src := range view.Sources() {
		text += withoutHidden(view, src, src.Info.HubInstructions)
	}
	return strings.TrimSpace(text + "\n" + TeamMemoryHint(view))
}
