package saved

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/pysignature"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// Prefix starts the name of each saved script's tool.
const Prefix = catalog.SavedSource + catalog.Separator

var toolName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(Prefix + `[\w-]+`) })

// A set is a catalog.ScriptSet.
type set struct {
	library  *Library
	tools    []*catalog.Tool
	scripts  map[string]*script // by the name of the tool
	versions map[string]bool
}

// A script is one version of a saved script. Its tool runs that version, whatever has been saved since.
type script struct {
	catalog.SavedScript
	note brain.Script
	tool *catalog.Tool
}

func (l *Library) newSet(notes []brain.Script, previous *set) *set {
	s := &set{library: l, scripts: map[string]*script{}, versions: map[string]bool{}}
	for _, note := range notes {
		next := previous.scriptOf(note)
		if next == nil {
			next = l.newScript(note)
		}
		s.tools, s.scripts[next.Name], s.versions[next.Version] = append(s.tools, next.tool), next, true
	}
	return s
}

// scriptOf returns the set's script if it was made from that very note, and else nil. The set may be nil.
func (s *set) scriptOf(note brain.Script) *script {
	if s == nil {
		return nil
	}
	if known := s.scripts[Prefix+note.Name]; known != nil && known.note.File == note.File && known.note.Text == note.Text && known.note.Problem == note.Problem {
		return known
	}
	return nil
}

func (s *set) holds(notes []brain.Script) bool {
	return s != nil && len(s.tools) == len(notes) && !slices.ContainsFunc(notes, func(note brain.Script) bool { return s.scriptOf(note) == nil })
}

// newScript also gives a tool for a script that cannot run, so that whoever looks for it learns why.
func (l *Library) newScript(note brain.Script) *script {
	code := pysignature.Normalize(strings.ToValidUTF8(note.Text, "\uFFFD"))
	version := fmt.Sprintf("%x", sha256.Sum256([]byte(note.File+"\n"+code)))
	s := &script{SavedScript: catalog.SavedScript{Name: Prefix + note.Name, Code: code, Version: version, Author: note.Author()}, note: note}
	s.tool = &catalog.Tool{Name: note.Name, Category: catalog.Scripted, Version: version}
	signature, err := pysignature.Parse(code)
	if err != nil {
		cause := cmp.Or(note.Problem, err.Error())
		s.tool.Description, s.tool.InputSchema = "This saved script cannot run: "+cause, jsontext.Value(`{"type":"object"}`)
		s.tool.Run = func(context.Context, *catalog.Call) (*catalog.Result, error) {
			return nil, failure.New(failure.ScriptError, "%s cannot run: %s", s.Name, cause).WithNext("%s", HowToMend(s.Name))
		}
		return s
	}
	s.tool.Description, s.tool.InputSchema = cmp.Or(signature.Description, "A saved script."), signature.Schema
	s.tool.Prepare = func(_ context.Context, call *catalog.Call) error {
		call.Attachment = code // The owner sees it if policy asks about the script itself.
		call.Arguments = withWholeNumbers(call.Arguments, signature.Schema)
		return nil
	}
	s.tool.Run = func(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
		return l.Run(ctx, call, l.begin(s, call.Caller))
	}
	return s
}

// withWholeNumbers spells 2.0 as 2 where main takes an int. JSON Schema takes the two for the same, and Python does not.
func withWholeNumbers(arguments, schema jsontext.Value) jsontext.Value {
	for name, property := range gjson.GetBytes(schema, "properties").ForEach {
		if property.Get("type").Str != "integer" && !property.Get(`anyOf.#(type=="integer")`).Exists() {
			continue
		}
		if value := gjson.GetBytes(arguments, name.Str); value.Type == gjson.Number && value.Num == math.Trunc(value.Num) && strings.ContainsAny(value.Raw, ".eE") {
			arguments = rawjson.SetMember(arguments, name.Str, strconv.AppendFloat(nil, value.Num, 'f', 0, 64))
		}
	}
	return arguments
}

// HowToMend tells an agent how to change the script behind a tool.
func HowToMend(tool string) string {
	return fmt.Sprintf(`To mend the script, read it with vant_get_memory {"files":[%q]}, and save it again with %s.`, notes.ScriptFile(strings.TrimPrefix(tool, Prefix)), memory.SaveScript)
}

// begin returns a run that depends on the script and on those that it names. The runs that called it now depend on these too.
func (l *Library) begin(s *script, caller *catalog.Caller) *catalog.SavedRun {
	current := l.placeOf(caller)
	used, seen := []catalog.SavedScript{s.SavedScript}, map[string]bool{s.Name: true}
	for i := 0; i < len(used) && current.set != nil; i++ {
		for _, name := range toolName().FindAllString(used[i].Code, -1) {
			if named := current.set.scripts[name]; named != nil && !seen[name] {
				used, seen[name] = append(used, named.SavedScript), true
			}
		}
	}
	run := &catalog.SavedRun{SavedScript: s.SavedScript, Place: current.name}
	run.Use(used...)
	for _, outer := range caller.Script.SavedChain() {
		outer.Saved.Use(used...)
	}
	return run
}

func (s *set) Listing() catalog.Listing {
	return catalog.Listing{
		Name: catalog.SavedSource, Identity: catalog.SavedSource, PartOf: memory.Name, State: catalog.Running, Tools: s.tools,
		Instructions: "These are scripts that agents saved. Each answers as execute does, with what it returns under result. " +
			"The code of " + Prefix + "NAME is the note " + notes.ScriptFile("NAME") + ", which vant_get_memory reads.",
	}
}

func (s *set) InUse() bool                 { return s.library.isInUse(s) }
func (s *set) Ready(context.Context) error { return nil }
func (s *set) Close() error                { return nil }
