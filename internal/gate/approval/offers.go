package approval

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

// An Offer is the grant that a card proposes first: wide enough for the work that the call is part of, and no wider.
type Offer struct {
	Label   string   `json:"label"`
	Warning string   `json:"warning,omitzero"`
	Tools   []string `json:"tools"` // by their own names
	Limits  Limits   `json:"limits,omitzero"`
	// SessionOnly is set if it cannot outlast the agent.
	SessionOnly bool `json:"session_only,omitzero"`

	scope func(*catalog.Call) string
}

// offer returns the offer for a call, or an error that tells the owner why the call cannot be narrowed.
func (r *request) offer() (*Offer, error) {
	if r.givesUpWork() {
		return nil, errors.New("it may give up work")
	}
	if own := r.entry.Source.Info.Offer; own != nil && slices.Contains(own.Tools, r.entry.Name) {
		if !isDistinct(r.call.Caller) {
			return nil, errors.New("such a grant would be for one agent's session, and this caller has none")
		}
		return &Offer{Label: own.Label, Warning: own.Warning, Tools: own.Tools, SessionOnly: true, scope: own.Scope}, nil
	}
	if name := r.drasticArgument(); name != "" {
		return nil, fmt.Errorf("its argument %s makes it more than everyday work", display.Shorten(name, 80))
	}
	if patterns, repository := r.repository(); patterns != nil {
		return r.offerRepository(patterns, repository), nil
	}
	return r.offerPlaces()
}

// warning points out a relative path, which the owner would take to be in the caller's project.
func (r *request) warning() string {
	for _, path := range r.places().Paths {
		if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
			return fmt.Sprintf("The path %q is relative. The server decides where it starts, and that may be outside this agent's project.", display.Shorten(path, 200))
		}
	}
	return ""
}

// repositoryArguments are the sets of arguments by which code hosts name a repository.
var repositoryArguments = [][]string{{"owner", "repo"}, {"workspace", "repo_slug"}, {"repository"}, {"repo"}, {"project_id"}}

func (r *request) repository() (patterns map[string]string, name string) {
	arguments := gjson.ParseBytes(r.call.Arguments)
	for _, names := range repositoryArguments {
		patterns = map[string]string{}
		var parts []string
		for _, name := range names {
			if value := arguments.Get(name); value.Type == gjson.Number || where.IsPlainText(value.Str) {
				patterns[name], parts = value.String(), append(parts, value.String())
			}
		}
		if len(parts) == len(names) && (Limits{Where: patterns}).admit(r) && !r.namesLocalFile() {
			return patterns, display.Shorten(strings.Join(parts, "/"), 200)
		}
		if arguments.Get(names[len(names)-1]).Exists() && arguments.Get(names[0]).Exists() {
			break // a part of these would stand for more than one repository
		}
	}
	return nil, ""
}

// namesLocalFile tells a file of this machine from a path within a repository elsewhere.
func (r *request) namesLocalFile() bool {
	return slices.ContainsFunc(r.places().Paths, where.LooksLikePath)
}

// commonWords say nothing of what a tool acts on.
var commonWords = []string{
	"repo", "repository", "add", "create", "edit", "update", "set", "replace", "write", "get", "list", "post", "put", "patch",
	"to", "from", "for", "or", "and", "of", "in", "by", "a", "an", "api", "v", "project", "id",
}

// offerRepository covers the tools that act on the same kinds of thing. Labelling an issue should not also grant adding a collaborator.
func (r *request) offerRepository(patterns map[string]string, repository string) *Offer {
	topics := slices.DeleteFunc(where.Words(r.entry.Name), func(word string) bool {
		return slices.Contains(commonWords, word) || !slices.ContainsFunc(r.entry.Source.Entries, func(other *catalog.Entry) bool {
			return !slices.Contains(where.Words(other.Name), word) // a word that every tool has is the source's prefix
		})
	})
	offer := &Offer{Limits: Limits{Where: patterns}, Tools: r.related(func(other *catalog.Entry) bool {
		properties := gjson.GetBytes(other.InputSchema, "properties")
		for name := range patterns {
			if !properties.Get(name).Exists() {
				return false
			}
		}
		return (other.Category == catalog.Writes || other.Category == r.entry.Category) && where.HasAny(where.Words(other.Name), topics)
	})}
	offer.Label = offer.subject(strings.Join(topics, " and ")+" changes") + " in this repository, " + repository
	return offer
}

func (r *request) offerPlaces() (*Offer, error) {
	places := r.places()
	switch {
	case places.Code != "":
		return nil, fmt.Errorf("its argument %s can act anywhere", display.Shorten(places.Code, 80))
	case len(places.Paths)+len(places.URLs) == 0:
		return nil, errors.New("it names no file, site or repository")
	}
	offer := &Offer{Tools: r.related(func(other *catalog.Entry) bool {
		return other.Category != catalog.Money && other.Category != catalog.AIMetered && where.MayStayIn(other, len(places.Paths) > 0, len(places.URLs) > 0)
	})}
	var phrases []string
	var err error
	if len(places.Paths) > 0 {
		var kind string
		if offer.Limits.Folder, kind, err = r.arguments.FolderOf(places.Paths); err != nil {
			return nil, err
		}
		phrases = append(phrases, "under this "+kind)
	}
	if len(places.URLs) > 0 {
		if offer.Limits.Site, err = r.arguments.SiteOf(places.URLs); err != nil {
			return nil, err
		}
		phrases = append(phrases, "on this host, "+offer.Limits.Site)
		if where.IsBrowser(r.entry.Source) {
			offer.Warning = "A link or a redirect can lead the browser to another site, which the hub does not see."
		}
	}
	offer.Label = offer.subject("changes") + " " + strings.Join(phrases, " and ")
	return offer, nil
}

// related lists the call's own tool and, unless that does something drastic, the other everyday tools that fit.
func (r *request) related(fits func(*catalog.Entry) bool) []string {
	tools := []string{r.entry.Name}
	for _, other := range r.entry.Source.Entries {
		if other.Name != r.entry.Name && other.Category != catalog.Reads && !isDrastic(r.entry) && !isDrastic(other) && fits(other) {
			tools = append(tools, other.Name)
		}
	}
	return tools
}

// subject starts the label with what the offer covers.
func (o *Offer) subject(several string) string {
	if len(o.Tools) == 1 {
		return "This tool"
	}
	return "All " + several
}
