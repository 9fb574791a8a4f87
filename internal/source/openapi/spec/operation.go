package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

const (
	maxToolName    = 120
	maxArgument    = 64 // as model APIs demand
	maxDescription = 8000
	maxPath        = 2048
)

type converter struct {
	*document
	Options
	commonServer string
	names        map[string]bool // of the tools so far
}

// An argument is one property of a tool's input schema, while that is being built.
type argument struct {
	Field
	schema           *mergedSchema
	ancestors        []string // the references that enclose the schema
	description      string
	required         bool
	requiredWithBody bool // the body is optional, but a body that is sent must have this
}

// An operationBuilder converts one operation.
type operationBuilder struct {
	*converter
	resolver resolver
	Operation
	item, own jsonObject // the path item, and the operation object
	arguments []argument
}

func (c *converter) pathItem(path string, value gjson.Result) (operations []Operation, leftOut []string) {
	item, err := c.follow(value)
	if err != nil {
		return nil, []string{fmt.Sprintf("%s (%v)", display.Shorten(path, maxToolName), err)}
	}
	for _, method := range []string{"get", "head", "post", "put", "patch", "delete", "options", "trace"} {
		if !item[method].Exists() {
			continue
		}
		own, err := c.follow(item[method]) // not in the standard, but split descriptions do it
		b := operationBuilder{converter: c, resolver: resolver{document: c.document}, item: item, own: own}
		// A fragment only keeps two paths of a description apart.
		b.Path, _, _ = strings.Cut("/"+strings.TrimPrefix(path, "/"), "#")
		b.Path, b.Query, _ = strings.Cut(b.Path, "?")
		b.Method = strings.ToUpper(method)
		if b.name(); err == nil {
			err = b.convert()
		}
		if err != nil {
			leftOut = append(leftOut, fmt.Sprintf("%s (%v)", b.Name, err))
		} else {
			operations = append(operations, b.Operation)
		}
	}
	return operations, leftOut
}

// name names the tool after the operation's id. It uses the route if the id is missing, and adds the route if the id is
// taken.
func (b *operationBuilder) name() {
	id, route := identifier(b.own["operationId"].String(), "-", maxToolName), identifier(strings.ToLower(b.Method)+b.Path, "-", maxToolName)
	if b.Name = cmp.Or(id, route); b.names[b.Name] && id != "" {
		b.Name = id + "_" + route
	}
	if b.names[b.Name] {
		b.Name += "_" + strconv.Itoa(len(b.names))
	}
	b.names[b.Name] = true
}

// identifier replaces each run of characters other than ASCII letters, digits, _ and the allowed ones with a single _.
func identifier(text, allowed string, limit int) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return r != '_' && !strings.ContainsRune(allowed, r) && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}), "_")
	return text[:min(len(text), limit)]
}

func (b *operationBuilder) convert() error {
	switch {
	case !b.item[strings.ToLower(b.Method)].IsObject():
		return errors.New("it is not an object")
	case b.Method == http.MethodTrace:
		return errors.New("TRACE would echo the credentials")
	case len(b.Path) > maxPath || strings.Contains(b.Query, "{"):
		return errors.New("its path is not a usable template")
	}
	if err := b.categorize(); err != nil {
		return err
	}
	b.describe()
	if own := cmp.Or(firstServer(b.own["servers"]), firstServer(b.item["servers"])); own != b.commonServer {
		b.Server = own
	}
	if err := b.parameters(); err != nil {
		return err
	}
	if err := b.requestBody(); err != nil {
		return err
	}
	b.responses()
	b.nameArguments()
	// A schema that is too large is written again with fewer levels. The app then checks the deeper ones itself.
	err := errTooLarge
	for _, depth := range []int{16, 6, 4, 3, 2, 1, 0, -1} {
		if err = b.writeSchema(depth); !errors.Is(err, errTooLarge) {
			break
		}
	}
	return err
}

func (b *operationBuilder) categorize() error {
	const extension = "x-vantage-category"
	declared := cmp.Or(b.own[extension].String(), b.item[extension].String())
	switch b.Category = catalog.Category(strings.ToLower(strings.TrimSpace(declared))); {
	case slices.Contains(catalog.Categories, b.Category):
	case declared != "": // a slip in "money" must not pass as a read
		return fmt.Errorf("its %s %q is not one of %v", extension, display.Shorten(declared, 40), catalog.Categories)
	case b.Method == http.MethodGet, b.Method == http.MethodHead:
		b.Category = catalog.Reads
	case b.Method == http.MethodDelete:
		b.Category = catalog.Destructive
	default:
		b.Category = catalog.Writes
	}
	return nil
}

