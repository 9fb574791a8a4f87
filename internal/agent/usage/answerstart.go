package usage

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/shape"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// sampleBytes is how much of an answer is looked at.
const sampleBytes = 32 << 10

// An answerStart is a copy of the first bytes of a value, and of each member of it that is on disk.
type answerStart struct {
	value      valueStart
	members    []memberStart
	arguments  string
	hasPicture bool
}

type memberStart struct {
	name string
	valueStart
}

type valueStart struct {
	data            []byte
	isText, isWhole bool
}

func startOf(value jsontext.Value, file *spool.File) valueStart {
	if file == nil {
		start := valueStart{value[:min(len(value), sampleBytes)], value.Kind() == jsontext.KindString, len(value) <= sampleBytes}
		if start.isText {
			start.data = []byte(gjson.Parse(string(start.data) + `"`).Str) // in case it is cut
		} else {
			start.data = bytes.Clone(start.data)
		}
		return start
	}
	start := valueStart{isText: file.Kind == spool.Text, isWhole: file.Bytes <= sampleBytes}
	if in, err := os.Open(file.Path); err == nil {
		start.data, _ = io.ReadAll(io.LimitReader(in, sampleBytes))
		in.Close()
	}
	return start
}

func (v valueStart) kind() jsontext.Kind {
	switch kind := jsontext.Value(v.data).Kind(); {
	case v.isText:
		return jsontext.KindString
	case kind == jsontext.KindFalse:
		return jsontext.KindTrue
	default:
		return kind
	}
}

func (v valueStart) addTo(sample *shape.Sample) {
	if v.isText {
		sample.ReadText(v.data, v.isWhole)
	} else {
		sample.ReadJSON(v.data)
	}
}

func (s *answerStart) sketch(tool *catalog.Tool) shape.Sketch {
	var sample shape.Sample
	s.value.addTo(&sample)
	slices.SortFunc(s.members, func(a, b memberStart) int { return strings.Compare(a.name, b.name) })
	for _, member := range s.members {
		member.addTo(sample.Member(member.name))
	}
	definition := tool.Definition()
	sketch := sample.Shape(shape.NewKeys(definition[:min(len(definition), sampleBytes)], s.arguments)).Sketch()
	if s.hasPicture {
		return sketch.WithPicture()
	}
	return sketch
}
