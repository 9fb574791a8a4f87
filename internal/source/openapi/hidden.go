package openapi

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// shortestWord keeps a password that is a short word or number, such as "summer", from blanking out the app's data.
const shortestWord = 9

func isWordOrNumber(text string) bool {
	return strings.TrimFunc(text, unicode.IsLetter) == "" || strings.TrimFunc(text, unicode.IsDigit) == ""
}

// hidden holds the credentials in the forms in which an app might echo them. The longest is first,
// so that a secret which holds another is removed whole.
type hidden [][]byte

func (h *hidden) add(value string) {
	for _, key := range secrets.Keys(value) {
		if len(key) >= shortestWord || !isWordOrNumber(key) {
			for _, form := range secrets.Forms(key) {
				*h = append(*h, []byte(form))
			}
		}
	}
	slices.SortFunc(*h, func(x, y []byte) int { return cmp.Or(len(y)-len(x), bytes.Compare(x, y)) })
	*h = slices.CompactFunc(*h, bytes.Equal)
}

func (h hidden) from(text string) string {
	clean, _ := io.ReadAll(secrets.Without(strings.NewReader(text), h))
	return string(clean)
}

// fromDescription is for the apps that put the user's key into their texts and examples.
func (h hidden) fromDescription(description *spec.Description) {
	description.About = h.from(description.About)
	for i := range description.Operations {
		operation := &description.Operations[i]
		operation.Description = h.from(operation.Description)
		whole := operation.Schema
		operation.Schema = []byte(h.from(string(whole)))
		// A credential that is also a number or an argument's name there is no echo.
		if !operation.Schema.IsValid() || slices.ContainsFunc(operation.Fields, func(f spec.Field) bool { return h.from(f.Argument) != f.Argument }) {
			operation.Schema = whole
		}
	}
}
