package results

import (
	"bytes"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// PresentWhole is Present for another hub, which stores a large result for its agent itself.
func (s *Store) PresentWhole(result *catalog.Result, err error) jsontext.Value {
	defer result.Release()
	var whole jsontext.Value
	if err == nil {
		whole, err = inline(result)
	}
	if err != nil {
		return s.presentFailure(*failure.From(err))
	}
	return bytes.ToValidUTF8(whole, []byte("\uFFFD"))
}

// inline returns an MCP result that holds the result's files too.
func inline(result *catalog.Result) (whole jsontext.Value, err error) {
	parts, err := readParts(result.Files)
	if err != nil {
		return nil, err
	}
	isJSON := result.Object != nil || result.Parsed != nil && string(result.Parsed) == result.Text()
	if object := result.Object; object != nil {
		for name, part := range parts {
			object = rawjson.SetMember(object, name, part)
		}
		if whole, err = composeObject(object, result.Images); err != nil {
			return nil, err
		}
	} else {
		whole = result.Wire
		if text := parts[catalog.TextPart]; text != nil {
			if isJSON = result.Files[catalog.TextPart].Kind == spool.JSON; isJSON {
				text = wire.Quote(string(text))
			}
			blocks, _, _ := splitBlocks(whole)
			whole = rawjson.SetMember(whole, "content", arrayOf(slices.Insert(blocks, 0, slices.Concat([]byte(`{"type":"text","text":`), []byte(text), []byte("}")))))
		}
		if structured := parts[catalog.StructuredPart]; structured != nil {
			whole = rawjson.SetMember(whole, catalog.StructuredPart, structured)
		} else if result.Parsed != nil && !isJSON {
			whole = rawjson.SetMember(whole, catalog.StructuredPart, result.Parsed)
		}
	}
	if !isJSON {
		return whole, nil
	}
	return sjson.SetBytes(whole, "_meta."+catalog.JSONKey, true)
}

// readParts returns each file as a JSON value.
func readParts(files map[string]*spool.File) (map[string]jsontext.Value, error) {
	parts := map[string]jsontext.Value{}
	for name, file := range files {
		if file.Bytes > wire.MaxMessage {
			return nil, failure.New(failure.TooLarge, "the tool ran, but its result has %d bytes, and a team's hub passes at most %d MiB to another hub", file.Bytes, wire.MaxMessage>>20).
				WithNext("Ask for less at a time, or connect to the team's hub directly.")
		}
		content, err := os.ReadFile(file.Path)
		if err != nil {
			return nil, failure.New(failure.OutcomeUnknown, "the tool ran, but its result is lost: %v", err)
		}
		if parts[name] = content; file.Kind != spool.JSON {
			parts[name] = wire.Quote(string(content))
		}
	}
	return parts, nil
}
