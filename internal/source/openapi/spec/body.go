package spec

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// A bodyContent is a request body in one of the media types that an operation takes.
type bodyContent struct {
	mediaType string
	schema    gjson.Result
	media     jsonObject // the media type object, with the encodings and examples
}

func (b *operationBuilder) requestBody() error {
	body, err := b.follow(b.own["requestBody"])
	if err != nil || !body["content"].IsObject() {
		return err
	}
	var contents []bodyContent
	var offered []string
	for mediaType, value := range body["content"].ForEach {
		media, err := b.follow(value)
		if err != nil {
			return err
		}
		offered = append(offered, strings.TrimSpace(mediaType.Str))
		contents = append(contents, bodyContent{offered[len(offered)-1], media["schema"], media})
	}
	if contents == nil {
		return nil
	}
	return b.bodies(contents[slices.Index(offered, preferred(offered))], contents, body)
}

func (b *operationBuilder) swaggerBody(parameters []jsonObject) (err error) {
	offered := rawjson.StringsOf(b.inherited("consumes"))
	for _, parameter := range parameters {
		if parameter["in"].Str != "body" {
			continue
		}
		chosen := bodyContent{mediaType: cmp.Or(preferred(offered), "application/json"), schema: parameter["schema"]}
		if schema, _ := b.follow(chosen.schema); schema["type"].Str == "array" && chosen.mediaType != "application/json" && slices.Contains(offered, jsonPatchType) {
			chosen.mediaType, offered = jsonPatchType, nil
		}
		var contents []bodyContent
		for _, mediaType := range offered {
			contents = append(contents, bodyContent{mediaType: mediaType, schema: chosen.schema})
		}
		return b.bodies(chosen, contents, parameter)
	}
	if parameters == nil {
		return nil
	}
	b.Body = Body{Format: Form, MediaType: formType, ByMembers: true, Members: map[string]Encoding{}}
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
		b.repairFormMember(added)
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

// describeBody returns how a body is sent, the argument that would hold all of it, and those for its members.
func (b *operationBuilder) describeBody(content bodyContent) (body Body, whole argument, members []argument, err error) {
	s, err := b.resolver.mergeAll(content.schema)
	if err != nil {
		return body, whole, nil, err
	}
	mediaType := content.mediaType
	if !isMediaType(mediaType) { // such as */*
		if mediaType = "application/octet-stream"; content.schema.Exists() && !s.isFile() {
			mediaType = "application/json"
		}
	}
	body = Body{Format: formatOf(mediaType), MediaType: mediaType, Types: s.types()}
	whole = argument{Field: Field{In: WholeBody, Name: "body"}, schema: s}
	switch {
	case body.Format != Raw:
		if whole.File = body.Format == Multipart; whole.File && s.isFile() {
			body.Types = []string{"string", "object"}
		}
		members, err = b.bodyMembers(&body, s, content.media["encoding"].Map())
	case s.isFile() || !IsText(mediaType):
		whole.File, body.Types = true, []string{"string", "object"}
		whole.schema = &mergedSchema{keywords: jsonObject{"type": gjson.Parse(`"file"`), "description": s.keywords["description"]}}
	default:
		body.Types = []string{"string"}
		whole.schema = &mergedSchema{keywords: jsonObject{"type": gjson.Parse(`"string"`), "description": s.keywords["description"]}}
	}
	return body, whole, members, err
}

// bodies adds the arguments for a request body: one for each property of a plain object, or else a single one for
// the whole body. The body has the chosen format unless a call asks for another of those that are offered.
func (b *operationBuilder) bodies(chosen bodyContent, offered []bodyContent, declared jsonObject) error {
	others, err := b.otherFormats(chosen, offered)
	if err != nil {
		return err
	}
	chosen = b.repairBody(chosen)
	b.partial = b.isPartial(chosen)
	b.resolver.partial = b.partial
	body, whole, members, err := b.describeBody(chosen)
	if b.resolver.partial = false; err != nil {
		return err
	}
	s, required := whole.schema, declared["required"].Bool()
	b.Body, whole.description, whole.required = body, declared["description"].Str, required
	b.Body.Always = required
	switch {
	case body.Format == Raw:
		whole.description = strings.TrimSpace(cmp.Or(whole.description, s.keywords["description"].Str) + " (" + body.MediaType + ")")
		for _, content := range offered[:min(len(offered), maxFormats)] {
			if whole.File && isMediaType(content.mediaType) {
				b.Body.FileTypes = append(b.Body.FileTypes, content.mediaType)
			}
		}
	case s.isClosedObject():
		// Some APIs refuse a request without a body even where all of its members are optional.
		b.Body.Always = required || body.Format == JSON && len(s.required) == 0 && b.Method != http.MethodGet && b.Method != http.MethodDelete
		b.Body.ByMembers = true
		for _, member := range members {
			if member.Unlisted {
				b.unlisted = append(b.unlisted, member.Name)
				continue
			}
			if member.requiredWithBody && required && !slices.ContainsFunc(others, chosen.needsOwnValue) {
				member.required, member.requiredWithBody = true, false
			}
			b.arguments = append(b.arguments, member)
		}
	}
	if err := b.addWholeBody(whole, chosen, others); err != nil {
		return err
	}
	if body.Format != Raw {
		b.addBodyExamples(chosen.media, s)
	}
	if !b.Body.ByMembers && body.Format != Raw && b.ConsentFlag != "" && b.mentionsConsent(s) {
		b.arguments = append(b.arguments, argument{Field: Field{In: InBody, Name: b.ConsentFlag}, schema: &mergedSchema{}})
	}
	return nil
}

// mentionsConsent reports whether the consent flag is a member of the body, or of any of its alternatives.
func (b *operationBuilder) mentionsConsent(s *mergedSchema) bool {
	w := schemaWriter{resolver: b.newResolver()}
	return w.write(s, "", 3, false) != nil || strings.Contains(string(w.out), string(wire.Quote(b.ConsentFlag)))
}

// bodyMembers returns an argument for each property of the body, the required ones first. It also records in the body
// how the members of a form are encoded.
func (b *operationBuilder) bodyMembers(body *Body, s *mergedSchema, encodings jsonObject) ([]argument, error) {
	var required, optional []argument
	for _, p := range s.properties {
		b.resolver.steps = 0
		inner, err := b.resolver.mergeAll(p.schemas...)
		if err != nil {
			return nil, err
		}
		if body.Format != JSON && b.isWithheld(InBody, p.name) {
			continue
		}
		member := argument{Field: Field{In: InBody, Name: p.name, Unlisted: inner.keywords["readOnly"].Bool()}, schema: inner, ancestors: s.refs}
		member.requiredWithBody = slices.Contains(s.required, p.name) && !member.Unlisted
		if body.Format != JSON {
			b.repairFormMember(&member)
			declared := encodings[p.name].Map()
			member.Encoding = encodingOf(InBody, declared, false)
			member.Styled = declared["style"].Exists() || declared["explode"].Exists()
			if member.File, err = b.holdsFiles(inner); err != nil {
				return nil, err
			}
			if member.File = member.File && body.Format == Multipart; body.Members == nil {
				body.Members = map[string]Encoding{}
			}
			body.Members[p.name] = member.Encoding
		}
		if member.requiredWithBody {
			required = append(required, member)
		} else {
			optional = append(optional, member)
		}
	}
	return append(required, optional...), nil
}
