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

// An input is one argument on its way into the schema.
type input struct {
	Field
	shape       *shape
	within      []string // the references around it
	description string
	required    bool
	needed      bool // by a body that is optional
}

// A draft is an operation being converted.
type draft struct {
	*converter
	reader reader
	Operation
	item, own members // of the path, and of the operation
	inputs    []input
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
		d := draft{converter: c, reader: reader{document: c.document}, item: item, own: own}
		// A fragment only keeps two paths of a description apart.
		d.Path, _, _ = strings.Cut("/"+strings.TrimPrefix(path, "/"), "#")
		d.Path, d.Query, _ = strings.Cut(d.Path, "?")
		d.Method = strings.ToUpper(method)
		if d.name(); err == nil {
			err = d.convert()
		}
		if err != nil {
			leftOut = append(leftOut, fmt.Sprintf("%s (%v)", d.Name, err))
		} else {
			operations = append(operations, d.Operation)
		}
	}
	return operations, leftOut
}

// name goes by the route if the operation's id is missing or taken.
func (d *draft) name() {
	id, route := identifier(d.own["operationId"].String(), "-", maxToolName), identifier(strings.ToLower(d.Method)+d.Path, "-", maxToolName)
	if d.Name = cmp.Or(id, route); d.names[d.Name] && id != "" {
		d.Name = id + "_" + route
	}
	if d.names[d.Name] {
		d.Name += "_" + strconv.Itoa(len(d.names))
	}
	d.names[d.Name] = true
}

// identifier puts one _ for each run of characters other than letters, digits, _ and those that are allowed.
func identifier(text, allowed string, limit int) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return r != '_' && !strings.ContainsRune(allowed, r) && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}), "_")
	return text[:min(len(text), limit)]
}

func (d *draft) convert() error {
	switch {
	case !d.item[strings.ToLower(d.Method)].IsObject():
		return errors.New("it is not an object")
	case d.Method == http.MethodTrace:
		return errors.New("TRACE would echo the credentials")
	case len(d.Path) > maxPath || strings.Contains(d.Query, "{"):
		return errors.New("its path is not a usable template")
	}
	if err := d.categorize(); err != nil {
		return err
	}
	d.describe()
	if own := cmp.Or(firstServer(d.own["servers"]), firstServer(d.item["servers"])); own != d.commonServer {
		d.Server = own
	}
	if err := d.parameters(); err != nil {
		return err
	}
	if err := d.requestBody(); err != nil {
		return err
	}
	d.responses()
	d.nameArguments()
	// What is too large in full is told less deeply, and the API checks the rest.
	err := errTooLarge
	for _, depth := range []int{16, 6, 4, 3, 2, 1, 0, -1} {
		if err = d.writeSchema(depth); !errors.Is(err, errTooLarge) {
			break
		}
	}
	return err
}

func (d *draft) categorize() error {
	const extension = "x-vantage-category"
	declared := cmp.Or(d.own[extension].String(), d.item[extension].String())
	switch d.Category = catalog.Category(strings.ToLower(strings.TrimSpace(declared))); {
	case slices.Contains(catalog.Categories, d.Category):
	case declared != "": // a slip in "money" must not pass as a read
		return fmt.Errorf("its %s %q is not one of %v", extension, display.Shorten(declared, 40), catalog.Categories)
	case d.Method == http.MethodGet, d.Method == http.MethodHead:
		d.Category = catalog.Reads
	case d.Method == http.MethodDelete:
		d.Category = catalog.Destructive
	default:
		d.Category = catalog.Writes
	}
	return nil
}

