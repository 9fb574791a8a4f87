package main

import (
	"cmp"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// This file finds the examples in a description. It shares only the YAML reader with the hub, so that it can disagree with it.

// files holds what has been read of one description, by file and JSON Pointer.
type files struct {
	*run
	read map[string]map[string]gjson.Result
}

func newFiles(r *run) *files { return &files{r, map[string]map[string]gjson.Result{}} }

// A part is a value in one file of a description.
type part struct {
	gjson.Result
	files *files
	file  string
}

func (f *files) open(file string) part { return part{f.at(file, ""), f, file} }

func (f *files) at(file, pointer string) gjson.Result {
	end := strings.LastIndex(pointer, "/")
	parent := file + "#" + pointer[:max(end, 0)]
	if end < 0 {
		parent = file
	}
	if f.read[parent] == nil && end < 0 {
		text, _ := os.ReadFile(file)
		text, _, _ = spec.ToJSON(text)
		f.read[parent] = map[string]gjson.Result{"": gjson.ParseBytes(text)}
	} else if f.read[parent] == nil {
		f.read[parent] = map[string]gjson.Result{}
		for key, value := range f.at(file, pointer[:end]).ForEach {
			f.read[parent][key.String()] = value
		}
	}
	return f.read[parent][rawjson.UnescapePointer(pointer[end+1:])]
}

// inner returns a value inside the part, with its references followed.
func (p part) inner(value gjson.Result) part {
	p.Result = value
	for hops := 0; hops < 20 && p.IsObject() && p.Get("$ref").Type == gjson.String; hops++ {
		ref, _ := url.PathUnescape(p.Get("$ref").Str)
		file, pointer, _ := strings.Cut(ref, "#")
		if file != "" {
			p.file = filepath.Join(filepath.Dir(p.file), file)
		}
		p.Result = p.files.at(p.file, pointer)
	}
	return p
}

func (p part) get(name string) part { return p.inner(p.Get(gjson.Escape(name))) }

func (p part) each(yield func(string, part) bool) {
	if p.Type == gjson.JSON {
		p.ForEach(func(key, value gjson.Result) bool { return yield(key.String(), p.inner(value)) })
	}
}

// examples returns those of a parameter or a media type, or else those of its schema.
func (p part) examples() (values []gjson.Result) {
	values = append(values, p.Get("example"), p.Get("x-example"))
	for _, named := range p.get("examples").each {
		if p.get("examples").IsArray() {
			values = append(values, named.Result)
		} else {
			values = append(values, named.Get("value"))
		}
	}
	for i, value := range values {
		values[i] = p.inner(value).Result
	}
	values = slices.DeleteFunc(values, func(value gjson.Result) bool { return value.Type == gjson.Null })
	if schema := p.get("schema"); len(values) == 0 && schema.Exists() {
		return schema.examples()
	}
	return values
}

type operation struct {
	part
	method, path string
	shared       part // the parameters of its path
}

func (p part) operations() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for path, item := range p.get("paths").each {
			path, _, _ = strings.Cut(path, "#")
			for method, own := range item.each {
				isMethod := slices.Contains([]string{"get", "head", "post", "put", "patch", "delete", "options", "query"}, method)
				if isMethod && !yield(operation{own, strings.ToUpper(method), path, item.get("parameters")}) {
					return
				}
			}
		}
	}
}

// An example is one request: an example of the body, with the first example of each parameter.
type example struct {
	method, path string
	parameters   []parameter
	mediaType    string
	body         gjson.Result
	isMadeUp     bool // the operation has no example at all
}

type parameter struct {
	in    spec.Place
	name  string
	value gjson.Result
}

