package audit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

const (
	maxReadArguments = 16
	maxArguments     = 64
	// maxValue is the longest value that is logged as it is.
	maxValue = 2 << 10
	maxDepth = 8
)

// What stands for a value that is never logged. It has no size or hash, which would let a password be guessed.
const (
	hiddenSecret = `"<secret>"`
	hiddenTyping = `"<typed text>"`
	hiddenNote   = `"<note text>"`
)

var (
	// targetArguments say what a read acts on. Only their values are logged.
	targetArguments = []string{"path", "file", "filename", "source", "destination", "name", "owner", "repo", "branch", "action"}
	// aboutNote are the arguments of a memory tool that hold none of a note's text.
	aboutNote = []string{"file", "files", "name", "branch", "into", "scope", "revision", "direction", "message", "action", "agent", "agentId"}
	// typed are the arguments in which a tool that types takes its text. Nothing tells a password from other such text.
	typed = []string{"text", "texts", "value", "values", "key", "keys", "input", "content", "data", "prompttext"}
	// labels are the members by which an object such as {"name": "DB_PASSWORD", "value": "..."} says what its value is.
	labels = []string{"name", "key", "label", "field", "type", "element", "selector"}
	// stepNames are the members by which a call, or one step in a list of them, says what it does.
	stepNames = []string{"action", "type", "tool", "method"}

	// typingName matches the names of the tools, and of a tool's actions, that type into a page or a window.
	typingName = lazyPattern(`(?:^|[_.-])(?i:type|fill|press|keys?|keyboard|keypress|sendkeys|paste|dialog|input|enter)(?:$|[_.A-Z-])|[a-z](?:Type|Fill|Press|Keys|Input)(?:Text|Form|Key|$)`)
	// typingCode matches the code with which a browser is made to type.
	typingCode = lazyPattern(`\.(?:fill|type|pressSequentially|insertText|send_?[kK]eys)\(|\.value\s*=[^=]`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// A cleaner makes the arguments of one call fit for the log.
type cleaner struct {
	log *Log
	// writesNote and types say what kind of tool it is. Types also holds within a step that types.
	writesNote, types bool
	// withheld is set once a value has been left out because it is private.
	withheld bool
}

// CleanArguments returns what the log keeps of a call's arguments. The tool's name has its source before it.
func (l *Log) CleanArguments(tool string, category catalog.Category, arguments jsontext.Value) jsontext.Value {
	clean, _ := l.cleanArguments(tool, category, arguments)
	return clean
}

func (l *Log) cleanArguments(tool string, category catalog.Category, arguments jsontext.Value) (clean jsontext.Value, withheld bool) {
	if arguments.Kind() != jsontext.KindBeginObject {
		return nil, false
	}
	if category == catalog.Reads || category == "" {
		return l.summarize(arguments), false
	}
	if category == catalog.Scripted { // The script may write them into a note, or type them.
		return l.summarize(arguments), true
	}
	source, name, _ := strings.Cut(tool, catalog.Separator)
	c := cleaner{log: l, writesNote: source == "memory" || category == catalog.Memory, types: typingName().MatchString(name)}
	return c.object(arguments, 0), c.withheld
}

// summarize returns the first few arguments of a read, with their sizes in place of most values.
func (l *Log) summarize(arguments jsontext.Value) jsontext.Value {
	summary, count := jsontext.Value("{}"), 0
	for name, value := range wire.Members(arguments) {
		if count++; count > maxReadArguments {
			break
		}
		text := fmt.Sprintf("<%d bytes>", len(value))
		// A URL can hold a password or a signed query.
		if value.Kind() == jsontext.KindString && slices.Contains(targetArguments, name) && !strings.ContainsAny(wire.Key(value), "\n@?=") {
			text = l.Redact(wire.Key(value))
		}
		summary = rawjson.SetMember(summary, l.Redact(name), wire.Quote(text))
	}
	return summary
}

// object cleans the arguments themselves at depth 0, and below that an object inside one. It gives up on an inner one that is too long.
func (c *cleaner) object(object jsontext.Value, depth int) jsontext.Value {
	holdsSecret, outerTypes := false, c.types
	defer func() { c.types = outerTypes }()
	for name, value := range wire.Members(object) {
		if value.Kind() == jsontext.KindString && len(value) < maxText {
			holdsSecret = holdsSecret || slices.Contains(labels, name) && secrets.NamesCredential(wire.Key(value))
			c.types = c.types || slices.Contains(stepNames, name) && typingName().MatchString(wire.Key(value))
		}
	}
	clean, count := jsontext.Value("{}"), 0
	for name, value := range wire.Members(object) {
		if count++; depth == 0 && count > maxArguments {
			return rawjson.SetMember(clean, "…", digest(object))
		} else if depth > 0 && len(clean) > maxValue {
			break
		}
		logged := c.standIn(name, value, holdsSecret)
		if logged == nil {
			logged = c.value(value, depth+1)
		} else {
			c.withheld = true
		}
		clean = rawjson.SetMember(clean, c.log.Redact(name), logged)
	}
	return clean
}

// standIn returns what is logged in place of a member that is private, and nil for any other.
func (c *cleaner) standIn(name string, value jsontext.Value, holdsSecret bool) jsontext.Value {
	isTyped := slices.Contains(typed, strings.ToLower(name))
	switch kind := value.Kind(); {
	case kind == jsontext.KindTrue || kind == jsontext.KindFalse || kind == jsontext.KindNull:
		return nil
	case c.writesNote && kind != jsontext.KindNumber && !slices.Contains(aboutNote, name):
		return jsontext.Value(hiddenNote)
	case c.types && isTyped:
		return jsontext.Value(hiddenTyping)
	case len(name) > maxText || secrets.NamesCredential(name) || holdsSecret && isTyped && name != "key":
		return jsontext.Value(hiddenSecret)
	}
	return nil
}

// value cleans a value from the inside out, so that the paths in a list of files are kept even where the files' contents are too long.
func (c *cleaner) value(value jsontext.Value, depth int) jsontext.Value {
	var clean jsontext.Value
	switch kind := value.Kind(); {
	case kind == jsontext.KindString:
		return c.text(wire.Key(value))
	case depth > maxDepth:
		return digest(value)
	case kind == jsontext.KindBeginObject:
		clean = c.object(value, depth)
	case kind == jsontext.KindBeginArray:
		var items [][]byte
		size := 0
		gjson.ParseBytes(value).ForEach(func(_, item gjson.Result) bool {
			items = append(items, c.value(jsontext.Value(item.Raw), depth+1))
			size += len(items[len(items)-1])
			return size <= maxValue
		})
		clean = slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	default:
		if clean = value; c.log.redact(string(value)) != string(value) {
			clean = jsontext.Value(hiddenSecret)
		}
	}
	if len(clean) > maxValue {
		return digest(value)
	}
	return clean
}

func (c *cleaner) text(text string) jsontext.Value {
	if len(text) > maxValue {
		return digest([]byte(text))
	}
	clean := secrets.Scrub(c.log.redact(text))
	if typingCode().MatchString(clean) {
		clean = withoutTexts(clean)
	}
	c.withheld = c.withheld || clean != text
	return wire.Quote(clean)
}

// digest stands for a value that is too long. For a text, the hash is what sha256sum gives for a file with that text.
func digest(value []byte) jsontext.Value {
	return fmt.Appendf(nil, `"<%d bytes, sha256 %x>"`, len(value), sha256.Sum256(value))
}