// describe ends with the route, so that the owner sees it and a grant lapses when it changes.
func (d *draft) describe() {
	var paragraphs []string
	for _, key := range []string{"summary", "description"} {
		if text := strings.TrimSpace(cmp.Or(d.own[key].Str, d.item[key].Str)); text != "" {
			paragraphs = append(paragraphs, display.Shorten(text, maxDescription))
		}
	}
	route := strings.TrimSuffix(d.Method+" "+d.Path+"?"+d.Query, "?")
	if tags := rawjson.StringsOf(d.own["tags"]); tags != nil {
		route += " (" + display.Shorten(strings.Join(tags, ", "), maxToolName) + ")"
	}
	if d.Description = strings.Join(append(slices.Compact(paragraphs), route), "\n\n"); d.own["deprecated"].Bool() {
		d.Description = "Deprecated. " + d.Description
	}
}

// responses chooses the media type to ask for, and offers the headers where a reply may have useful ones.
func (d *draft) responses() {
	offered := rawjson.StringsOf(d.inherited("produces"))
	pages := d.Method == http.MethodGet && slices.ContainsFunc(d.inputs, func(in input) bool { return in.In == InQuery })
	structured := false
	for status, value := range d.own["responses"].ForEach {
		if !strings.HasPrefix(status.Str, "2") {
			continue
		}
		response, _ := d.follow(value)
		for mediaType := range response["content"].ForEach {
			offered = append(offered, mediaType.Str)
		}
		for _, schema := range []gjson.Result{response["schema"], response["content"].Get("application/json.schema")} {
			kind := schema.Get("type").Str
			structured = structured || schema.Get("$ref").Exists() || kind == "object" || kind == "array"
		}
		pages = pages || response["headers"].IsObject()
	}
	d.OnlyJSON = structured && !slices.ContainsFunc(offered, func(mediaType string) bool { return !IsJSON(mediaType) })
	if best := preferred(offered); best != "application/json" && isMediaType(best) {
		d.Accept = best
	}
	if pages && d.Method != http.MethodHead {
		d.inputs = append(d.inputs, input{
			Field: Field{In: Nowhere, Name: WithHeaders}, description: "Gives {status, headers, body}",
			shape: &shape{keywords: members{"type": gjson.Parse(`"boolean"`)}},
		})
	}
}

// inherited reads a Swagger 2 setting that an operation may override.
func (d *draft) inherited(key string) gjson.Result {
	if d.own[key].Exists() {
		return d.own[key]
	}
	return d.root[key]
}

// nameArguments gives each input a name that is its own and that every client accepts.
func (d *draft) nameArguments() {
	taken := map[string]bool{}
	// Names that need no change go first, so that an alias never displaces one.
	for _, exact := range []bool{true, false} {
		for i := range d.inputs {
			in := &d.inputs[i]
			name := cmp.Or(identifier(in.Name, ".-", maxArgument), "value")
			switch {
			case in.Argument != "":
				continue
			case d.ConsentFlag != "" && strings.EqualFold(name, identifier(d.ConsentFlag, ".-", maxArgument)):
				in.Argument, taken[d.ConsentFlag] = d.ConsentFlag, true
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
	for _, in := range d.inputs {
		if d.Fields = append(d.Fields, in.Field); in.needed && in.Argument != d.ConsentFlag {
			d.Body.Needs = append(d.Body.Needs, in.Argument)
		}
	}
}

func (d *draft) writeSchema(depth int) error {
	w := schemaWriter{reader: reader{document: d.document}, out: []byte(`{"type":"object","properties":{`)}
	var required []string
	written := map[string]bool{}
	for _, in := range d.inputs {
		if written[in.Argument] { // the consent flag, in a second place
			continue
		}
		// Only an approval sets the consent flag, so a call that policy allows comes without it.
		if written[in.Argument] = true; in.required && in.Argument != d.ConsentFlag {
			required = append(required, in.Argument)
		}
		description := in.description
		if in.needed {
			description = cmp.Or(description, in.shape.keywords["description"].Str) + " (needed if the request has a body)"
		}
		w.raw(in.Argument, "")
		w.within = slices.Clip(in.within)
		if err := w.write(in.shape, description, depth, in.File); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	w.list("required", required)
	w.raw("additionalProperties", "false}")
	d.Schema = w.out
	return d.Schema.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