// describe writes the tool's description. It ends with the route, so that the owner sees the route and a grant lapses
// when the route changes.
func (b *operationBuilder) describe() {
	var paragraphs []string
	for _, key := range []string{"summary", "description"} {
		if text := strings.TrimSpace(cmp.Or(b.own[key].Str, b.item[key].Str)); text != "" {
			paragraphs = append(paragraphs, display.Shorten(text, maxDescription))
		}
	}
	route := strings.TrimSuffix(b.Method+" "+b.Path+"?"+b.Query, "?")
	if tags := rawjson.StringsOf(b.own["tags"]); tags != nil {
		route += " (" + display.Shorten(strings.Join(tags, ", "), maxToolName) + ")"
	}
	if b.Description = strings.Join(append(slices.Compact(paragraphs), route), "\n\n"); b.own["deprecated"].Bool() {
		b.Description = "Deprecated. " + b.Description
	}
}

// responses chooses the media type to ask for, and offers the headers where a reply may have useful ones.
func (b *operationBuilder) responses() {
	offered := rawjson.StringsOf(b.inherited("produces"))
	pages := b.Method == http.MethodGet && slices.ContainsFunc(b.arguments, func(in argument) bool { return in.In == InQuery })
	structured := false
	for status, value := range b.own["responses"].ForEach {
		if !strings.HasPrefix(status.Str, "2") {
			continue
		}
		response, _ := b.follow(value)
		for mediaType := range response["content"].ForEach {
			offered = append(offered, mediaType.Str)
		}
		for _, schema := range []gjson.Result{response["schema"], response["content"].Get("application/json.schema")} {
			kind := schema.Get("type").Str
			structured = structured || schema.Get("$ref").Exists() || kind == "object" || kind == "array"
		}
		pages = pages || response["headers"].IsObject()
	}
	b.OnlyJSON = structured && !slices.ContainsFunc(offered, func(mediaType string) bool { return !IsJSON(mediaType) })
	if best := preferred(offered); best != "application/json" && isMediaType(best) {
		b.Accept = best
	}
	if pages && b.Method != http.MethodHead {
		b.arguments = append(b.arguments, argument{
			Field: Field{In: NotSent, Name: WithHeaders}, description: "Gives {status, headers, body}",
			schema: &mergedSchema{keywords: jsonObject{"type": gjson.Parse(`"boolean"`)}},
		})
	}
}

// inherited reads a Swagger 2 setting that an operation may override.
func (b *operationBuilder) inherited(key string) gjson.Result {
	if b.own[key].Exists() {
		return b.own[key]
	}
	return b.root[key]
}

// nameArguments gives each argument a unique name that every client accepts.
func (b *operationBuilder) nameArguments() {
	taken := map[string]bool{}
	// Names that need no change go first, so that an alias never displaces one.
	for _, exact := range []bool{true, false} {
		for i := range b.arguments {
			in := &b.arguments[i]
			name := cmp.Or(identifier(in.Name, ".-", maxArgument), "value")
			switch {
			case in.Argument != "":
				continue
			case b.ConsentFlag != "" && strings.EqualFold(name, identifier(b.ConsentFlag, ".-", maxArgument)):
				in.Argument, taken[b.ConsentFlag] = b.ConsentFlag, true
				continue
			case exact && (name != in.Name || taken[name]):
				continue
			}
			place := strings.Replace(string(in.In), string(InBody), "body", 1)
			for n := 1; taken[name]; n++ {
				if name = identifier(place+"_"+in.Name, ".-", maxArgument-8); n > 1 {
					name += "_" + strconv.Itoa(i+n)
				}
			}
			in.Argument, taken[name] = name, true
		}
	}
	for _, in := range b.arguments {
		if b.Fields = append(b.Fields, in.Field); in.requiredWithBody && in.Argument != b.ConsentFlag {
			b.Body.RequiredArguments = append(b.Body.RequiredArguments, in.Argument)
		}
	}
}

func (b *operationBuilder) writeSchema(depth int) error {
	w := schemaWriter{resolver: resolver{document: b.document}, out: []byte(`{"type":"object","properties":{`)}
	var required []string
	written := map[string]bool{}
	for _, in := range b.arguments {
		if written[in.Argument] { // the consent flag, in a second place
			continue
		}
		// Only an approval sets the consent flag, so a call that policy allows comes without it.
		if written[in.Argument] = true; in.required && in.Argument != b.ConsentFlag {
			required = append(required, in.Argument)
		}
		description := in.description
		if in.requiredWithBody {
			description = cmp.Or(description, in.schema.keywords["description"].Str) + " (needed if the request has a body)"
		}
		w.raw(in.Argument, "")
		w.ancestors = slices.Clip(in.ancestors)
		if err := w.write(in.schema, description, depth, in.File); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	w.list("required", required)
	w.raw("additionalProperties", "false}")
	b.Schema = w.out
	return b.Schema.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
