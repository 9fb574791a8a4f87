package schema

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// The words by which a schema says that an argument saves a file. A gap is a few words of one sentence.
const (
	saveWords  = `(save|write|store|export|dump|download|output|persist|overwrite)`
	savedWords = `(saved|written|stored|exported|dumped|downloaded|created|overwritten)`
	fileWords  = `(file|filename|filepath|path|dir|directory|folder|disk)s?`
	gap        = `\b(?:[^.;:]|\.\S){0,80}?\b`
)

var (
	saysItSaves = pattern(
		`\b`+fileWords+gap+`(to|for) (save|saving|write|writing|store|storing|export|dump|overwrite)\b`,       // File name to save the page to
		`\b`+fileWords+gap+`to (download|output)`+gap+`(to|into)\b`,                                           // Folder to download it into
		`(^|[.,;:] |\b(?:to|and|also|will|optionally) )`+saveWords+`s?`+gap+`(to|into|as)`+gap+fileWords+`\b`, // Save the result to a file
		`\b`+fileWords+gap+`(will|should|to) be `+savedWords+`\b`,                                             // Path where it will be saved
		`\b(is|are|be) `+savedWords+` (to|into)`+gap+fileWords+`\b`,                                           // If set, it is written to this file
		`\bwhere to (save|write|store)\b`,
	)
	// A name such as output_path, or a description that starts so, is weaker evidence: a tool may read another's output.
	namesAnOutput = pattern(`^(the |an? |optional )*(out|output|save|dest|destination|export|download)[-_ ]?(to[-_ ]?)?(dir|file)?`+fileWords+`\b`, `^save[-_]?(to|as)$`)
	saysItReads   = pattern(`\bto (read|load|parse|open|inspect|analy[sz]e|check|search|list|compare)\b`, `\bfilter\b`)
)

// pattern matches any of the alternatives, in any letter case. It is compiled at first use, to keep start-up short.
func pattern(alternatives ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + strings.Join(alternatives, "|")) })
}

// FileSaving holds the names, in lower case, of a tool's arguments that save a file. Servers mark such
// tools as read-only, since without the argument they are.
type FileSaving map[string]bool

// FileSavingOf finds those arguments at any depth of a schema, by their names and descriptions.
func FileSavingOf(schema jsontext.Value) FileSaving {
	saving, root := FileSaving{}, gjson.ParseBytes(schema)
	var visit func(node gjson.Result, depth int)
	visit = func(node gjson.Result, depth int) {
		for key, child := range node.ForEach {
			if child.Type != gjson.JSON || depth == maxSavingDepth {
				continue
			}
			if key.Str == "properties" {
				for name, property := range child.ForEach {
					if savesFile(name.Str, descriptionOf(root, property)) {
						saving[strings.ToLower(name.Str)] = true
					}
				}
			}
			visit(child, depth+1)
		}
	}
	visit(root, 0)
	return saving
}

// maxSavingDepth bounds how often the text of a schema is read.
const maxSavingDepth = 32

// descriptionOf also looks where generators put the description of an optional or shared type.
func descriptionOf(root, property gjson.Result) string {
	for _, node := range slices.Concat([]gjson.Result{property}, property.Get("anyOf").Array(), property.Get("oneOf").Array(), property.Get("allOf").Array()) {
		for _, described := range []gjson.Result{node, resolveRef(root, node.Get("$ref").Str)} {
			if text := described.Get("description").Str; text != "" {
				return strings.Join(strings.Fields(text), " ")
			}
		}
	}
	return ""
}

func savesFile(name, description string) bool {
	return saysItSaves().MatchString(description) ||
		(namesAnOutput().MatchString(name) || namesAnOutput().MatchString(description)) && !saysItReads().MatchString(description)
}

// GivenIn reports whether checked arguments set one of the names, at any depth, to anything but null, false or an empty text.
// Letter case does not matter, since it does not to some servers.
func (f FileSaving) GivenIn(arguments jsontext.Value) bool {
	if len(f) == 0 {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(arguments), jsontext.AllowInvalidUTF8(true))
	for named := false; ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if kind := token.Kind(); named && kind != jsontext.KindNull && kind != jsontext.KindFalse && token.String() != "" {
			return true
		}
		within, read := decoder.StackIndex(decoder.StackDepth())
		named = within == jsontext.KindBeginObject && read%2 == 1 && f[strings.ToLower(token.String())]
	}
}
