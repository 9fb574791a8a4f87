package rawjson

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// DropMembers returns the object without the members that drop names. The others keep their order and bytes.
// It filters in one pass, because deleting with sjson would copy the whole object once for each member.
func DropMembers(object jsontext.Value, drop func(name string) bool) jsontext.Value {
	kept := append(make([]byte, 0, len(object)), '{')
	for name, value := range wire.Members(object) {
		if !drop(name) {
			kept, _ = jsontext.AppendQuote(kept, name)
			kept = append(append(append(kept, ':'), value...), ',')
		}
	}
	return append(bytes.TrimSuffix(kept, []byte(",")), '}')
}

// SetMember returns the object with one member set at its end or, if value is nil, removed.
// Unlike sjson alone, it takes any name literally, and leaves no second member of that name.
func SetMember(object jsontext.Value, name string, value jsontext.Value) jsontext.Value {
	object = DropMembers(object, func(other string) bool { return other == name })
	if value != nil {
		object, _ = sjson.SetRawBytes(object, ":"+gjson.Escape(name), value) // it fails only for a path that is not escaped
	}
	return object
}
