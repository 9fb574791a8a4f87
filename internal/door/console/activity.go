package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

// maxCounted is where counting stops, so that a filter which many records pass need not read the whole log.
const maxCounted = 10_000

// maxBrief is how much of an argument a row shows before it is opened.
const maxBrief = 120

// A recordView is a record in the page's words. The hub chooses them, so that it can filter by them.
type recordView struct {
	Time         time.Time        `json:"time"`
	Event        string           `json:"event"`
	Kind         audit.Kind       `json:"kind"`
	Outcome      string           `json:"outcome"`
	Tool         string           `json:"tool"`
	Category     catalog.Category `json:"category"`
	Who          string           `json:"who"`
	Facts        []string         `json:"facts"`
	Milliseconds int64            `json:"ms"`
	Project      string           `json:"project,omitzero"`
	// Arguments has names with their values as texts, so that a browser rounds no number. It is set for
	// a call that is not a read, and so is Script, the id by which to ask for the script's text.
	Arguments [][2]string `json:"arguments,omitzero"`
	Script    string      `json:"script,omitzero"`
}

// These and the tables below are all the words of a row that are not in its record.
const (
	failed     = "Failed: "
	inScript   = "in a script"
	approvedBy = "approved by "
	deniedBy   = "denied by "
	byGrant    = "by a grant"
	theOwner   = "you"
)

var outcomes = map[string]string{
	audit.Succeeded: "Done", audit.Asked: "Asked you", audit.Started: "Started",
	string(failure.DeniedByOwner): "You denied it", string(failure.DeniedByPolicy): "Denied by policy", string(failure.ApprovalExpired): "Expired",
	audit.Granted: "Granted", audit.Revoked: "Revoked", audit.Configured: "Setting",
	audit.Restored: "Restored", audit.Installed: "Installed", audit.Uninstalled: "Uninstalled",
}

// teamOutcomes take the place of those that speak to the owner.
var teamOutcomes = map[string]string{audit.Asked: "Awaits approval", string(failure.DeniedByOwner): "Denied"}

// badges has the categories that the page shows under more than their name.
var badges = map[catalog.Category]string{catalog.Writes: "Data writes", catalog.AIMetered: "AI-metered"}

func viewRecord(record audit.Record, isTeam bool) recordView {
	view := recordView{
		Time: record.Time, Event: record.Event, Kind: audit.KindOf(record.Event), Outcome: outcomes[record.Event],
		Tool: record.Tool, Category: record.Category, Who: record.Who(), Milliseconds: record.Milliseconds, Project: record.Project,
	}
	if isTeam {
		view.Outcome = cmp.Or(teamOutcomes[record.Event], view.Outcome)
	}
	if view.Outcome == "" {
		view.Outcome = failed + strings.ReplaceAll(record.Event, "_", " ")
	}
	if record.Category != catalog.Reads {
		view.Script = record.Script
		for name, value := range gjson.ParseBytes(record.Arguments).ForEach {
			view.Arguments = append(view.Arguments, [2]string{name.Str, cmp.Or(value.Str, value.Raw)})
		}
	}
	facts := []string{record.Folder}
	if record.Script != "" {
		facts = append(facts, inScript, audit.WithAuthor(record.SavedScript, record.ScriptAuthor))
	}
	decider, how, _ := strings.Cut(record.By, ", ")
	isPerson := catalog.Principal{Name: decider}.IsPerson()
	if decider == approval.ByOwner {
		decider = theOwner
	}
	switch {
	case strings.HasPrefix(record.By, "grant "):
		facts = append(facts, byGrant+strings.TrimPrefix(record.By, "grant"))
	case decider != theOwner && !isPerson:
	case view.Kind == audit.ByOwner:
		view.Who, facts = decider, append(facts, how)
		if record.Event == audit.Revoked && record.Principal != "" && record.Principal != decider {
			facts = append(facts, record.Principal)
		}
	case record.Event != string(failure.DeniedByOwner):
		facts = append(facts, strings.TrimSuffix(approvedBy+decider+", "+how, ", "))
	case isPerson:
		facts = append(facts, deniedBy+decider)
	}
	facts = append(append(facts, record.Reason), briefArguments(record.Arguments)...)
	view.Facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	return view
}

