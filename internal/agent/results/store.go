// Package results keeps an agent's context small and its client patient: a large result is stored
// and read in pieces, and a slow call answers "not yet" and goes on.
package results

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// A Store turns results into what fits an agent's context.
type Store struct {
	Dir *spool.Dir
	// Limit returns how much text passes without being stored.
	Limit func() int
}

// stored describes one stored value to the agent.
type stored struct {
	ID      string `json:"id"`
	Bytes   int64  `json:"bytes"`
	SHA256  string `json:"sha256"`
	Outline string `json:"shape"`
	Head    string `json:"head"`
	Part    string `json:"part,omitzero"` // which member of the answer it is, unless it is all of it
}

// Present returns the MCP result that an agent gets for what a tool gave, and releases that.
func (s *Store) Present(agent string, result *catalog.Result, err error) jsontext.Value {
	defer result.Release()
	var presented jsontext.Value
	switch {
	case err != nil:
	case result.Object != nil:
		presented, err = s.presentObject(agent, result)
	default:
		presented, err = s.presentWire(agent, result)
	}
	if err == nil {
		presented, err = s.fitPictures(agent, presented)
	}
	if !utf8.Valid(presented) { // a strict client would drop the whole line
		presented = bytes.ToValidUTF8(presented, []byte("\uFFFD"))
	}
	if err != nil && result != nil {
		cause := *failure.From(err)
		cause.Message = "the tool ran, but its result is lost: " + cause.Message
		err = &cause
	}
	if err != nil {
		return s.presentFailure(*failure.From(err))
	}
	return presented
}

// Plain returns an object as an MCP result with one text block.
func Plain(object jsontext.Value) jsontext.Value {
	return catalog.Compose(catalog.TextBlock(object))
}

func arrayOf(items [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}

func (s *Store) presentFailure(cause failure.Error) jsontext.Value {
	if limit := max(s.Limit(), 16<<10); len(cause.Envelope()) > limit {
		evidence, _ := rawjson.Marshal(cause.Evidence)
		if cause.Message = display.Shorten(cause.Message, limit/2); len(evidence) > limit/2 {
			cause.Evidence = display.Shorten(string(evidence), limit/2)
		}
	}
	return failed(&cause)
}

func failed(cause *failure.Error) jsontext.Value {
	return rawjson.SetMember(Plain(cause.Envelope()), "isError", jsontext.Value("true"))
}

func (s *Store) presentObject(agent string, result *catalog.Result) (answer jsontext.Value, err error) {
	answer = result.Object
	if len(answer) > s.Limit() {
		if err := s.addFile(result, "", answer); err != nil {
			return nil, err
		}
		answer = jsontext.Value("{}")
	}
	if len(result.Files) > 0 {
		if answer, err = s.addNotice(agent, answer, result.Files); err != nil {
			return nil, err
		}
	}
	return composeObject(answer, result.Images)
}

func composeObject(object jsontext.Value, images []catalog.Image) (jsontext.Value, error) {
	blocks := [][]byte{catalog.TextBlock(object)}
	for _, image := range images {
		block, err := rawjson.Marshal(image)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, rawjson.SetMember(block, "type", jsontext.Value(`"image"`)))
	}
	return catalog.Compose(blocks...), nil
}

func (s *Store) addFile(result *catalog.Result, name string, value jsontext.Value) error {
	file, err := s.Dir.Save(spool.JSON, value)
	if err == nil {
		result.Files = maps.Collect(maps.All(result.Files))
		result.Files[name] = file
	}
	return err
}

