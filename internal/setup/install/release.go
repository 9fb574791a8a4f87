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

// A sourceRecord is what import added to the hub for one server.
type sourceRecord struct {
	// Definition is a digest by which the same server is known in another client.
	Definition string   `json:"definition"`
	Rules      []string `json:"rules,omitzero"`
	Secrets    []string `json:"secrets,omitzero"`
	// Written is its fingerprint as import left it. It is empty if the hub has the only copy.
	Written string `json:"written,omitzero"`
}

// fingerprint changes with the source's table in the config, and with each of its secrets.
func (s *sourceRecord) fingerprint(name string, draft *config.Draft, store *secrets.Store) string {
	state := bytes.Join(bytes.Fields(draft.Table([]string{"servers", name})), []byte(" "))
	for _, secret := range s.Secrets {
		state = append(state, store.Revision(secret)...)
	}
	return digest(state)
}

func (s *sourceRecord) isUntouched(name string, draft *config.Draft, store *secrets.Store) bool {
	return s.Written == s.fingerprint(name, draft, store)
}

// releaseSources takes each imported server out of the hub once every client has it back.
// One that holds something which no client has becomes the owner's own.
func (j *journal) releaseSources(r *report) error {
	unused := maps.Clone(j.Sources)
	for _, record := range j.Files {
		for _, server := range record.Moved {
			delete(unused, server.Source)
		}
	}
	if len(unused) == 0 {
		return nil
	}
	store := secrets.New(j.home)
	var removed []string
	var remaining *config.Draft
	err := config.Edit(j.home, func(current *config.Config, draft *config.Draft) error {
		for _, name := range slices.Sorted(maps.Keys(unused)) {
			if current.TableOf(name) != nil && !unused[name].isUntouched(name, draft, store) {
				r.add("%s stays in the hub, whose settings or keys for it differ from the client's. `vantage-mcp remove %[1]s` removes it.", name)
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
		mcpserver.Forget(j.home, name)
	}
	maps.DeleteFunc(j.Sources, func(name string, _ *sourceRecord) bool { return unused[name] != nil })
	return j.write()
}
