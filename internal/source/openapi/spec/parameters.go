package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

const maxParameters = 1000

// Reserved reports whether a parameter could change where a request goes, how it is framed or whose it is.
// No argument sets one, whatever the description says.
func Reserved(in Place, name string) bool {
	name = strings.ToLower(name)
	if in != InHeader {
		return name == "_method" || name == ".method" // which PHP reads as the same
	}
	name = strings.ReplaceAll(name, "_", "-")
	return strings.HasPrefix(name, "proxy-") || strings.HasPrefix(name, "x-forwarded-") || slices.Contains([]string{
		"accept", "accept-encoding", "authorization", "connection", "content-length", "content-type", "cookie", "expect", "forwarded", "host",
		"te", "trailer", "transfer-encoding", "upgrade", "x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url",
	}, name)
}

func (b *operationBuilder) isWithheld(in Place, name string) bool {
	return Reserved(in, name) || slices.ContainsFunc(b.Supplied, func(key Key) bool { return key.In == in && strings.EqualFold(key.Name, name) })
}

// declared returns the parameters of the path item and of the operation. One of the operation overrides one of the path
// item that has the same name and place.
func (b *operationBuilder) declared() (parameters []jsonObject, err error) {
	shared, sharedErr := b.target(b.item["parameters"])
	own, ownErr := b.target(b.own["parameters"])
	if err := cmp.Or(sharedErr, ownErr); err != nil {
		return nil, err
	}
	all := slices.Concat(shared.Array(), own.Array())
	if len(all) > maxParameters {
		return nil, fmt.Errorf("it has more than %d parameters", maxParameters)
	}
	places := map[Key]int{}
	for _, value := range all {
		parameter, err := b.follow(value)
		if err != nil {
			return nil, err
		}
		key := Key{Place(parameter["in"].Str), parameter["name"].String()}
		if key.In == InHeader {
			key.Name = strings.ToLower(key.Name)
		}
		if i, overrides := places[key]; overrides {
			parameters[i] = parameter
		} else {
			places[key], parameters = len(parameters), append(parameters, parameter)
		}
	}
	return parameters, nil
}

func (b *operationBuilder) parameters() error {
	parameters, err := b.declared()
	if err != nil {
		return err
	}
	variables, err := b.readTemplate()
	if err != nil {
		return err
	}
	var ofBody []jsonObject
	for _, parameter := range b.repairParameters(parameters, variables) {
		switch in, name := Place(parameter["in"].Str), parameter["name"].String(); {
		case in == "body", in == "formData":
			ofBody = append(ofBody, parameter)
		case name == "" || !slices.Contains([]Place{InPath, InQuery, InHeader, InCookie, WholeQuery}, in):
			return fmt.Errorf("its parameter %q has no name or no known place", display.Shorten(name, maxArgument))
		case (in == InHeader || in == InCookie) && !isToken(name):
			return fmt.Errorf("%q cannot name a %s", display.Shorten(name, maxArgument), in)
		case in == InPath && slices.Contains(variables, name), in != InPath && !b.isWithheld(in, name):
			if err := b.parameter(in, name, parameter); err != nil {
				return err
			}
		}
	}
	return b.swaggerBody(ofBody)
}

func (b *operationBuilder) parameter(in Place, name string, parameter jsonObject) (err error) {
	added := argument{
		Field:  Field{In: in, Name: name, Encoding: encodingOf(in, parameter, b.swagger)},
		schema: &mergedSchema{keywords: jsonObject{}}, description: parameter["description"].Str, required: in == InPath || parameter["required"].Bool(),
	}
	schema := parameter["schema"]
	for mediaType, content := range parameter["content"].ForEach {
		media, err := b.follow(content)
		if err != nil {
			return err
		}
		if schema = media["schema"]; formatOf(mediaType.Str) == JSON {
			added.Style = "json"
		} else if in == WholeQuery && formatOf(mediaType.Str) != Form {
			return fmt.Errorf("its query is of the type %q, not a form or JSON", display.Shorten(mediaType.Str, 60))
		}
	}
	if schema.Exists() {
		added.schema, err = b.resolver.mergeAll(schema)
	} else { // in Swagger 2 the parameter is its own schema
		keywords := maps.Clone(parameter)
		delete(keywords, "required")
		err = b.resolver.merge(added.schema, keywords)
		b.resolver.repairSchema(added.schema)
	}
	if err != nil {
		return err
	}
	if value := added.schema.keywords["default"]; added.required && value.Type != gjson.Null {
		added.Default = jsontext.Value(value.Raw)
	}
	for _, example := range b.examplesOf(parameter, added.schema.keywords) {
		if !example.IsObject() { // how to write an object depends on its schema
			added.Examples = append(added.Examples, jsontext.Value(example.Raw))
		}
	}
	// OpenAPI 3.2, GitHub and Azure each have their own mark for a value whose slashes are kept.
	if in == InPath && (parameter["allowReserved"].Bool() || parameter["x-multi-segment"].Bool() || parameter["x-ms-skip-url-encoding"].Bool()) {
		b.Path = strings.ReplaceAll(b.Path, "{"+name+"}", "{+"+name+"}")
	}
	if in == InPath && !slices.Contains([]string{"", "label", "matrix", "json"}, added.Style) && !b.swagger {
		return fmt.Errorf("a path has no style %q", display.Shorten(added.Style, 40))
	}
	b.arguments = append(b.arguments, added)
	return nil
}

// encodingOf reads the style of a parameter or of a form's member. The default style of each place is returned as "".
func encodingOf(in Place, declared jsonObject, swagger bool) (encoding Encoding) {
	if swagger {
		format := declared["collectionFormat"].Str
		encoding.Explode = format == "multi"
		encoding.Style = map[string]string{"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}[format]
		return encoding
	}
	if encoding.Style = declared["style"].Str; encoding.Style == "form" || encoding.Style == "cookie" || encoding.Style == "simple" {
		encoding.Style = ""
	}
	explode := declared["explode"]
	encoding.Explode = explode.Bool() || !explode.Exists() && encoding.Style == "" && in != InPath && in != InHeader
	encoding.MediaType = preferred(strings.Split(declared["contentType"].Str, ","))
	return encoding
}

// Variable matches a variable in a path template.
var Variable = regexp.MustCompile(`\{[^{}]+\}`)

// severalSegments matches the ways in which frameworks write a variable that may hold slashes, and captures its name:
// {+name}, {*name}, {name+}, {name*}, {name:path}, {name:.*} and {name=shelves/*}.
var severalSegments = regexp.MustCompile(`^(?:(?:\+|\*\*?)(.+)|(.+?)(?:[+*]|:path|:\.[*+]|=.*(?:/|\*\*).*))$`)

// readTemplate returns the names of the path's variables, and rewrites each as {name} or {+name}.
func (b *operationBuilder) readTemplate() (names []string, err error) {
	b.Path = Variable.ReplaceAllStringFunc(b.Path, func(variable string) string {
		name, mark := strings.TrimSuffix(variable[1:len(variable)-1], "=*"), ""
		if match := severalSegments.FindStringSubmatch(name); match != nil {
			name, mark = match[1]+match[2], "+"
		}
		names = append(names, name)
		return "{" + mark + name + "}"
	})
	isUnusable := func(name string) bool { return name == "" || name[0] == '+' || strings.Contains(name, "/") }
	if strings.ContainsAny(Variable.ReplaceAllString(b.Path, ""), "{}") || slices.ContainsFunc(names, isUnusable) {
		return nil, errors.New("the braces of its path do not pair up")
	}
	return names, nil
}
