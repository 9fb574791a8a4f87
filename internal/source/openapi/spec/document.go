package spec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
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
type jsonObject = map[string]gjson.Result

type document struct {
	root    jsonObject
	swagger bool
	// resolved caches the objects that references have led to or through, by reference.
	resolved map[string]jsonObject
	// deadlineErr returns an error once the time for the conversion is over.
	deadlineErr func() error
}

func parse(text []byte) (*document, error) {
	if len(text) > 0 && text[0] >= utf8.RuneSelf {
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	start := bytes.TrimSpace(text)
	if bytes.HasPrefix(start, []byte("<")) {
		return nil, errors.New("it is a web page; give the JSON or YAML file that the page shows, often /openapi.json or /swagger.json")
	}
	scanner := wire.Scan(text, maxNesting)
	if notJSON := cmp.Or(scanner.Skip(), scanner.End()); notJSON != nil {
		var err error
		if errors.Is(notJSON, wire.ErrSyntax) {
			text, err = yamlToJSON(text)
		}
		switch {
		case !errors.Is(notJSON, wire.ErrSyntax), err != nil && bytes.HasPrefix(start, []byte("{")):
			return nil, errors.Join(notJSON, err) // the second has the line
		case err != nil:
			return nil, err
		}
	}
	d := &document{root: membersOf(gjson.ParseBytes(text)), resolved: map[string]jsonObject{}}
	switch version := cmp.Or(d.root["openapi"].String(), d.root["swagger"].String()); {
	case strings.HasPrefix(version, "2"):
		d.swagger = true
	case version == "":
		return nil, errors.New(`it is not an OpenAPI description: it has neither "openapi" nor "swagger"`)
	case !strings.HasPrefix(version, "3"):
		return nil, fmt.Errorf("its version is %q, not Swagger 2 or OpenAPI 3", display.Shorten(version, 20))
	}
	return d, nil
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

// resolve returns the object that a reference names. Only references within the description are followed.
func (d *document) resolve(ref string) (jsonObject, error) {
	if found, ok := d.resolved[ref]; ok {
		return found, nil
	}
	if !strings.HasPrefix(ref, "#") {
		return nil, fmt.Errorf("$ref %q is outside the description; bundle it into one file", display.Shorten(ref, 120))
	}
	if ref == "#" {
		return d.root, nil
	}
	if end := strings.LastIndexByte(ref, '/'); end > 0 && strings.Count(ref, "/") <= maxNesting {
		parent, _ := d.resolve(ref[:end])
		step, err := url.PathUnescape(ref[end+1:])
		if err != nil {
			step = ref[end+1:]
		}
		if value, ok := parent[rawjson.UnescapePointer(step)]; ok {
			d.resolved[ref] = membersOf(value)
			return d.resolved[ref], nil
		}
	}
	return nil, fmt.Errorf("$ref %q leads nowhere", display.Shorten(ref, 120))
}

// follow returns an object itself or, if it is a reference, the object that it leads to.
func (d *document) follow(value gjson.Result) (object jsonObject, err error) {
	object = value.Map()
	for range maxRefHops {
		ref := object["$ref"].Str
		if ref == "" {
			return object, nil
		}
		if object, err = d.resolve(ref); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its references go in a circle")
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

func (d *document) keys() (keys []Key) {
	schemes := d.root["securityDefinitions"]
	if components, _ := d.resolve("#/components"); !d.swagger {
		schemes = components["securitySchemes"]
	}
	for _, value := range schemes.ForEach {
		scheme, _ := d.follow(value)
		key := Key{Place(scheme["in"].Str), scheme["name"].Str}
		if scheme["type"].Str == "apiKey" && slices.Contains([]Place{InHeader, InQuery, InCookie}, key.In) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
