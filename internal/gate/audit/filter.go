package audit

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// A Filter selects records. Its zero value selects all, and letter case does not matter in names.
type Filter struct {
	// Since is the first moment, and Until the one after the last.
	Since, Until time.Time
	// Agent is the name of a client, a named token or a person, or the start of an agent's id.
	Agent string
	// Project is a project's name, or an absolute folder in or below which the caller worked.
	Project string
	// Tool is a tool with or without its source, a source, or a pattern with * for one of these.
	Tool string
	// Changes keeps the owner's own doings, and each call that could change something, whatever became of it.
	Changes bool
	// Outcomes leaves out a call's earlier records once it has a later one.
	Outcomes bool
	// Words has lists of words in lower case. The values of a call's latest record must contain a word of each list.
	Words [][]string
	Only  *Callers
	// OldestFirst turns the order around.
	OldestFirst bool
}

// Callers picks out some principals' records. A nil one picks everybody's.
type Callers struct {
	// A record must have one of the Principals, or one of the Roles.
	Principals, Roles []string
}

// Admits reports whether a record is of one of the callers.
func (c *Callers) Admits(r Record) bool {
	return c == nil || r.Principal != "" && slices.Contains(c.Principals, r.Principal) ||
		r.Role != "" && slices.ContainsFunc(c.Roles, func(role string) bool { return strings.EqualFold(role, r.Role) })
}

func (f Filter) wantsLatestOnly() bool { return f.Outcomes || len(f.Words) > 0 }

// hasWords is for the few records that a store cannot compare with the words by itself.
func (f Filter) hasWords(r Record) bool {
	if len(f.Words) == 0 {
		return true
	}
	line, _ := rawjson.Marshal(r)
	return containing(f.Words)(line)
}

// passes judges a record by what it says itself. Time, words and later records are left to the store.
func (f Filter) passes(r Record) bool {
	return r.Event != ScriptText && f.Only.Admits(r) && (f.Agent == "" || r.isBy(f.Agent)) && (f.Project == "" || r.isIn(f.Project)) &&
		(f.Tool == "" || r.isOf(f.Tool)) && (!f.Changes || r.isChange())
}

func (r Record) isBy(agent string) bool {
	claimed := Origin{Agent: r.Agent, Principal: r.Principal}.claimedID()
	return strings.EqualFold(r.Client, agent) || strings.EqualFold(r.Principal, agent) || r.Who() == agent ||
		strings.HasPrefix(r.Agent, agent) || strings.HasPrefix(claimed, agent)
}

func (r Record) isIn(project string) bool {
	if !filepath.IsAbs(project) {
		// A name from a remote, such as example.com+acme+shop, also answers to its last part.
		return strings.EqualFold(r.Project, project) || strings.HasSuffix(r.Project, "+"+strings.ToLower(project))
	}
	below, err := filepath.Rel(project, r.Folder)
	return err == nil && filepath.IsLocal(below)
}

func (r Record) isOf(pattern string) bool {
	whole := strings.ToLower(r.Tool)
	source, tool, _ := strings.Cut(whole, catalog.Separator)
	for _, name := range []string{whole, source, tool} {
		if matches, _ := path.Match(strings.ToLower(pattern), name); matches {
			return true
		}
	}
	return false
}

func (r Record) isChange() bool {
	if r.Category == "" { // a tool that policy denies is refused by its name, before its category is recorded
		return KindOf(r.Event) == ByOwner || KindOf(r.Event) == Refused
	}
	return r.Category != catalog.Reads && r.Category != catalog.Navigation && r.Category != catalog.Scripted
}

// ParseMoment reads a moment as a person writes it: today, yesterday, an age such as 90m or 7d, a date, or a date and a time.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	if daysAgo, ok := map[string]int{"today": 0, "yesterday": 1}[strings.ToLower(text)]; ok {
		return time.Date(now.Year(), now.Month(), now.Day()-daysAgo, 0, 0, 0, 0, now.Location()), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a moment; write today, yesterday, an age such as 90m or 7d, or a date such as %s", text, now.Format("2006-01-02 or '2006-01-02 15:04'"))
}
