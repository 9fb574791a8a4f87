package audit

import (
	"fmt"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// maxCode is how much of a script's text is logged.
const maxCode = 32 << 10

var (
	// quotedText matches a text in quotes, in Python or JavaScript, also one that is never closed. A comment
	// is matched too, so that an apostrophe in it is not taken for a quote.
	quotedText = lazyPattern(`(?s)#[^\n]*|"""(?:\\.|[^\\])*?(?:"""|$)|'''(?:\\.|[^\\])*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|` + "`[^`]*`?")
	// toolName matches what may be the name of a tool in a script.
	toolName = lazyPattern(`\b[a-zA-Z][a-zA-Z\d-]*_[\w-]+["']`)
	// memberName matches a plain name in quotes, with the colon that makes it a key.
	memberName = lazyPattern(`^["'][\w-]{1,40}["']\s*:`)
)

// A scriptNotes is what the calls of a running script have shown about its text.
type scriptNotes struct {
	// isPrivate is set if a call had an argument that is never logged, which the text may spell out.
	isPrivate bool
}

// noteScriptCall remembers that a script made a call that is not a read, so that its text is logged.
func (l *Log) noteScriptCall(id string, withheld bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scripts[id] = scriptNotes{isPrivate: withheld || l.scripts[id].isPrivate}
}

// EndScript logs the text of the caller's script, unless it only read. It must wait for the end, because
// only then is it known whether the script wrote a note or typed.
func (l *Log) EndScript(caller *catalog.Caller) {
	script := caller.Script
	l.mu.Lock()
	notes, changed := l.scripts[script.ID]
	delete(l.scripts, script.ID)
	l.mu.Unlock()
	if !changed {
		return
	}
	code := script.Code
	if notes.isPrivate {
		code = withoutTexts(display.Shorten(code, 2*maxCode))
	}
	record := ForCall(script.ID, caller)
	record.Event, record.Tool, record.Code = ScriptText, "execute", l.CleanCode(code, maxCode)
	if script.Saved != nil {
		record.Tool = script.Saved.Name
	}
	if len(script.Code) > maxCode {
		record.Code += fmt.Sprintf("\n# The whole script: %s", digest([]byte(script.Code)))
	}
	l.Write(record) //nolint:errcheck // the script's calls have met the same error
}

// CleanCode returns the start of a script without secrets. If the script names a tool that writes a note or
// types, its texts in quotes are left out too.
func (l *Log) CleanCode(code string, limit int) string {
	isPrivate := typingCode().MatchString(code)
	for _, name := range toolName().FindAllString(code, 1000) {
		name = name[:len(name)-1]
		isPrivate = isPrivate || typingName().MatchString(name) && strings.Contains(name, catalog.Separator) ||
			strings.HasPrefix(name, "browser_") && typingName().MatchString(name) || strings.HasSuffix(name, "vant_set_memory") || strings.HasSuffix(name, "save_script")
	}
	// Secrets are removed before the last cut, which could otherwise leave the start of one.
	if code = display.Shorten(code, 2*limit); isPrivate {
		code = withoutTexts(code)
	}
	return display.Shorten(secrets.Scrub(l.redact(code)), limit)
}

// withoutTexts empties the texts in quotes and the comments of some code, but for the names of tools and of members.
func withoutTexts(code string) string {
	var clean strings.Builder
	copied := 0
	for _, at := range quotedText().FindAllStringIndex(code, -1) {
		before := strings.TrimRight(code[copied:at[0]], " \t\r\n")
		clean.WriteString(code[copied:at[0]])
		copied = at[1]
		switch startsMember := strings.HasSuffix(before, "{") || strings.HasSuffix(before, ","); {
		case strings.HasSuffix(before, "call_tool("), startsMember && memberName().MatchString(code[at[0]:]):
			clean.WriteString(code[at[0]:at[1]])
		case code[at[0]] == '#':
			clean.WriteString("# …")
		default:
			clean.WriteString(`"…"`)
		}
	}
	return clean.String() + code[copied:]
}
