package mcpserver

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// A team's hub and this one both have memory and saved scripts, under the same names. Here the team's have the name of
// their source in front, so a name that passes between the two hubs is translated.

const saveScript = "save_script"

var (
	memoryToolName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(vant_[a-z]|save_script\b|saved__\w)`) })
	quotedName     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`["'][\w.-]+`) })
)

// withOurNames returns a text of the team's hub, with the names by which agents here reach its memory and its scripts.
func (inst *instance) withOurNames(text string) string {
	return memoryToolName().ReplaceAllStringFunc(text, func(name string) string { return inst.name + catalog.Separator + name })
}

// withTeamNames returns the arguments of save_script, with the names that the tools in its code have where it will run.
func (inst *instance) withTeamNames(arguments jsontext.Value) jsontext.Value {
	listed := inst.currentTools().byName
	code := quotedName().ReplaceAllStringFunc(gjson.GetBytes(arguments, "code").Str, func(quoted string) string {
		name, isTeams := strings.CutPrefix(quoted[1:], inst.name+catalog.Separator)
		if isTeams && (listed[name] != nil || strings.HasPrefix(name, catalog.SavedSource+catalog.Separator)) {
			return quoted[:1] + name
		}
		return quoted
	})
	return rawjson.SetMember(arguments, "code", wire.Quote(code))
}

// adoptAnswer translates the names in the answers that have some. After a script was saved it also lists the
// tools again, because the agent's next call may come before the team's hub has announced the new one.
func (inst *instance) adoptAnswer(ctx context.Context, live *session, tool string, result *catalog.Result) {
	if result.IsError || len(result.Files) > 0 || tool != saveScript && tool != "vant_search" {
		return
	}
	answer := jsontext.Value(result.Text())
	for _, member := range []string{"tool", "signature", "next"} {
		if text := gjson.GetBytes(answer, member).Str; text != "" {
			answer = rawjson.SetMember(answer, member, wire.Quote(inst.withOurNames(text)))
		}
	}
	if translated, err := sjson.SetBytes(result.Wire, "content.0.text", string(answer)); err == nil {
		result.Wire = translated
	}
	if gjson.GetBytes(result.Wire, "structuredContent").Exists() {
		result.Wire = rawjson.SetMember(result.Wire, "structuredContent", answer)
	}
	if tool == saveScript {
		_ = inst.refreshTools(ctx, live) // The script is saved, and the announcement still brings its tool.
	}
}
