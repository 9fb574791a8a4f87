package owner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

// ErrNoProject is the answer to a request about the project of a caller that has none.
var ErrNoProject = errors.New("this folder is in no project; go to a git repository, or to a folder with a " + config.ProjectFileName)

// Projects is what the owner's decisions on project files need.
type Projects struct {
	*project.Registry
	Settings func() *config.Config
	// Apply returns once the hub follows a project's new trust. Removed names the sources that the project no longer has.
	Apply func(changed *catalog.Project, removed []string)
}

// A Review is all that the owner is shown before trusting a project's file.
type Review struct {
	project.Status
	Path string `json:"path"`
	// Digest goes back with the owner's consent.
	Digest string `json:"digest"`
	Text   string `json:"text"`
	// Difference is from the version last trusted, if there is one.
	Difference string    `json:"difference,omitzero"`
	Findings   []Finding `json:"findings"`
}

// ReviewProject reads a project's file and says what trusting it would do. It runs nothing, and takes no passphrase.
func (s *Service) ReviewProject(of *catalog.Project) (Review, error) {
	if of == nil {
		return Review{}, ErrNoProject
	}
	proposal := s.Projects.Propose(of)
	review := Review{Status: proposal.Status(s.Secrets), Path: project.Path(of.Root), Digest: proposal.Digest(), Text: proposal.Text}
	if proposal.File == nil {
		return review, nil
	}
	if proposal.State == project.Changed {
		review.Difference = strings.TrimPrefix(udiff.Unified("a", "b", proposal.InForce.Text, proposal.Text), "--- a\n+++ b\n")
	}
	review.Findings = reviewer{proposal, s.Projects.Settings(), s.Definitions.Catalog.Snapshot(), s.Secrets}.findings()
	return review, nil
}

// A TrustDecision trusts the version of a project's file that has the digest, or withdraws all trust in the file.
type TrustDecision struct {
	Passphrase string `json:"passphrase"`
	Digest     string `json:"digest,omitzero"`
	Withdraw   bool   `json:"withdraw,omitzero"`
	// SearchPath is the owner's PATH, on which the file's commands are looked for.
	SearchPath string `json:"search_path,omitzero"`
}

// DecideTrust is [Authenticated.DecideTrust] for a decision that carries the passphrase.
func (s *Service) DecideTrust(of *catalog.Project, decision TrustDecision) (project.Status, error) {
	auth, err := s.Unlock(decision.Passphrase)
	if err != nil {
		return project.Status{}, err
	}
	return auth.DecideTrust(of, decision)
}

// DecideTrust returns the project's status once the decision is in force.
func (a *Authenticated) DecideTrust(of *catalog.Project, decision TrustDecision) (project.Status, error) {
	if of == nil {
		return project.Status{}, ErrNoProject
	}
	projects := a.service.Projects
	proposal := projects.Propose(of)
	var kept []string
	var err error
	event := "trusted "
	switch {
	case decision.Withdraw:
		event, err = "withdrew the trust in ", projects.Withdraw(of)
	case proposal.Digest() != decision.Digest:
		err = fmt.Errorf("%s has changed since it was shown, so nothing was trusted; look at it once more", project.Path(of.Root))
	default:
		if err = projects.Trust(proposal, decision.SearchPath); err == nil {
			kept = proposal.File.SourceNames()
		}
	}
	if err != nil {
		return project.Status{}, err
	}
	var removed []string
	if before := proposal.InForce; before != nil {
		removed = slices.DeleteFunc(before.File.SourceNames(), func(name string) bool { return slices.Contains(kept, name) })
	}
	a.service.Audit.WriteLater(audit.Record{Event: audit.Configured, Tool: event + project.Path(of.Root), By: "owner"})
	projects.Apply(of, removed)
	return projects.Propose(of).Status(a.service.Secrets), nil
}
