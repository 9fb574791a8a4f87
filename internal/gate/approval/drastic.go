package approval

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
)

// Servers call nearly every change destructive, so the words in the names of tools, modes and flags tell which changes are grave.
var (
	// discardingWords mark a tool or a mode that can throw away work of which there is no other copy, such as uncommitted edits.
	discardingWords = []string{"checkout", "restore", "revert", "rollback", "undo", "rebase", "reset", "clean", "stash", "discard", "abort", "amend", "hard", "quit"}
	// discardingFlags do the same as an argument that is switched on.
	discardingFlags = []string{"discard", "overwrite", "force", "amend", "abort", "hard"}
	// drasticWords mark what else is not everyday work.
	drasticWords = []string{"delete", "remove", "rm", "drop", "purge", "destroy", "clear", "prune", "push", "publish", "transfer"}
)

// givesUpWork reports whether a call may throw away something that was not saved, or replace what exists.
func (r *request) givesUpWork() bool {
	if r.entry.Source.Info.Builtin { // its tools mark such calls themselves, and what they restore can be undone
		return r.call.GivesUpWork || slices.Contains(where.Words(r.entry.Name), "quit") || r.switchedOn(hasAnyOf("discard", "overwrite")) != ""
	}
	return r.call.GivesUpWork || where.HasAny(where.Words(r.entry.Name), discardingWords) ||
		r.modeAmong(discardingWords) != "" || r.switchedOn(hasAnyOf(discardingFlags...)) != ""
}

// isDrastic reports whether a tool's name says that it is not for everyday work.
func isDrastic(entry *catalog.Entry) bool {
	words := where.Words(entry.Name)
	return where.HasAny(words, drasticWords) || where.HasAny(words, discardingWords)
}

// drasticArgument names an argument by which a call forces something, skips a check, or picks a drastic one of the tool's operations.
func (r *request) drasticArgument() string {
	if name := r.modeAmong(slices.Concat(drasticWords, discardingWords)); name != "" {
		return name
	}
	return r.switchedOn(func(words []string) bool {
		skipsCheck := where.HasAny(words, []string{"no", "skip"}) && where.HasAny(words, []string{"verify", "hook", "check"})
		return skipsCheck || where.HasAny(words, discardingFlags)
	})
}

func hasAnyOf(wanted ...string) func(words []string) bool {
	return func(words []string) bool { return where.HasAny(words, wanted) }
}

// switchedOn returns the name of an argument that is set to anything but false, and whose name has words that fit.
func (r *request) switchedOn(fits func(words []string) bool) string {
	for name, value := range gjson.ParseBytes(r.call.Arguments).ForEach {
		if value.Type != gjson.False && value.Type != gjson.Null && fits(where.Words(name.Str)) {
			return name.Str
		}
	}
	return ""
}

// modeAmong returns the name of the argument that picks the tool's operation, if its value has one of the words.
func (r *request) modeAmong(words []string) string {
	arguments := gjson.ParseBytes(r.call.Arguments)
	for _, name := range []string{"mode", "action", "method", "operation"} {
		if where.HasAny(where.Words(arguments.Get(name).Str), words) {
			return name
		}
	}
	return ""
}
