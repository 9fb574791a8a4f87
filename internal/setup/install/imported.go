package install

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A SourceRecord is what import added to the hub for one server.
type SourceRecord struct {
	// Definition is a digest by which the same server is known in another client.
	Definition string   `json:"definition"`
	Rules      []string `json:"rules,omitzero"`
	Secrets    []string `json:"secrets,omitzero"`
	// Written is its fingerprint as import left it. It is empty if the hub has the only copy.
	Written string `json:"written,omitzero"`
}

// Fingerprint changes with the source's table in the config, and with each of its secrets.
func (s *SourceRecord) Fingerprint(name string, draft *config.Draft, store *secrets.Store) string {
	state := bytes.Join(bytes.Fields(draft.Table([]string{"servers", name})), []byte(" "))
	for _, secret := range s.Secrets {
		state = append(state, store.Revision(secret)...)
	}
	return Digest(state)
}

// IsUnchanged reports whether the source and its secrets are as import left them.
func (s *SourceRecord) IsUnchanged(name string, draft *config.Draft, store *secrets.Store) bool {
	return s.Written == s.Fingerprint(name, draft, store)
}

// RemoveUnusedSources takes each imported server out of the hub once every client has it back.
// A server whose settings or secrets were changed in the hub stays, because no client has those changes.
func (j *Journal) RemoveUnusedSources(r *Report) error {
	unused := maps.Clone(j.Sources)
	for _, record := range j.Files {
		for _, server := range record.Moved {
			delete(unused, server.Source)
		}
	}
	if len(unused) == 0 {
		return nil
	}
	store := secrets.New(j.Home)
	var removed []string
	var remaining *config.Draft
	err := config.Edit(j.Home, func(current *config.Config, draft *config.Draft) error {
		for _, name := range slices.Sorted(maps.Keys(unused)) {
			if current.TableOf(name) != nil && !unused[name].IsUnchanged(name, draft, store) {
				r.Add("%s stays in the hub, whose settings or keys for it differ from the client's. `vantage-mcp remove %[1]s` removes it.", name)
				continue
			}
			draft.Remove([]string{"servers", name})
			for _, pattern := range unused[name].Rules {
				draft.Remove([]string{"policy", "tools", pattern})
			}
			removed = append(removed, name)
		}
		remaining = draft
		return nil
	})
	if err != nil {
		return fmt.Errorf("the imported servers are still in the hub too: %w", err)
	}
	for _, name := range removed {
		for _, secret := range unused[name].Secrets {
			if !remaining.Mentions("${secret:" + secret + "}") {
				store.Delete(secret) //nolint:errcheck // the owner may have deleted it
			}
		}
		mcpserver.Forget(j.Home, name)
	}
	maps.DeleteFunc(j.Sources, func(name string, _ *SourceRecord) bool { return unused[name] != nil })
	return j.Write()
}
