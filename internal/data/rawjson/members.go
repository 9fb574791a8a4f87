package rawjson

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// DropMembers returns the object without the members that drop names. The others keep their order and bytes.
func DropMembers(object jsontext.Value, drop func(name string) bool) jsontext.Value {
	kept := append(make([]byte, 0, len(object)), '{')
	for name, value := range wire.Members(object) {
		if !drop(name) {
			kept, _ = jsontext.AppendQuote(afterMember(kept), name)
			kept = append(append(kept, ':'), value...)
		}
	}
	return append(kept, '}')
}

// SetMember returns the object with one member set or, if value is nil, removed.
func SetMember(object jsontext.Value, name string, value jsontext.Value) jsontext.Value {
	object = DropMembers(object, func(other string) bool { return other == name })
	if value == nil {
		return object
	}
	object, _ = jsontext.AppendQuote(afterMember(object[:len(object)-1]), name)
	return append(append(append(object, ':'), value...), '}')
}

func afterMember(open []byte) []byte {
	if len(open) > 1 {
		return append(open, ',')
	}
	return open
}
