package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A Status is what an agent and the owner are told of a project.
type Status struct {
	Name string `json:"name"`
	// NameIsLocal is set if a clone on another machine may get another name, and so other notes.
	NameIsLocal bool   `json:"name_is_local,omitzero"`
	Root        string `json:"root"`
	File        State  `json:"file,omitzero"`
	// Error is what is wrong with the file as it is now.
	Error string `json:"error,omitzero"`
	// MissingSecrets are named by the version that is trusted, and not set.
	MissingSecrets []string `json:"missing_secrets,omitzero"`
	Next           string   `json:"next,omitzero"`
}

// Status says how the project stands, and what the owner can do next.
func (p *Proposal) Status(store *secrets.Store) Status {
	status := Status{Name: p.Project.Name, Root: p.Project.Root, File: p.State}
	isFromHost := strings.Count(status.Name, "+") > 1 // as example.com+acme+shop is
	status.NameIsLocal = !isFromHost && (p.InForce == nil || p.InForce.File.Name == "")
	var next []string
	switch {
	case p.Problem != nil && p.InForce != nil:
		next = append(next, "The version last trusted holds. Mend that, and the owner can then run `vantage-mcp trust` here.")
	case p.Problem != nil:
		next = append(next, "Mend that, and the owner can then run `vantage-mcp trust` here.")
	case p.State == Untrusted && !exists(Path(p.Project.Root)):
		next = append(next, fmt.Sprintf("This is a second clone of %s. It shares that project's notes once the owner has run `vantage-mcp trust` here.", p.Name))
	case p.State == Untrusted:
		next = append(next, config.ProjectFileName+" has no effect until the owner has run `vantage-mcp trust` here.")
	case p.State == Changed:
		next = append(next, config.ProjectFileName+" has changed. The version last trusted holds until the owner has run `vantage-mcp trust` here.")
	}
	if p.Problem != nil {
		status.Error = store.Redact(p.Problem.Error())
	}
	if p.InForce != nil {
		for _, name := range slices.Sorted(maps.Keys(SecretsOf(p.InForce.File))) {
			if store.Revision(name) == "" {
				status.MissingSecrets = append(status.MissingSecrets, name)
				next = append(next, fmt.Sprintf("The owner has yet to run `vantage-mcp secret %s`.", name))
			}
		}
	}
	status.Next = strings.Join(next, " ")
	return status
}

// SecretsOf returns, by the name of each secret that a file refers to, the sources that would be given it.
// It looks at the decoded values, since TOML has many ways to spell one text.
func SecretsOf(file *config.ProjectFile) map[string][]string {
	users := map[string][]string{}
	for _, source := range file.SourceNames() {
		config.ReplaceTexts([]any{file.Servers[source], file.APIs[source]}, func(text string) string {
			for _, name := range secrets.NamesIn(text) {
				if !slices.Contains(users[name], source) {
					users[name] = append(users[name], source)
				}
			}
			return text
		})
	}
	return users
}

// CheckRoot refuses a folder whose name, in the place of ${project}, could refer to a secret that the owner was never shown.
func CheckRoot(root string) error {
	if strings.Contains(root+"{", "${") {
		return fmt.Errorf("a project's own sources cannot run in %s; rename the folder that has a $ in its name", root)
	}
	return nil
}
