package spec

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const (
	formType      = "application/x-www-form-urlencoded"
	jsonPatchType = "application/json-patch+json"
	multipartType = "multipart/form-data"
)

// IsJSON reports whether a media type is one of JSON's.
func IsJSON(mediaType string) bool {
	kind, _, _ := mime.ParseMediaType(mediaType)
	return strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
}

// IsText reports whether a media type is known to be text.
func IsText(mediaType string) bool {
	kind, parameters, _ := mime.ParseMediaType(mediaType)
	return strings.HasPrefix(kind, "text/") || parameters["charset"] != "" || slices.ContainsFunc(
		[]string{"json", "jsonl", "xml", "yaml", "toml", "javascript", "graphql", "sql", "urlencoded"},
		func(ending string) bool { return strings.HasSuffix(kind, ending) })
}

func formatOf(mediaType string) Format {
	switch kind, _, _ := mime.ParseMediaType(mediaType); {
	case IsJSON(kind):
		return JSON
	case kind == formType:
		return Form
	case kind == multipartType:
		return Multipart
	}
	return Raw
}

// isMediaType reports whether text is one media type, rather than a range of them.
func isMediaType(text string) bool {
	kind, _, err := mime.ParseMediaType(text)
	return err == nil && strings.Contains(kind, "/") && !strings.Contains(kind, "*") && !strings.ContainsAny(text, "\r\n")
}

// preferred returns the media type that suits arguments and answers best.
func preferred(offered []string) string {
	switch {
	case len(offered) == 0:
		return ""
	case slices.Contains(offered, "application/json"):
		return "application/json"
	}
	rank := func(mediaType string) int {
		if mediaType == jsonPatchType { // which Kubernetes lists first, with the schema of its other patches
			return 1
		}
		return 2 * slices.Index([]Format{JSON, Multipart, Form, Raw}, formatOf(mediaType))
	}
	return strings.TrimSpace(slices.MinFunc(offered, func(a, b string) int { return rank(a) - rank(b) }))
}

func (b *operationBuilder) requestBody() error {
	body, err := b.follow(b.own["requestBody"])
	if err != nil {
		return err
	}
	content := body["content"].Map()
	var offered []string
	for mediaType := range body["content"].ForEach {
		offered = append(offered, mediaType.Str)
	}
	if len(content) == 0 {
		return nil
	}
	chosen := preferred(offered)
	return b.body(chosen, content[chosen].Get("schema"), content[chosen].Get("encoding").Map(), body)
}

func (b *operationBuilder) swaggerBody(parameters []jsonObject) (err error) {
	offered := rawjson.StringsOf(b.inherited("consumes"))
	for _, parameter := range parameters {
		if parameter["in"].Str == "body" {
			chosen := cmp.Or(preferred(offered), "application/json")
			if schema, _ := b.follow(parameter["schema"]); schema["type"].Str == "array" && chosen != "application/json" && slices.Contains(offered, jsonPatchType) {
				chosen = jsonPatchType
			}
			return b.body(chosen, parameter["schema"], nil, parameter)
		}
	}
	if parameters == nil {
		return nil
	}
	b.Body = Body{Format: Form, MediaType: formType, Members: map[string]Encoding{}}
	multipart := slices.Contains(offered, multipartType) && !slices.Contains(offered, formType)
	for _, parameter := range parameters {
		name := parameter["name"].String()
		if b.isWithheld(InBody, name) {
			continue
		}
		if err := b.parameter(InBody, name, parameter); err != nil {
			return err
		}
		added := &b.arguments[len(b.arguments)-1]
		if added.File, err = b.holdsFiles(added.schema); err != nil {
			return err
		}
		b.Body.Members[name], multipart = added.Encoding, multipart || added.File
	}
	if multipart {
		b.Body.Format, b.Body.MediaType = Multipart, multipartType
	}
	return nil
}

