package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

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
	names        map[string]bool            // of the tools so far
	scopes       map[string]map[string]bool // that the operations need, by security scheme
	repairLog    repairLog
	replies      *replyReader
}

// An operationBuilder converts one operation.
type operationBuilder struct {
	*converter
	resolver resolver
	Operation
	item, own jsonObject // the path item, and the operation object
	arguments []argument
	unlisted  []string // members of the body that are not offered as arguments
	partial   bool     // the body need not be complete
	repairs   map[repair]bool
}

func (c *converter) pathItem(path string, value gjson.Result) (operations []Operation, leftOut []string) {
	item, err := c.follow(value)
	if err != nil {
		return nil, []string{fmt.Sprintf("%s (%v)", display.Shorten(path, maxToolName), err)}
	}
	for _, m := range methodsOf(item) {
		own, err := c.follow(m.operation) // not in the standard, but split descriptions do it
		b := operationBuilder{converter: c, item: item, own: own, repairs: map[repair]bool{}}
		b.resolver = b.newResolver()
		// A fragment only keeps two paths of a description apart.
		b.Path, _, _ = strings.Cut("/"+strings.TrimPrefix(path, "/"), "#")
		b.Path, b.Query, _ = strings.Cut(b.Path, "?")
		b.Method = m.name
		if b.name(); err == nil {
			b.repairMethod(m.key)
			err = b.convert(m.operation)
		}
		if err != nil {
			leftOut = append(leftOut, fmt.Sprintf("%s (%v)", b.Name, err))
			continue
		}
		operations = append(operations, b.Operation)
		c.noteScopes(b.inherited("security"))
		for kind := range b.repairs {
			c.repairLog[kind] = append(c.repairLog[kind], b.Name)
		}
	}
	return operations, leftOut
}

// A method is one operation of a path item.
type method struct {
	name      string // as it is sent
	key       string // in the path item
	operation gjson.Result
}

// methodsOf returns the operations in a fixed order, since their order decides which of them gets a contested name.
func methodsOf(item jsonObject) (methods []method) {
	for _, key := range []string{"get", "head", "post", "put", "patch", "delete", "options", "trace", "query", "connect"} {
		name := strings.ToUpper(key)
		if !item[key].Exists() {
			key = name
		}
		if item[key].Exists() {
			methods = append(methods, method{name, key, item[key]})
		}
	}
	if additional := item["additionalOperations"]; additional.IsObject() {
		for name, operation := range additional.ForEach {
			methods = append(methods, method{name: name.Str, operation: operation})
		}
	}
	return methods
}

func (b *operationBuilder) newResolver() resolver {
	return resolver{document: b.document, repairs: b.repairs}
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

// isToken reports whether a text may be an HTTP method, or the name of a header or a cookie.
func isToken(text string) bool { return httpguts.ValidHeaderFieldName(text) }

func (b *operationBuilder) convert(operation gjson.Result) error {
	switch {
	case !operation.IsObject():
		return errors.New("it is not an object")
	case !isToken(b.Method) || len(b.Method) > maxArgument:
		return errors.New("its method is not a valid name")
	case strings.EqualFold(b.Method, http.MethodTrace), strings.EqualFold(b.Method, "TRACK"):
		return errors.New("TRACE would echo the credentials")
	case strings.EqualFold(b.Method, http.MethodConnect):
		return errors.New("CONNECT would open a tunnel")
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
	case b.Method == http.MethodGet, b.Method == http.MethodHead, b.Method == MethodQuery:
		b.Category = catalog.Reads
	case strings.EqualFold(b.Method, http.MethodDelete):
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

// responses chooses the media type to ask for, sketches the reply, and offers the headers where a reply may have useful ones.
func (b *operationBuilder) responses() {
	offered := rawjson.StringsOf(b.inherited("produces"))
	pages := b.Method == http.MethodGet && slices.ContainsFunc(b.arguments, func(in argument) bool { return in.In == InQuery })
	structured, successes := false, map[string]jsonObject{}
	for status, value := range b.own["responses"].ForEach {
		if !strings.HasPrefix(status.Str, "2") {
			continue
		}
		response, _ := b.follow(value)
		successes[status.Str] = response
		for mediaType := range response["content"].ForEach {
			offered = append(offered, mediaType.Str)
		}
		for _, schema := range []gjson.Result{response["schema"], response["content"].Get("application/json.schema")} {
			kind := schema.Get("type").Str
			structured = structured || schema.Get("$ref").Exists() || kind == "object" || kind == "array"
		}
		pages = pages || response["headers"].IsObject()
		b.DeclaresLink = b.DeclaresLink || response["headers"].Get("Link").Exists()
	}
	b.Returns = b.returns(successes)
	b.OnlyJSON = structured && !slices.ContainsFunc(offered, func(mediaType string) bool { return !IsJSON(mediaType) })
	if best := preferred(offered); best != "application/json" && isMediaType(best) {
		b.Accept = cmp.Or(b.Accept, best)
	}
	if pages && b.Method != http.MethodHead {
		b.arguments = append(b.arguments, argument{
			Field: Field{In: NotSent, Name: WithHeaders}, description: "Gives {status, headers, body}",
			schema: &mergedSchema{keywords: jsonObject{"type": gjson.Parse(`"boolean"`)}},
		})
	}
}

// inherited reads a setting of the description that an operation may override.
func (b *operationBuilder) inherited(key string) gjson.Result {
	if b.own[key].Exists() {
		return b.own[key]
	}
	return b.root[key]
}
