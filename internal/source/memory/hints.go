package memory

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/suggest"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
)

const (
	// leftOutKey stands among the notes that were read. No note's name can start with a slash.
	leftOutKey = "/left_out"
	// scopesKey says where each of those notes was found, and hiddenPrefix opens the name of a shared one that the project's hides.
	scopesKey    = "/scopes"
	hiddenPrefix = "/shared/"
	// conflictsKey names those of the notes that hold the marks of a clash.
	conflictsKey = "/conflicts"
	// How many missing notes get near names; each is compared with all notes.
	maxExplained = 5

	howToList = "vant_search without a query lists all notes."
)

// leftOut says what a read of the wanted notes, or with nil of the top level, did not give.
func leftOut(ctx context.Context, b *brain.Brain, caller brain.Caller, wanted []string, found map[string]any) (string, error) {
	missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return found[name] != nil })
	if wanted != nil && len(missing) == 0 {
		return "", nil
	}
	names, err := b.Names(ctx, caller)
	if wanted != nil {
		return notFound(names, missing...), err
	}
	inFolders := slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, "/") })
	if len(inFolders) == 0 {
		return "", err
	}
	return "Notes in folders, to be named in files: " + some(inFolders), err
}

// notFound names the notes that may have been meant by missing ones.
func notFound(names []string, missing ...string) string {
	var text strings.Builder
	for _, name := range missing[:min(len(missing), maxExplained)] {
		fmt.Fprintf(&text, "There is no note %q", name)
		near := suggest.Near(name, 3, func(yield func(string, string) bool) {
			for _, other := range names {
				if !yield(other, other) || path.Base(other) != other && !yield(other, path.Base(other)) {
					return
				}
			}
		})
		if len(near) > 0 {
			fmt.Fprintf(&text, " (near: %s)", strings.Join(near, ", "))
		}
		text.WriteString(". ")
	}
	if more := len(missing) - maxExplained; more > 0 {
		fmt.Fprintf(&text, "%d more are missing. ", more)
	}
	return text.String() + howToList
}

// ifMissing explains an empty answer about a note, if that is because there is no such note.
func ifMissing(ctx context.Context, b *brain.Brain, caller brain.Caller, name string) (string, error) {
	if exists, err := b.Has(ctx, caller, name); exists || err != nil {
		return "", err
	}
	names, err := b.Names(ctx, caller)
	return notFound(names, name), err
}

func some(names []string) string {
	if len(names) <= reportedTitles {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more. %s", strings.Join(names[:reportedTitles], ", "), len(names)-reportedTitles, howToList)
}

// withConflictMarks tells which of the notes that were read hold both sides of a clash, if any do.
func withConflictMarks(found []brain.Note) string {
	var names []string
	for _, note := range found {
		opens := strings.HasPrefix(note.Text, "<<<<<<< ") || strings.Contains(note.Text, "\n<<<<<<< ")
		if opens && strings.Contains(note.Text, "\n>>>>>>> ") {
			names = append(names, note.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "These notes hold two versions of some lines, between git's conflict marks. Rewrite each with what is right, and without the marks: " + some(names)
}