// holdsFiles reports whether the value is a file, a list of them, or may be either.
func (b *operationBuilder) holdsFiles(s *mergedSchema) (bool, error) {
	for _, schema := range append(s.alternatives(), s.keywords["items"]) {
		if !schema.IsObject() {
			continue
		}
		inner, err := b.resolver.mergeAll(schema)
		if err != nil {
			return false, err
		}
		if inner.isFile() || (&mergedSchema{keywords: inner.keywords["items"].Map()}).isFile() {
			return true, nil
		}
	}
	return s.isFile(), nil
}

// body adds the arguments for a request body: one for each property of a plain object, or else a single one for the
// whole body.
func (b *operationBuilder) body(mediaType string, schema gjson.Result, encodings, declared jsonObject) error {
	s, err := b.resolver.mergeAll(schema)
	if err != nil {
		return err
	}
	if !isMediaType(mediaType) { // such as */*
		if mediaType = "application/octet-stream"; schema.Exists() && !s.isFile() {
			mediaType = "application/json"
		}
	}
	required := declared["required"].Bool()
	b.Body = Body{Format: formatOf(mediaType), MediaType: mediaType}
	whole := argument{Field: Field{In: WholeBody, Name: "body"}, schema: s, description: declared["description"].Str, required: required}
	if b.Body.Format == Raw {
		whole.description = strings.TrimSpace(cmp.Or(whole.description, s.keywords["description"].Str) + " (" + mediaType + ")")
		whole.schema = &mergedSchema{keywords: jsonObject{"type": gjson.Parse(`"string"`)}}
		if whole.File = s.isFile() || !IsText(mediaType); whole.File {
			whole.schema.keywords["type"] = gjson.Parse(`"file"`)
		}
		b.arguments = append(b.arguments, whole)
		return nil
	}
	arguments, err := b.bodyMembers(s, encodings, required)
	if err != nil {
		return err
	}
	if s.isClosedObject() {
		// Some APIs refuse a request without a body even where all of its members are optional.
		b.Body.Always = required || b.Body.Format == JSON && len(s.required) == 0 && b.Method != http.MethodGet && b.Method != http.MethodDelete
		b.arguments = append(b.arguments, arguments...)
		return nil
	}
	whole.File = b.Body.Format == Multipart
	b.arguments = append(b.arguments, whole)
	if b.ConsentFlag != "" && b.mentionsConsent(s) {
		b.arguments = append(b.arguments, argument{Field: Field{In: InBody, Name: b.ConsentFlag}, schema: &mergedSchema{}})
	}
	return nil
}

// mentionsConsent reports whether the consent flag is a member of the body, or of any of its alternatives.
func (b *operationBuilder) mentionsConsent(s *mergedSchema) bool {
	w := schemaWriter{resolver: resolver{document: b.document}}
	return w.write(s, "", 3, false) != nil || strings.Contains(string(w.out), string(wire.Quote(b.ConsentFlag)))
}

// bodyMembers returns an argument for each property of the body, the required ones first. It also records the encodings
// of a form's members.
func (b *operationBuilder) bodyMembers(s *mergedSchema, encodings jsonObject, required bool) ([]argument, error) {
	var needed, optional []argument
	for _, p := range s.properties {
		b.resolver.steps = 0
		inner, err := b.resolver.mergeAll(p.schemas...)
		if err != nil {
			return nil, err
		}
		if inner.keywords["readOnly"].Bool() || b.Body.Format != JSON && b.isWithheld(InBody, p.name) {
			continue
		}
		member := argument{Field: Field{In: InBody, Name: p.name}, schema: inner, ancestors: s.refs}
		if b.Body.Format != JSON {
			member.Encoding = encodingOf(InBody, encodings[p.name].Map(), false)
			if member.File, err = b.holdsFiles(inner); err != nil {
				return nil, err
			}
			if member.File = member.File && b.Body.Format == Multipart; b.Body.Members == nil {
				b.Body.Members = map[string]Encoding{}
			}
			b.Body.Members[p.name] = member.Encoding
		}
		if s.requires(p.name, inner) {
			member.required, member.requiredWithBody = required, !required
			needed = append(needed, member)
		} else {
			optional = append(optional, member)
		}
	}
	return append(needed, optional...), nil
}
