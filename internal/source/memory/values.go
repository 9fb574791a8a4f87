package memory

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
)

// parsed returns the value of a JSON or YAML note, and the text of any other or of one that does not parse.
func parsed(note brain.Note) any {
	data := strings.TrimPrefix(note.Text, "\uFEFF")
	switch note.Extension {
	case ".json":
		// Wrapping proves that it also fits into an answer, whose nesting is limited.
		if jsontext.Value(data).IsValid() && jsontext.Value("[[[["+data+"]]]]").IsValid() {
			return jsontext.Value(data)
		}
	case ".yaml", ".yml":
		var document yaml.Node
		var value, more any
		decoder := yaml.NewDecoder(strings.NewReader(data))
		if decoder.Decode(&document) != nil || !errors.Is(decoder.Decode(&more), io.EOF) {
			break
		}
		if keepAsTyped(&document, false); document.Decode(&value) == nil {
			if encoded, err := rawjson.Marshal(value); err == nil {
				return encoded
			}
		}
	}
	return note.Text
}

// keepAsTyped marks as text each key, and each value that JSON would spell differently. Decoding would
// make 3.1 of the version 3.10, an octal number of the postcode 01234, and a time of a date.
func keepAsTyped(node *yaml.Node, isKey bool) {
	if node.Kind == yaml.ScalarNode {
		switch tag := node.ShortTag(); {
		case tag == "!!merge" && isKey:
		case isKey || tag != "!!bool" && tag != "!!null" && !sameInJSON(node):
			node.Tag = "!!str"
		}
	}
	for i, child := range node.Content {
		keepAsTyped(child, node.Kind == yaml.MappingNode && i%2 == 0)
	}
}

func sameInJSON(scalar *yaml.Node) bool {
	var value any
	if scalar.Decode(&value) != nil {
		return false
	}
	encoded, err := rawjson.Marshal(value)
	return err == nil && string(encoded) == scalar.Value
}
