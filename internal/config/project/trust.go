package project

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A Trust is the version of a project's file that the owner has trusted. It does not change once it is stored.
type Trust struct {
	Text string `json:"text"`
	// Name is the project's for as long as the trust lasts.
	Name       string `json:"name"`
	SearchPath string `json:"search_path,omitzero"`

	File *config.ProjectFile `json:"-"`
}

// A State says how a project's file stands to the owner's trust.
type State string

const (
	NoFile    State = ""
	Untrusted State = "untrusted"
	Trusted   State = "trusted"
	// Changed means that the version last trusted holds, and the file is now different or gone.
	Changed State = "changed"
)

// A Proposal is a project's file as it is on disk now, which the owner may trust.
type Proposal struct {
	Project *catalog.Project
	State   State
	Text    string
	// File is nil if there is a Problem.
	File    *config.ProjectFile
	Problem error
	// Name is what trust would make the project's name. SharesWith has the folders of other projects that have had it.
	Name       string
	SharesWith []string
	// InForce is nil unless a version is trusted.
	InForce *Trust
}

// Digest names all that trusting the proposal would put in force, so that the owner trusts what was shown and nothing else.
func (p *Proposal) Digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", p.Project.ID, p.Name, p.SharesWith, p.Text)))
}

// Path returns the path of the project file at the top of a worktree.
func Path(root string) string { return filepath.Join(root, config.ProjectFileName) }

// Read returns the text of a worktree's project file as UTF-8.
func Read(root string) ([]byte, error) {
	text, err := readSmallFile(Path(root))
	if err != nil {
		return nil, err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil && !utf8.Valid(text) {
		line := 1 + slices.IndexFunc(bytes.Split(text, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		return nil, fmt.Errorf("%s, line %d: this is not UTF-8; save the file in that encoding", Path(root), line)
	}
	return text, err
}

// Edit is config.Edit for a worktree's project file.
func Edit(dir home.Dir, root string, change func(current *config.Config, draft *config.Draft) error) error {
	return config.EditProjectFile(dir, Path(root), func() ([]byte, error) { return Read(root) }, change)
}

// TrustOf returns what holds in a project, or nil. It takes no lock and reads no file.
func (r *Registry) TrustOf(project *catalog.Project) *Trust {
	if r == nil || project == nil {
		return nil
	}
	known, _ := r.current.Load(project.ID)
	current, _ := known.(standing)
	return current.trust
}

// Renamed returns the project with the name that it has now, which is the same pointer unless trust has changed that.
func (r *Registry) Renamed(project *catalog.Project) *catalog.Project {
	if r == nil || project == nil {
		return project
	}
	if known, ok := r.current.Load(project.ID); ok && known.(standing).name != project.Name {
		return &catalog.Project{ID: project.ID, Root: project.Root, Name: known.(standing).name}
	}
	return project
}

// Propose reads the file in the project's worktree.
func (r *Registry) Propose(project *catalog.Project) *Proposal {
	p := &Proposal{Project: r.Renamed(project), InForce: r.TrustOf(project)}
	if r.damage != nil {
		p.InForce = nil // what holds then is no version that the owner has trusted
	}
	text, err := Read(project.Root)
	isMissing := errors.Is(err, fs.ErrNotExist)
	if p.Text = string(text); err == nil || isMissing {
		p.File, err = config.ParseProjectFile(Path(project.Root), text)
	}
	p.Name, p.SharesWith = r.proposeName(project.ID, p.File)
	switch {
	case p.InForce != nil && err == nil && p.InForce.Name == p.Name && withUnixLines(p.InForce.Text) == withUnixLines(p.Text):
		p.State = Trusted
	case p.InForce != nil:
		p.State = Changed
	case !isMissing || p.Name != p.Project.Name:
		p.State = Untrusted
	}
	if p.State != NoFile {
		err = cmp.Or(err, CheckRoot(project.Root))
	}
	if p.Problem = cmp.Or(r.damage, err); p.Problem != nil {
		p.File = nil
	}
	return p
}

// withUnixLines lets git change a file's line endings without its trust being asked for again.
func withUnixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// proposeName returns the name in the file. Without one, a second clone is offered the name of the first.
func (r *Registry) proposeName(id string, file *config.ProjectFile) (name string, sharesWith []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.withID(id)
	if name = cmp.Or(own.CloneOf, own.Name); file != nil && file.Name != "" {
		name = string(file.Name)
	}
	for _, other := range r.records {
		if other != own && other.hasHad(name) {
			sharesWith = append(sharesWith, other.ID)
		}
	}
	return name, sharesWith
}

// Trust puts a proposal in force. SearchPath is the owner's PATH.
func (r *Registry) Trust(p *Proposal, searchPath string) error {
	if p.Problem != nil {
		return p.Problem
	}
	// A folder in the project would let its files stand in for a program, unseen by the owner.
	folders := slices.DeleteFunc(filepath.SplitList(searchPath), func(folder string) bool {
		return !filepath.IsAbs(folder) || Holds(p.Project.Root, folder) || Holds(p.Project.ID, folder)
	})
	return r.setTrust(p.Project.ID, &Trust{Text: p.Text, Name: p.Name, SearchPath: strings.Join(folders, string(filepath.ListSeparator)), File: p.File})
}

// Withdraw ends the trust in a project's file.
func (r *Registry) Withdraw(project *catalog.Project) error { return r.setTrust(project.ID, nil) }

func (r *Registry) setTrust(id string, trust *Trust) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.withID(id)
	before := *known
	if known.Trust = trust; trust != nil && !known.hasHad(trust.Name) {
		known.TrustedNames = append(slices.Clip(known.TrustedNames), trust.Name)
	}
	if err := r.save(); err != nil {
		*known = before
		return fmt.Errorf("nothing was changed, because the trust cannot be saved: %w", err)
	}
	r.publish(known)
	return nil
}

// Holds reports whether a path is a project's top or lies below it.
func Holds(root, path string) bool {
	return slices.ContainsFunc([]string{path, resolve(path, root)}, func(path string) bool {
		inner, err := filepath.Rel(root, path)
		return err == nil && filepath.IsLocal(inner)
	})
}

// Worktrees lists, for the owner, each worktree that has a project file or whose project is trusted.
// Besides the main ones, those are the worktrees that somebody has worked in since the hub started.
func (r *Registry) Worktrees() (projects []*catalog.Project) {
	r.mu.Lock()
	for _, known := range r.records {
		for _, root := range append([]string{known.Folder}, known.otherRoots...) {
			if known.Folder != "" {
				projects = append(projects, &catalog.Project{ID: known.ID, Root: root, Name: known.name()})
			}
		}
	}
	r.mu.Unlock()
	return slices.DeleteFunc(projects, func(project *catalog.Project) bool {
		return !exists(Path(project.Root)) && (r.TrustOf(project) == nil || !exists(project.Root))
	})
}
