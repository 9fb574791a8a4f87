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

func (d *draft) requestBody() error {
	body, err := d.follow(d.own["requestBody"])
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
	return d.body(chosen, content[chosen].Get("schema"), content[chosen].Get("encoding").Map(), body)
}

func (d *draft) swaggerBody(parameters []members) (err error) {
	offered := rawjson.StringsOf(d.inherited("consumes"))
	for _, parameter := range parameters {
		if parameter["in"].Str == "body" {
			chosen := cmp.Or(preferred(offered), "application/json")
			if schema, _ := d.follow(parameter["schema"]); schema["type"].Str == "array" && chosen != "application/json" && slices.Contains(offered, jsonPatchType) {
				chosen = jsonPatchType
			}
			return d.body(chosen, parameter["schema"], nil, parameter)
		}
	}
	if parameters == nil {
		return nil
	}
	d.Body = Body{Format: Form, MediaType: formType, Members: map[string]Encoding{}}
	multipart := slices.Contains(offered, multipartType) && !slices.Contains(offered, formType)
	for _, parameter := range parameters {
		name := parameter["name"].String()
		if d.hidden(InBody, name) {
			continue
		}
		if err := d.parameter(InBody, name, parameter); err != nil {
			return err
		}
		added := &d.inputs[len(d.inputs)-1]
		if added.File, err = d.holdsFiles(added.shape); err != nil {
			return err
		}
		d.Body.Members[name], multipart = added.Encoding, multipart || added.File
	}
	if multipart {
		d.Body.Format, d.Body.MediaType = Multipart, multipartType
	}
	return nil
}

// holdsFiles reports whether the value is a file, a list of them, or may be either.
func (d *draft) holdsFiles(s *shape) (bool, error) {
	for _, schema := range append(s.alternatives(), s.keywords["items"]) {
		if !schema.IsObject() {
			continue
		}
		inner, err := d.reader.shapeOf(schema)
		if err != nil {
			return false, err
		}
		if inner.isFile() || (&shape{keywords: inner.keywords["items"].Map()}).isFile() {
			return true, nil
		}
	}
	return s.isFile(), nil
}

// body makes an argument of each member of a plain object, or else one of the whole.
func (d *draft) body(mediaType string, schema gjson.Result, encodings, declared members) error {
	s, err := d.reader.shapeOf(schema)
	if err != nil {
		return err
	}
	if !isMediaType(mediaType) { // such as */*
		if mediaType = "application/octet-stream"; schema.Exists() && !s.isFile() {
			mediaType = "application/json"
		}
	}
	required := declared["required"].Bool()
	d.Body = Body{Format: formatOf(mediaType), MediaType: mediaType}
	whole := input{Field: Field{In: WholeBody, Name: "body"}, shape: s, description: declared["description"].Str, required: required}
	if d.Body.Format == Raw {
		whole.description = strings.TrimSpace(cmp.Or(whole.description, s.keywords["description"].Str) + " (" + mediaType + ")")
		whole.shape = &shape{keywords: members{"type": gjson.Parse(`"string"`)}}
		if whole.File = s.isFile() || !IsText(mediaType); whole.File {
			whole.shape.keywords["type"] = gjson.Parse(`"file"`)
		}
		d.inputs = append(d.inputs, whole)
		return nil
	}
	inputs, err := d.bodyMembers(s, encodings, required)
	if err != nil {
		return err
	}
	if s.isClosedObject() {
		// Some APIs refuse a request without a body even where all of its members are optional.
		d.Body.Always = required || d.Body.Format == JSON && len(s.required) == 0 && d.Method != http.MethodGet && d.Method != http.MethodDelete
		d.inputs = append(d.inputs, inputs...)
		return nil
	}
	whole.File = d.Body.Format == Multipart
	d.inputs = append(d.inputs, whole)
	if d.ConsentFlag != "" && d.mentionsConsent(s) {
		d.inputs = append(d.inputs, input{Field: Field{In: InBody, Name: d.ConsentFlag}, shape: &shape{}})
	}
	return nil
}

// mentionsConsent reports whether the consent flag is a member of the body, or of any of its forms.
func (d *draft) mentionsConsent(s *shape) bool {
	w := schemaWriter{reader: reader{document: d.document}}
	return w.write(s, "", 3, false) != nil || strings.Contains(string(w.out), string(wire.Quote(d.ConsentFlag)))
}

// bodyMembers returns an input for each member, those that the body needs first, and notes their encodings.
func (d *draft) bodyMembers(s *shape, encodings members, required bool) ([]input, error) {
	var needed, optional []input
	for _, p := range s.properties {
		d.reader.steps = 0
		inner, err := d.reader.shapeOf(p.schemas...)
		if err != nil {
			return nil, err
		}
		if inner.keywords["readOnly"].Bool() || d.Body.Format != JSON && d.hidden(InBody, p.name) {
			continue
		}
		member := input{Field: Field{In: InBody, Name: p.name}, shape: inner, within: s.refs}
		if d.Body.Format != JSON {
			member.Encoding = encodingOf(InBody, encodings[p.name].Map(), false)
			if member.File, err = d.holdsFiles(inner); err != nil {
				return nil, err
			}
			if member.File = member.File && d.Body.Format == Multipart; d.Body.Members == nil {
				d.Body.Members = map[string]Encoding{}
			}
			d.Body.Members[p.name] = member.Encoding
		}
		if s.needs(p.name, inner) {
			member.required, member.needed = required, !required
			needed = append(needed, member)
		} else {
			optional = append(optional, member)
		}
	}
	return append(needed, optional...), nil
}
