package spec

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const (
	maxNesting = 200
	maxRefHops = 32
)

// A jsonObject holds the members of one JSON object by name.
type jsonObject map[string]gjson.Result

// with returns a copy that has one member set to a JSON text.
func (o jsonObject) with(name, value string) jsonObject {
	changed := maps.Clone(o)
	changed[name] = gjson.Parse(value)
	return changed
}

// A node is a value with its members, which are parsed only once.
type node struct {
	value   gjson.Result
	members jsonObject
}

type document struct {
	root    jsonObject
	swagger bool
	files   *fileLoader
	// resolved caches the values that references have led to or through, by reference.
	resolved map[string]*node
	// readErr is set once an operation needs a file that could not be read this time. The conversion then fails
	// as a whole, so that a passing fault does not take tools away.
	readErr error
	// deadlineErr returns an error once the time for the conversion is over.
	deadlineErr func() error
}

var errNowhere = errors.New("leads nowhere")

// ToJSON takes the text of a JSON or YAML file. With an error it may return the part that it had converted.
func ToJSON(text []byte) (converted []byte, repaired bool, err error) {
	if len(text) > 0 && text[0] >= utf8.RuneSelf {
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	start := bytes.TrimSpace(text)
	if bytes.HasPrefix(start, []byte("<")) {
		return nil, false, errors.New("it is a web page; give the JSON or YAML file that the page shows, often /openapi.json or /swagger.json")
	}
	scanner := wire.Scan(text, maxNesting)
	notJSON := cmp.Or(scanner.Skip(), scanner.End())
	if !errors.Is(notJSON, wire.ErrSyntax) {
		return text, false, notJSON
	}
	if converted, err = yamlToJSON(text); err != nil && converted == nil {
		converted, err = yamlToJSON(repairYAML(text))
		repaired = true
	}
	if err != nil && bytes.HasPrefix(start, []byte("{")) {
		err = errors.Join(notJSON, err) // the second has the line
	}
	return converted, repaired, err
}

func parse(ctx context.Context, input Input) (*document, error) {
	text, repaired, err := ToJSON(input.Text)
	if err != nil {
		return nil, err
	}
	root := gjson.ParseBytes(text)
	d := &document{root: membersOf(root), files: &fileLoader{Input: input, files: map[string]*file{}, bytes: len(text)}, deadlineErr: ctx.Err}
	if repaired {
		d.files.repaired = []string{"the main file"}
	}
	d.resolved = map[string]*node{"#": {root, d.root}}
	switch version := cmp.Or(d.root["openapi"].String(), d.root["swagger"].String()); {
	case strings.HasPrefix(version, "2"):
		d.swagger = true
	case version == "":
		return nil, errors.New(`it is not an OpenAPI description: it has neither "openapi" nor "swagger"`)
	case !strings.HasPrefix(version, "3"):
		return nil, fmt.Errorf("its version is %q, not Swagger 2 or OpenAPI 3", display.Shorten(version, 20))
	}
	return d, d.files.loadAll(ctx, root.Raw)
}

// membersOf returns the members of an object. It treats a list as an object whose keys are 0, 1 and so on.
func membersOf(value gjson.Result) jsonObject {
	if !value.IsArray() {
		return value.Map()
	}
	items := jsonObject{}
	for i, item := range value.Array() {
		items[strconv.Itoa(i)] = item
	}
	return items
}

// canonical returns the one spelling that all references to the same place share.
func (d *document) canonical(ref string) string {
	if ref == "" || ref[0] == '#' {
		return ref
	}
	name, pointer := d.files.canonical(d.files.Location, ref)
	return name + "#" + pointer
}

// resolve returns the value that a reference names.
func (d *document) resolve(ref string) (*node, error) {
	found, err := d.lookUp(d.canonical(ref), new(int))
	if err != nil {
		err = fmt.Errorf("$ref %q %w", display.Shorten(strings.TrimSuffix(ref, "#"), 120), err)
	}
	return found, err
}

// lookUp takes a canonical reference, and counts in hops the further references that it follows on the way.
func (d *document) lookUp(ref string, hops *int) (*node, error) {
	if found, ok := d.resolved[ref]; ok {
		return found, nil
	}
	name, pointer, _ := strings.Cut(ref, "#")
	var value gjson.Result
	switch end := strings.LastIndexByte(pointer, '/'); {
	case pointer == "" && d.files.files[name] != nil:
		loaded := d.files.files[name]
		if loaded.unreadable {
			d.readErr = fmt.Errorf("%s %w", display.Shorten(name, 120), loaded.err)
		}
		if loaded.err != nil {
			return nil, loaded.err
		}
		value = loaded.value
	case end >= 0 && *hops < maxRefHops && strings.Count(pointer, "/") <= maxNesting:
		parent, err := d.lookUp(name+"#"+pointer[:end], hops)
		if err != nil {
			return nil, err
		}
		step, err := url.PathUnescape(pointer[end+1:])
		if err != nil {
			step = pointer[end+1:]
		}
		value = parent.members[rawjson.UnescapePointer(step)]
		// The parent may be kept elsewhere, as in "schemas: {$ref: schemas.yaml}".
		if elsewhere := parent.members["$ref"].Str; !value.Exists() && elsewhere != "" {
			*hops++
			return d.lookUp(d.canonical(elsewhere)+pointer[end:], hops)
		}
	}
	if !value.Exists() {
		return nil, errNowhere
	}
	d.resolved[ref] = &node{value, membersOf(value)}
	return d.resolved[ref], nil
}

// follow returns the members of an object or, if it is a reference, those of the object that it leads to.
func (d *document) follow(value gjson.Result) (jsonObject, error) {
	end, err := d.followNode(value)
	return end.members, err
}

// target is follow for a list, or for an object whose order matters.
func (d *document) target(value gjson.Result) (gjson.Result, error) {
	end, err := d.followNode(value)
	return end.value, err
}

func (d *document) followNode(value gjson.Result) (node, error) {
	current := &node{value, value.Map()}
	for range maxRefHops {
		ref := current.members["$ref"].Str
		if ref == "" {
			return *current, nil
		}
		var err error
		if current, err = d.resolve(ref); err != nil {
			return node{}, err
		}
	}
	return node{}, errors.New("its references go in a circle")
}

func (d *document) server() string {
	if !d.swagger {
		return firstServer(d.root["servers"])
	}
	base := "/" + strings.TrimPrefix(d.root["basePath"].Str, "/")
	host, schemes := d.root["host"].Str, rawjson.StringsOf(d.root["schemes"])
	switch {
	case host == "":
		return base
	case slices.Contains(schemes, "https"):
		return "https://" + host + base
	case slices.Contains(schemes, "http"):
		return "http://" + host + base
	}
	return "//" + host + base
}

func firstServer(servers gjson.Result) string {
	address := servers.Get("0.url").Str
	for name, variable := range servers.Get("0.variables").ForEach {
		if value := variable.Get("default").String(); len(address)+len(value) < 2048 {
			address = strings.ReplaceAll(address, "{"+name.Str+"}", value)
		}
	}
	return address
}