// briefArguments returns a short line for each argument.
func briefArguments(arguments jsontext.Value) (lines []string) {
	for name, value := range gjson.ParseBytes(arguments).ForEach {
		lines = append(lines, name.Str+": "+display.Shorten(strings.Join(strings.Fields(value.String()), " "), maxBrief))
	}
	return lines
}

// shows reports whether each word is in the row. Its kind counts too, as the plot names it.
func (v recordView) shows(words []string) bool {
	parts := append([]string{v.Tool, string(v.Category), badges[v.Category], v.Who, v.Project, v.Outcome, string(v.Kind), fmt.Sprint(v.Arguments)}, v.Facts...)
	text := strings.ToLower(strings.Join(parts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// recordedWords returns, for each of a filter's words, the words of which a record must have one for its row to show it.
// Most of a long log is passed over for lack of them, without being decoded.
func recordedWords(words []string) (recorded [][]string) {
	// These do not tell which event or category a record has. Whoever denied a call, its event says "denied".
	general := fmt.Sprint(failed, inScript, approvedBy, byGrant, theOwner, " as")
	for _, word := range words {
		word = strings.Trim(word, "():,")
		isIn := func(texts ...any) bool { return strings.Contains(strings.ToLower(fmt.Sprintln(texts...)), word) }
		if isIn(general) {
			continue
		}
		either := []string{word}
		for event, outcome := range outcomes {
			if isIn(outcome, teamOutcomes[event], audit.KindOf(event)) {
				either = append(either, event)
			}
		}
		for category, badge := range badges {
			if isIn(badge) {
				either = append(either, string(category))
			}
		}
		recorded = append(recorded, either)
	}
	return recorded
}

// showActivity gives the latest records that pass a filter. A call that has ended is shown once, with its outcome.
// If it is asked to count them all, the header X-Total-Count has their number, with a + if there are more.
func (c *Console) showActivity(r request) (any, error) {
	words := strings.Fields(strings.ToLower(r.FormValue("query")))
	filter := audit.Filter{Words: recordedWords(words), Changes: r.FormValue("changes") == "true", Outcomes: true, Only: r.auth.Rights().Callers()}
	// A click on a row's caller ends the query with "as" and a person's name. That is found much sooner than a word.
	if last := len(words) - 1; last > 0 && words[last-1] == "as" && (catalog.Principal{Name: words[last]}).IsPerson() && c.Team != nil {
		filter.Agent, filter.Words = words[last], recordedWords(words[:last])
	}
	filter.Since, _ = time.Parse(time.RFC3339, r.FormValue("since")) // without one, there is no bound
	filter.Until, _ = time.Parse(time.RFC3339, r.FormValue("until"))
	limit, total := r.limit(), 0
	enough := limit
	if r.FormValue("count") == "true" && c.Team == nil { // a team's log is too long, and has too many readers
		enough = maxCounted
	}
	var views []recordView
	for record, err := range c.Owner.Audit.Select(r.Context(), filter) {
		if err != nil {
			return nil, err
		}
		view := viewRecord(record, c.Team != nil)
		if !view.shows(words) {
			continue
		}
		if total == enough {
			r.response.Header().Set("X-Total-Count", strconv.Itoa(total)+"+")
			return views, nil
		}
		if total++; total <= limit {
			views = append(views, view)
		}
	}
	r.response.Header().Set("X-Total-Count", strconv.Itoa(total))
	return views, nil
}

// showScript gives the text of the script that made a call at some time, or nothing if that is not in the log.
func (c *Console) showScript(r request) (any, error) {
	id := r.FormValue("id")
	called, _ := time.Parse(time.RFC3339, r.FormValue("time"))
	texts, err := c.Owner.Audit.CodeOf(r.Context(), map[string]bool{id: true}, called)
	if !r.auth.Rights().Callers().Admits(texts[id]) {
		return "", err
	}
	return texts[id].Code, err
}

// showPlot gives every period. The page sums them into the hours and days of its own time zone.
func (c *Console) showPlot(r request) (any, error) {
	calls, err := c.Owner.Audit.Counts(r.Context(), r.auth.Rights().Callers())
	if c.Team != nil { // each replica knows only its own savings, and not whose they are
		return map[string]any{"calls": calls}, err
	}
	return map[string]any{"calls": calls, "saved": c.Tools.Usage.Savings()}, err
}
