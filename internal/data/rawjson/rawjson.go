// Package rawjson encodes and edits JSON that stays text, so that digits, order and unknown members survive.
package rawjson

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Marshal is how all answers are encoded: in a stable order, with invalid UTF-8 replaced, and with
// a server's JSON as it is, even if that has a name twice.
func Marshal(value any) (jsontext.Value, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// StringsOf reads a string or a list of strings.
func StringsOf(value gjson.Result) (texts []string) {
	for _, item := range value.Array() {
		if item.Type == gjson.String {
			texts = append(texts, item.Str)
		}
	}
	return texts
}

// UnescapePointer returns the name that one step of a JSON Pointer stands for.
func UnescapePointer(step string) string {
	return strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
}