func (o operation) examples() (all []example) {
	base := example{method: o.method, path: o.path}
	var bodies []example
	var further []parameter // the second and later examples
	for _, list := range []part{o.shared, o.get("parameters")} {
		for _, declared := range list.each {
			in, name := spec.Place(strings.Replace(declared.Get("in").Str, "formData", string(spec.InBody), 1)), declared.Get("name").Str
			base.parameters = slices.DeleteFunc(base.parameters, func(p parameter) bool { return p.in == in && p.name == name })
			for i, value := range declared.examples() {
				switch {
				case in == spec.WholeBody:
					bodies = append(bodies, example{body: value})
				case spec.Reserved(in, name), name == "": // no call can set these
				case i == 0:
					base.parameters = append(base.parameters, parameter{in, name, value})
				default:
					further = append(further, parameter{in, name, value})
				}
			}
		}
	}
	for mediaType, content := range o.get("requestBody").get("content").each {
		for _, value := range content.examples() {
			if inner := gjson.Parse(value.Str); spec.IsJSON(mediaType) && gjson.Valid(value.Str) && inner.Type == gjson.JSON {
				value = inner // JSON that is quoted
			}
			// The same example in a second format is the same request.
			if !slices.ContainsFunc(bodies, func(e example) bool { return e.body.Get("@ugly").Raw == value.Get("@ugly").Raw }) {
				bodies = append(bodies, example{mediaType: mediaType, body: value})
			}
		}
	}
	for _, body := range bodies {
		body.method, body.path, body.parameters = o.method, o.path, base.parameters
		all = append(all, body)
	}
	if all == nil {
		base.isMadeUp = base.parameters == nil
		all = append(all, base)
	}
	for _, other := range further {
		variant := all[0]
		variant.parameters = append(slices.DeleteFunc(slices.Clone(base.parameters), func(p parameter) bool { return p.in == other.in && p.name == other.name }), other)
		all = append(all, variant)
	}
	return all
}

// madeUp returns a value that fits one of the hub's schemas.
func madeUp(schema gjson.Result) string {
	for _, given := range []string{"const", "enum.0"} {
		if value := schema.Get(given); value.Exists() {
			return value.Raw
		}
	}
	types := rawjson.StringsOf(schema.Get("type"))
	switch kind := cmp.Or(types...); {
	case schema.Get("properties.base64").Exists() && len(types) == 2:
		return `{"filename":"a.txt","text":"words"}`
	case kind == "object" || schema.Get("properties").Exists():
		var members []string
		for _, part := range []gjson.Result{schema, schema.Get("anyOf.0")} {
			for _, name := range part.Get("required").Array() {
				path := "properties." + gjson.Escape(name.Str)
				if member := name.Raw + ":"; !slices.ContainsFunc(members, func(other string) bool { return strings.HasPrefix(other, member) }) {
					members = append(members, member+madeUp(gjson.Parse(cmp.Or(schema.Get("anyOf.0."+path).Raw, schema.Get(path).Raw))))
				}
			}
		}
		for i := len(members); i < int(schema.Get("minProperties").Int()); i++ {
			name := cmp.Or(schema.Get(fmt.Sprint("properties.@keys.", i)).Str, "word")
			members = append(members, string(wire.Quote(name))+":"+madeUp(gjson.Parse(cmp.Or(schema.Get("properties."+gjson.Escape(name)).Raw, schema.Get("additionalProperties").Raw))))
		}
		return "{" + strings.Join(members, ",") + "}"
	case schema.Get("anyOf").Exists():
		return madeUp(schema.Get("anyOf.0"))
	case kind == "array":
		return "[" + strings.Join(slices.Repeat([]string{madeUp(schema.Get("items"))}, max(1, int(schema.Get("minItems").Int()))), ",") + "]"
	case kind == "integer" || kind == "number":
		return cmp.Or(schema.Get("minimum").Raw, schema.Get("maximum").Raw, "1")
	case kind == "boolean":
		return "true"
	}
	text := "word"[:min(4, cmp.Or(schema.Get("maxLength").Int(), 4))]
	if pattern, err := syntax.Parse(schema.Get("pattern").Str, syntax.Perl); err == nil {
		if matches, _ := regexp.MatchString(schema.Get("pattern").Str, text); !matches {
			text = matching(pattern)
		}
	}
	return string(wire.Quote(text + strings.Repeat("a", max(0, int(schema.Get("minLength").Int())-len(text)))))
}

// matching returns a text that a regular expression matches.
func matching(pattern *syntax.Regexp) (text string) {
	switch pattern.Op {
	case syntax.OpLiteral:
		return string(pattern.Rune)
	case syntax.OpCharClass:
		return string(min(pattern.Rune[len(pattern.Rune)-1], 'z'))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpAlternate:
		return matching(pattern.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(matching(pattern.Sub[0]), pattern.Min)
	default:
		for _, inner := range pattern.Sub {
			text += matching(inner)
		}
		return text
	}
}
