package spec

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/shape"
)

// These describe the values that a script gets for a reply that is not JSON, and for a HEAD request.
const (
	binarySchema = `{"properties":{"mimeType":{"type":"string"},"bytes":{"type":"integer"},"base64":{"type":"string"}}}`
	headSchema   = `{"properties":{"status":{"type":"integer"},"headers":{"type":"object","additionalProperties":{"type":"string"}},"body":{"type":"null"}}}`
)

// A replyReader sketches the replies of one description. Many operations share a schema, which it reads once.
type replyReader struct {
	schemas  shape.Schemas
	shapes   map[string]*shape.Shape // by the schema's text
	sketches map[*shape.Shape]shape.Sketch
}

func newReplyReader(doc *document) *replyReader {
	resolve := func(ref string) map[string]gjson.Result {
		// A file that only replies need must not keep the API from loading.
		defer func(before error) { doc.readErr = before }(doc.readErr)
		if target, err := doc.resolve(ref); err == nil {
			return target.members
		}
		return nil
	}
	return &replyReader{shape.Schemas{Resolve: resolve}, map[string]*shape.Shape{}, map[*shape.Shape]shape.Sketch{}}
}

func (r *replyReader) shapeOf(schema string) *shape.Shape {
	if _, isRead := r.shapes[schema]; !isRead {
		r.shapes[schema] = r.schemas.Shape(gjson.Parse(schema))
	}
	return r.shapes[schema]
}

// returns sketches what a script gets for the operation's successful responses, which are given by their status.
func (b *operationBuilder) returns(responses map[string]jsonObject) shape.Sketch {
	statuses := slices.Sorted(maps.Keys(responses))
	var choices []*shape.Shape
	for _, status := range statuses {
		if choice := b.replyShape(status, responses[status]); !choice.IsVague() {
			choices = append(choices, choice)
		} else if status == statuses[0] { // the usual reply is not described
			return shape.Sketch{}
		}
	}
	whole := shape.OneOf(choices...)
	if _, isWritten := b.replies.sketches[whole]; !isWritten {
		b.replies.sketches[whole] = whole.Sketch()
	}
	return b.replies.sketches[whole]
}

func (b *operationBuilder) replyShape(status string, response jsonObject) *shape.Shape {
	mediaType := cmp.Or(preferred(rawjson.StringsOf(b.inherited("produces"))), "application/json")
	schema := response["schema"]
	if content := response["content"].Map(); len(content) > 0 {
		var offered []string
		for name := range response["content"].ForEach {
			offered = append(offered, name.Str)
		}
		mediaType = preferred(offered)
		schema = content[mediaType].Get("schema")
	} else if !schema.Exists() {
		mediaType = ""
	}
	isFile := schema.Get("type").Str == "file" || schema.Get("format").Str == "binary"
	switch text := shape.Plain(jsontext.KindString); {
	case b.Method == http.MethodHead:
		return b.replies.shapeOf(headSchema)
	case status == "204" || status == "205":
		return shape.Plain(jsontext.KindNull)
	case mediaType == "":
		return nil
	case !isFile && (IsJSON(mediaType) || mediaType == "*/*"):
		return b.replies.shapeOf(schema.Raw)
	case !isFile && IsText(mediaType):
		return text
	case strings.HasPrefix(mediaType, "image/") && !IsText(mediaType):
		return b.replies.shapeOf(binarySchema)
	default: // the file's own media type decides
		return shape.OneOf(text, b.replies.shapeOf(binarySchema))
	}
}