func (s *Store) presentWire(agent string, result *catalog.Result) (jsontext.Value, error) {
	limit, original := s.Limit(), result.Wire
	if len(result.Files) == 0 {
		if len(original) <= limit {
			return original, nil
		}
		spooled, err := source.SpoolResult(wire.Scan(original, source.MaxResultDepth), s.Dir, limit)
		if err != nil {
			return nil, err
		}
		result.Wire, result.Files = spooled.Wire, spooled.Files
	}
	blocks, media, other := splitBlocks(result.Wire)
	rest := result.Wire
	if other > limit { // thousands of links, say
		if err := s.addFile(result, "", rest); err != nil {
			return nil, err
		}
		blocks, rest = media, rawjson.DropMembers(rest, func(name string) bool { return name != "isError" })
	}
	if len(result.Files) == 0 {
		return original, nil
	}
	// Some clients show only structuredContent if there is one, and would hide the notice.
	notice := jsontext.Value("{}")
	if structured := gjson.GetBytes(rest, catalog.StructuredPart); structured.Exists() {
		notice = rawjson.SetMember(notice, catalog.StructuredPart, jsontext.Value(structured.Raw))
	}
	notice, err := s.addNotice(agent, notice, result.Files)
	if err != nil {
		return nil, err
	}
	content := arrayOf(slices.Insert(blocks, 0, catalog.TextBlock(notice)))
	return rawjson.SetMember(rawjson.SetMember(rest, catalog.StructuredPart, nil), "content", content), nil
}

// splitBlocks returns a result's blocks, those that carry media, and the bytes that are neither media, text nor structuredContent.
func splitBlocks(result jsontext.Value) (blocks, media [][]byte, other int) {
	other = len(result) - len(gjson.GetBytes(result, catalog.StructuredPart).Raw)
	for _, block := range gjson.GetBytes(result, "content").Array() {
		blocks = append(blocks, []byte(block.Raw))
		data := len(block.Get("data").Raw) + len(block.Get("resource.blob").Raw)
		if data > 0 {
			media = append(media, blocks[len(blocks)-1])
		}
		other -= data + len(block.Get("text").Raw) + len(block.Get("resource.text").Raw)
	}
	return blocks, media, other
}

// addNotice keeps the files for the agent, and adds their description to the object.
func (s *Store) addNotice(agent string, object jsontext.Value, files map[string]*spool.File) (jsontext.Value, error) {
	var notice struct {
		Stored stored   `json:"stored"`
		Also   []stored `json:"also_stored,omitempty"`
		Next   string   `json:"next"`
	}
	// The text comes first, as it is what the server wrote for a model; then the largest.
	names := slices.SortedFunc(maps.Keys(files), func(a, b string) int {
		if a == catalog.TextPart || b == catalog.TextPart {
			return cmp.Compare(b, a)
		}
		return cmp.Or(cmp.Compare(files[b].Bytes, files[a].Bytes), cmp.Compare(a, b))
	})
	for i, name := range names {
		file := files[name]
		sample, err := readAt(file, 0, outlineSample)
		if err != nil {
			return nil, err
		}
		description := stored{ID: catalog.NewID(), Bytes: file.Bytes, SHA256: file.SHA256, Outline: outlineOf(file.Kind, sample), Part: name}
		if err := s.Dir.Keep(catalog.PrincipalOf(agent), valueKey(agent, description.ID), file); err != nil {
			return nil, err
		}
		if i == 0 {
			description.Head = string(wholeCharacters(sample[:min(len(sample), headBytes, s.Limit()/4)]))
			notice.Stored = description
		} else {
			notice.Also = append(notice.Also, description)
		}
	}
	notice.Next = `Call the tool read_result with {"id":"` + notice.Stored.ID + `"} and "offset" and "length", or a "pattern" to search for and lines of "context". ` +
		`If you have execute, a script's call_tool("read_result", {"id": ...}) gives the whole value.`
	announced, err := rawjson.Marshal(notice)
	if err != nil || string(object) == "{}" {
		return announced, err
	}
	return slices.Concat(announced[:len(announced)-1], []byte(","), object[1:]), nil
}

func valueKey(agent, id string) string { return "value\x00" + agent + "\x00" + id }

// Find returns a value that was stored for the agent, or nil.
func (s *Store) Find(agent, id string) *spool.File { return s.Dir.Find(valueKey(agent, id)) }
