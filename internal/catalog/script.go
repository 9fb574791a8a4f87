package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
)

// SavedSource names the source whose tools are saved scripts.
const SavedSource = "saved"

// A Script is a running Code Mode script.
type Script struct {
	ID   string
	Code string
	// End stops the script, without waiting for that. Its agent gets the cause, with the calls that were made.
	End func(cause error)
	// Saved is set if it is a saved script, and Parent if another script has called it.
	Saved  *SavedRun
	Parent *Script
}

// Root returns the script that the agent itself started.
func (s *Script) Root() *Script {
	for s.Parent != nil {
		s = s.Parent
	}
	return s
}

// SavedChain returns the saved scripts through which a call of this script comes, the outermost first. It may be called on nil.
func (s *Script) SavedChain() (chain []*Script) {
	for ; s != nil && s.Saved != nil; s = s.Parent {
		chain = append(chain, s)
	}
	slices.Reverse(chain)
	return chain
}

// SavedNames returns the names of the tools in the SavedChain.
func (s *Script) SavedNames() (names []string) {
	for _, script := range s.SavedChain() {
		names = append(names, script.Saved.Name)
	}
	return names
}

// SavedAuthors returns those who last changed the scripts in the SavedChain, but for the owner.
func (s *Script) SavedAuthors() (names []string) {
	for _, script := range s.SavedChain() {
		if author := script.Saved.Author; !author.IsOwner() && !slices.Contains(names, author.Name) {
			names = append(names, author.Name)
		}
	}
	return names
}

// A SavedScript is one version of a saved script.
type SavedScript struct {
	Name string `json:"name"` // of its tool
	Code string `json:"code"`
	// Version is a hash of the code and of the file that holds it, so a copy in another scope has another.
	Version string `json:"-"`
	// Author is who last changed it.
	Author Principal `json:"-"`
}

// IsForeignTo reports whether someone else has written the script, whom a principal need not trust as it does the owner.
func (s *SavedScript) IsForeignTo(principal Principal) bool {
	return !s.Author.IsOwner() && s.Author.Name != principal.Name
}

// A SavedRun is one run of a saved script.
type SavedRun struct {
	SavedScript
	// Place stands for the brain, the branch and the project in which the script was looked up.
	Place string

	mu   sync.Mutex
	used map[string]SavedScript // by version
}

// Use records that the run depends on some saved scripts.
func (r *SavedRun) Use(scripts ...SavedScript) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.used == nil {
		r.used = map[string]SavedScript{}
	}
	for _, script := range scripts {
		r.used[script.Version] = script
	}
}

// Used returns the script itself, the saved scripts that it names, and those that it has called so far, directly or through others.
func (r *SavedRun) Used() []SavedScript {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.used), func(a, b SavedScript) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Version, b.Version))
	})
}

// A ScriptSet is the saved scripts that some callers have, as a source. It never changes: another set takes its place.
type ScriptSet interface {
	Source
	// InUse is false once no caller has the set any more.
	InUse() bool
}

// WithScripts returns the snapshot with a set of saved scripts as its last source.
func (s *Snapshot) WithScripts(set ScriptSet) *Snapshot {
	if known, ok := s.withScripts.Load(set); ok {
		return known.(*Snapshot)
	}
	for other := range s.withScripts.Range {
		if !other.(ScriptSet).InUse() {
			s.withScripts.Delete(other)
		}
	}
	var all []*SourceTools
	for _, src := range s.Sources {
		all = append(all, &SourceTools{Source: src.Source, Info: src.Info, Project: src.Project, key: src.key})
	}
	extended, _ := s.withScripts.LoadOrStore(set, newSnapshot(append(all, &SourceTools{Source: set, Info: set.Listing()}), s, s.past))
	return extended.(*Snapshot)
}
