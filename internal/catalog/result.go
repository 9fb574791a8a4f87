package catalog

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// The keys of Result.Files for a server's result.
const (
	TextPart       = "text"
	StructuredPart = "structuredContent"
)

// A Result is what a tool answered. Exactly one of Object and Wire is set.
type Result struct {
	// Object is the answer of a built-in tool: one JSON object.
	Object jsontext.Value
	// Images go with Object.
	Images []Image
	// Wire is a server's MCP result, byte for byte.
	Wire jsontext.Value
	// Parsed, if set, is what a program gets of Wire: the body of an API's reply.
	Parsed jsontext.Value
	// IsError repeats the isError member of Wire.
	IsError bool
	// Files holds the parts that were too large for memory, and are missing above: members of Object
	// by name, or TextPart and StructuredPart of Wire. Whoever takes the result last releases them.
	Files map[string]*spool.File
	// Paging is set for a script's call of a server or an API.
	Paging *Paging
}

// Paging is what is known about the pages of a list besides the value itself. All but Tool comes from an HTTP reply.
type Paging struct {
	Tool    *Tool
	Headers map[string]string // by their lower-case names
	// BodyMember names the member of the value that holds the body, if the value is more than the body.
	BodyMember string
	// EndsWithoutLink is set if the operation sends a Link header whenever there is another page.
	EndsWithoutLink bool
	// Follow, if set, returns the value of the argument LinkArgument with which the same tool reads a link of the reply.
	Follow       func(link string) (value string, ok bool)
	LinkArgument string
}

// An Image is a picture in the answer of a built-in tool.
type Image struct {
	MIMEType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

// Answer returns the result of a built-in tool that answers with the struct or map.
func Answer(object any) (*Result, error) {
	encoded, err := rawjson.Marshal(object)
	if err != nil {
		return nil, err
	}
	return &Result{Object: encoded}, nil
}

// Release frees the result's files, except those that were kept. It may be called on nil.
func (r *Result) Release() {
	if r == nil {
		return
	}
	for _, file := range r.Files {
		file.Remove()
	}
}

// A Value is a whole result as a program receives it. Its files last until the result is released.
type Value struct {
	JSON    jsontext.Value         // the value, unless File is set
	File    *spool.File            // the value, as text or JSON
	Members map[string]*spool.File // more members of the object in JSON
}

// Value returns the object of a built-in tool; of a server, its structuredContent or else its text.
// A server's isError result becomes an error that holds its text.
func (r *Result) Value() (Value, error) {
	if r.Object != nil {
		return Value{JSON: r.Object, Members: r.Files}, nil
	}
	if r.Parsed != nil {
		return Value{JSON: r.Parsed}, nil
	}
	if r.IsError {
		if file := r.Files[TextPart]; file != nil {
			return Value{}, failure.New(failure.ToolFailed, "the tool failed with a message of %d bytes", file.Bytes)
		}
		return Value{}, failure.New(failure.ToolFailed, "%s", r.Text())
	}
	if file := r.Files[StructuredPart]; file != nil {
		return Value{File: file}, nil
	}
	if structured := gjson.GetBytes(r.Wire, StructuredPart); structured.Type != gjson.Null {
		return Value{JSON: jsontext.Value(structured.Raw)}, nil
	}
	if file := r.Files[TextPart]; file != nil {
		return Value{File: file}, nil
	}
	text, err := rawjson.Marshal(r.Text())
	return Value{JSON: text}, err
}

// Text joins the text of Wire's text blocks and embedded resources with line breaks.
func (r *Result) Text() string {
	var texts []string
	gjson.GetBytes(r.Wire, "content").ForEach(func(_, block gjson.Result) bool {
		if text := block.Get("text"); text.Type == gjson.String {
			texts = append(texts, text.Str)
		} else if text := block.Get("resource.text"); text.Type == gjson.String {
			texts = append(texts, text.Str)
		}
		return true
	})
	return strings.Join(texts, "\n")
}

// Pictures returns all of the result's pictures, in base64.
func (r *Result) Pictures() (encoded []string) {
	for _, image := range r.Images {
		encoded = append(encoded, base64.StdEncoding.EncodeToString(image.Data))
	}
	for _, block := range gjson.GetBytes(r.Wire, "content").ForEach {
		if data, _, _ := PictureIn(block); data != "" {
			encoded = append(encoded, data)
		}
	}
	return encoded
}

// PictureIn returns the base64 of the picture in a content block, which is an image or an embedded resource,
// and the paths of that and of its media type. The first is empty for any other block.
func PictureIn(block gjson.Result) (encoded, dataPath, mimePath string) {
	dataPath, mimePath = "data", "mimeType"
	switch block.Get("type").Str {
	case "text":
		return "", "", ""
	case "resource":
		dataPath, mimePath = "resource.blob", "resource.mimeType"
	}
	if strings.HasPrefix(block.Get(mimePath).Str, "image/") {
		encoded = block.Get(dataPath).Str
	}
	return encoded, dataPath, mimePath
}

// TextBlock returns an MCP content block.
func TextBlock(text []byte) []byte {
	block, _ := jsontext.AppendQuote(append(make([]byte, 0, len(text)*5/4+32), `{"type":"text","text":`...), text)
	return append(block, '}')
}

// Compose returns an MCP result with the blocks.
func Compose(blocks ...[]byte) jsontext.Value {
	return slices.Concat([]byte(`{"content":[`), bytes.Join(blocks, []byte(",")), []byte("]}"))
}
