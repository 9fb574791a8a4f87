package openapi

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// minRedactedWord keeps a password that is a short word or number, such as "summer", from being redacted wherever it
// occurs in the app's data.
const minRedactedWord = 9

func isWordOrNumber(text string) bool {
	return strings.TrimFunc(text, unicode.IsLetter) == "" || strings.TrimFunc(text, unicode.IsDigit) == ""
}

// A redactor holds the credentials in each encoding in which an app might echo them. The longest comes first, so that a
// secret which contains another is removed whole.
type redactor [][]byte

func (r *redactor) add(value string) {
	for _, key := range secrets.Keys(value) {
		if len(key) >= minRedactedWord || !isWordOrNumber(key) {
			for _, form := range secrets.Encodings(key) {
				*r = append(*r, []byte(form))
			}
		}
	}
	slices.SortFunc(*r, func(x, y []byte) int { return cmp.Or(len(y)-len(x), bytes.Compare(x, y)) })
	*r = slices.CompactFunc(*r, bytes.Equal)
}

// with returns a redactor that also removes one more credential, if that is not empty.
func (r redactor) with(value string) redactor {
	if value != "" {
		r = slices.Clone(r)
		r.add(value)
	}
	return r
}

func (r redactor) redact(text string) string {
	clean, _ := io.ReadAll(secrets.RedactReader(strings.NewReader(text), r))
	return string(clean)
}

// redactDescription removes the credentials from a description. Some apps put the user's key into their texts and
// examples.
func (r redactor) redactDescription(description *spec.Description) {
	description.About = r.redact(description.About)
	for i := range description.Operations {
		operation := &description.Operations[i]
		operation.Description = r.redact(operation.Description)
		holdsSecret := func(value jsontext.Value) bool { return r.redact(string(value)) != string(value) }
		for j := range operation.Fields {
			field := &operation.Fields[j]
			if field.Examples = slices.DeleteFunc(field.Examples, holdsSecret); holdsSecret(field.Default) {
				field.Default = nil
			}
		}
		whole := operation.Schema
		operation.Schema = []byte(r.redact(string(whole)))
		// If redacting broke the schema or renamed an argument, the credential only happened to equal a number or a name in it.
		if !operation.Schema.IsValid() || slices.ContainsFunc(operation.Fields, func(f spec.Field) bool { return r.redact(f.Argument) != f.Argument }) {
			operation.Schema = whole
		}
	}
}
