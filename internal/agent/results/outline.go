package results

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	headBytes     = 1000
	outlineSample = 64 << 10
	maxOutline    = 400
	outlineDepth  = 4
	outlineKeys   = 16
)

// outlineOf sketches a value from its first bytes, as in {items: [{id: number}]}.
func outlineOf(kind spool.Kind, sample []byte) string {
	value := gjson.Parse(string(sample) + `"`) // in case it ends inside a string
	if kind == spool.JSON {
		return display.Shorten(sketch(value, outlineDepth), maxOutline)
	}
	start := bytes.Join(bytes.Fields(sample[:min(len(sample), 64)]), nil)
	for _, opening := range []string{`{"`, `[{"`, `["`, `[[`} {
		if bytes.HasPrefix(start, []byte(opening)) {
			return display.Shorten("text that starts as JSON: "+sketch(value, outlineDepth), maxOutline)
		}
	}
	return "text"
}

func sketch(value gjson.Result, depth int) string {
	switch {
	case value.IsBool():
		return "boolean"
	case value.Type != gjson.JSON:
		return strings.ToLower(value.Type.String())
	case depth == 0:
		return "…"
	case value.IsArray():
		for _, first := range value.ForEach {
			return "[" + sketch(first, depth-1) + "]"
		}
		return "[]"
	}
	var members []string
	for name, member := range value.ForEach {
		if len(members) == outlineKeys {
			break
		}
		members = append(members, name.Str+": "+sketch(member, depth-1))
	}
	if len(members) == outlineKeys || !gjson.Valid(strings.TrimSuffix(value.Raw, `"`)) { // the sample ends inside it
		members = append(members, "…")
	}
	return "{" + strings.Join(members, ", ") + "}"
}
