package memory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

const maxQueryBytes = 10_000

func (s *Source) getTool() *catalog.Tool {
	type arguments struct {
		Files []string `json:"files,omitzero" jsonschema:"note names, such as identity or projects/garden; default: all notes outside folders"`
		readScope
	}
	return tool(s, "vant_get_memory", catalog.Reads,
		"Read notes from memory. Answers with each note's content under its name. To find a note or list them all, use vant_search.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			found, err := b.Read(ctx, call.Caller, in.Files)
			answer := make(map[string]any, len(found))
			for _, note := range found {
				answer[note.Name] = parsed(note)
			}
			if err != nil || strings.HasPrefix(call.Caller.Agent, VantAgentPrefix) { // Vant's clients take every member for a note
				return answer, err
			}
			hint, err := leftOut(ctx, b, call.Caller, in.Files, answer)
			if hint != "" {
				answer[leftOutKey] = hint
			}
			if marked := withConflictMarks(found); marked != "" {
				answer[conflictsKey] = marked
			}
			if err == nil && call.Caller.Scope.Project != "" {
				err = addScopes(ctx, b, call.Caller, found, in.Scope == allScopes, answer)
			}
			return answer, err
		})
}

// addScopes tells a project's agent where each note was found. With all, it adds the shared notes that the project's hide.
func addScopes(ctx context.Context, b *brain.Brain, caller brain.Caller, found []brain.Note, all bool, answer map[string]any) error {
	scopes, inProject := map[string]string{}, []string{}
	for _, note := range found {
		if scopes[note.Name] = note.Scope; all && note.Scope == notes.ProjectScope && !strings.Contains(note.Name, notes.ProjectsFolder) {
			inProject = append(inProject, note.Name)
		}
	}
	if len(scopes) > 0 {
		answer[scopesKey] = scopes
	}
	caller.Scope.NoProject = true
	hidden, err := b.Read(ctx, caller, inProject)
	for _, note := range hidden {
		answer[hiddenPrefix+note.Name] = parsed(note)
	}
	return err
}

func (s *Source) setTool() *catalog.Tool {
	type arguments struct {
		File    string `json:"file" jsonschema:"the note's name, such as lessons or projects/garden"`
		Content string `json:"content" jsonschema:"the whole note, or with append the text to add"`
		Append  bool   `json:"append,omitzero" jsonschema:"add to the end of the note, on a new line"`
		Branch  string `json:"branch,omitzero" jsonschema:"write on this branch instead of your own"`
		Commit  bool   `json:"commit,omitzero" jsonschema:"also commit this note; a write is saved either way"`
		writeScope
	}
	return tool(s, "vant_set_memory", catalog.Memory,
		"Remember something: write, save or append to a note in memory. What others changed since you read the note is merged in. The replaced text stays in history.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			if in.Content == "" {
				return nil, failure.New(failure.InvalidArguments, "content too short: min 1").WithNext("To remove a note, call vant_delete_memory.")
			}
			if len(in.Content) > notes.MaxBytes {
				return nil, notes.TooLarge("the content", len(in.Content))
			}
			write := b.Set
			if in.Append {
				write = b.Append
			}
			written, err := write(ctx, call.Caller, brain.Target{Name: in.File, Branch: in.Branch, Commit: in.Commit}, in.Content)
			var next string
			if written.Repeats != "" {
				next = fmt.Sprintf("The note %q says nearly the same. If one note is enough, add what is new to that one and delete this.", written.Repeats)
			}
			return struct {
				Done bool `json:"written"`
				brain.Written
				Next string `json:"next,omitzero"`
			}{true, written, next}, err
		})
}

func (s *Source) deleteTool() *catalog.Tool {
	type arguments struct {
		File   string `json:"file" jsonschema:"the note's name"`
		Branch string `json:"branch,omitzero" jsonschema:"delete on this branch instead of your own"`
		Commit bool   `json:"commit,omitzero" jsonschema:"also commit the deletion"`
		writeScope
	}
	return tool(s, "vant_delete_memory", catalog.Memory, "Forget a note: delete it from memory. It stays in history, and vant_restore brings it back.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			written, err := b.Delete(ctx, call.Caller, brain.Target{Name: in.File, Branch: in.Branch, Commit: in.Commit})
			return struct {
				Done bool `json:"deleted"`
				brain.Written
			}{true, written}, err
		})
}

func (s *Source) searchTool() *catalog.Tool {
	type arguments struct {
		Query string `json:"query,omitzero" jsonschema:"keywords or a question; leave it out to list all notes"`
		Limit int    `json:"limit,omitzero" jsonschema:"how many notes; default 5, at most 100"`
		readScope
	}
	return tool(s, "vant_search", catalog.Reads, "Recall from memory: search all notes for their best passages, or without a query list all notes by name.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			if len(in.Query) > maxQueryBytes {
				return nil, failure.New(failure.TooLarge, "the query has %d bytes, and may have %d", len(in.Query), maxQueryBytes)
			}
			var answer struct {
				Results []brain.Match `json:"results"`
				Titles  []string      `json:"titles,omitempty"`
				// InProject names those of the titles that are the project's. The others are shared.
				InProject []string `json:"inProject,omitempty"`
				Next      string   `json:"next,omitzero"`
			}
			var err error
			listing := strings.TrimSpace(in.Query) == ""
			if !listing {
				if answer.Results, err = b.Search(ctx, call.Caller, in.Query, limitOr(in.Limit, 5, 100)); err != nil || len(answer.Results) > 0 {
					if err == nil && !slices.ContainsFunc(answer.Results, func(match brain.Match) bool { return !match.ByMeaningAlone }) {
						answer.Next = "No note has these words. These are the closest in meaning, and may not answer."
					}
					answer.Next = s.withTeamHint(call, answer.Next)
					return answer, err
				}
			}
			answer.Titles, err = b.Names(ctx, call.Caller)
			switch count := len(answer.Titles); {
			case count == 0 && in.Scope != "" && in.Scope != allScopes:
				answer.Next = "This scope holds no notes yet."
			case count == 0 && call.Caller.Scope.Project != "":
				answer.Next = "This project has no notes yet, and there are no shared ones."
			case count == 0:
				answer.Next = "Memory holds no notes yet outside projects."
			case listing:
			case count > reportedTitles:
				answer.Titles = answer.Titles[:reportedTitles]
				answer.Next = fmt.Sprintf("No note has these words. These are %d of %d titles; %s", reportedTitles, count, howToList)
			default:
				answer.Next = "No note has these words. Try others, or read notes by title with vant_get_memory."
			}
			if own := call.Caller; err == nil && own.Scope.Project != "" && !own.Scope.NoProject {
				own.Scope.NoShared = true
				answer.InProject, err = b.Names(ctx, own)
				answer.InProject = slices.DeleteFunc(answer.InProject, func(name string) bool { _, listed := slices.BinarySearch(answer.Titles, name); return !listed })
			}
			answer.Next = s.withTeamHint(call, answer.Next)
			return answer, err
		})
}

// withTeamHint follows every search, since even a note with the right words may not be the one that the team has.
func (s *Source) withTeamHint(call scopedCall, next string) string {
	if s.teamHint == nil || strings.HasPrefix(call.Caller.Agent, VantAgentPrefix) {
		return next
	}
	return strings.TrimSpace(s.teamHint(call.Caller.Caller) + " " + next)
}
