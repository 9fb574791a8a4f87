package openapi

import (
	"mime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// body returns the request's body and its media type. The media type is empty if there is no body.
func (e *endpoint) body(fields []spec.Field, given arguments) (content []byte, mediaType string, err error) {
	var whole gjson.Result
	var argument, wantedType string
	var members []spec.Field
	for _, field := range fields {
		switch value := given[field.Argument]; {
		case field.In == spec.WholeBody && (value.Type != gjson.Null || e.Body.Always && e.Body.Format == spec.JSON):
			whole, argument = value, field.Argument
		case field.In == spec.BodyType:
			wantedType = textOf(value)
		case field.In == spec.InBody && (value.Exists() || field.Default != nil):
			members = append(members, field)
		}
	}
	if !whole.Exists() && members == nil && !e.Body.Always {
		return nil, "", nil
	}
	body, err := e.chooseBody(wantedType, whole)
	if err != nil {
		return nil, "", err
	}
	value, err := e.bodyValue(body, whole, members, given)
	if err != nil {
		return nil, "", err
	}
	switch body.Format {
	case spec.JSON:
		return []byte(value.Raw), inUTF8(body.MediaType), nil
	case spec.Raw:
		return rawBody(body, argument, value)
	case spec.Multipart:
		return e.multipart(body, value)
	}
	content, err = e.form(body, value)
	return content, inUTF8(body.MediaType), err
}

// chooseBody returns the format that the call asks for, or else the first that can carry the value of the whole body.
func (e *endpoint) chooseBody(wantedType string, whole gjson.Result) (spec.Body, error) {
	var fits func(spec.Body) bool
	switch {
	case wantedType != "":
		fits = func(body spec.Body) bool { return body.MediaType == wantedType }
	case !whole.Exists():
		return e.Body, nil
	case whole.IsArray() && slices.ContainsFunc(e.OtherBodies, isJSONPatch): // as a merge patch, it would replace the whole resource
		fits = isJSONPatch
	case holdsFile(whole) && slices.ContainsFunc(e.OtherBodies, isMultipart):
		fits = isMultipart
	default:
		fits = func(body spec.Body) bool { return body.Types == nil || spec.IsOfType(whole, body.Types) }
	}
	bodies := e.Bodies()
	if e.Body.ByMembers && wantedType == "" { // then the argument "body" is meant for the others
		bodies = e.OtherBodies
	}
	if i := slices.IndexFunc(bodies, fits); i >= 0 {
		return bodies[i], nil
	}
	if wantedType != "" {
		return e.Body, invalid("content_type", "the operation does not take %q", wantedType)
	}
	return e.Body, nil
}

func isJSONPatch(body spec.Body) bool { return spec.IsJSONPatch(body.MediaType) }
func isMultipart(body spec.Body) bool { return body.Format == spec.Multipart }

// bodyValue puts the body together from the argument that holds all of it, if there is one, and those that hold a member each.
func (e *endpoint) bodyValue(body spec.Body, whole gjson.Result, members []spec.Field, given arguments) (gjson.Result, error) {
	isYAML := body.Format == spec.Raw && strings.HasSuffix(body.MediaType, "yaml") && !isFile(whole)
	if whole.Exists() && !whole.IsObject() || body.Format == spec.Raw && !isYAML {
		if i := slices.IndexFunc(members, func(member spec.Field) bool { return !e.isConsentFlag(member.Argument) }); i >= 0 {
			return whole, invalid(members[i].Argument, "cannot be sent as a member of this body of the type %s", body.MediaType)
		}
		if !whole.Exists() {
			return whole, invalid("body", "is needed for %s", body.MediaType)
		}
		return whole, nil
	}
	for _, needed := range body.RequiredArguments {
		if !given[needed].Exists() && !whole.Exists() {
			return whole, invalid(needed, "is needed, as the request has a body")
		}
	}
	var texts []string
	names := map[string]bool{}
	add := func(name string, value gjson.Result) error {
		if names[name] || spec.Reserved(spec.InBody, name) {
			return invalid("body", "cannot set %q, which is reserved or given twice", name)
		}
		names[name], texts = true, append(texts, string(wire.Quote(name))+":"+value.Raw)
		return nil
	}
	for _, member := range members {
		value := given[member.Argument]
		if !value.Exists() {
			value = gjson.ParseBytes(member.Default)
		}
		if err := add(member.Name, value); err != nil {
			return whole, err
		}
	}
	for name, value := range whole.ForEach {
		if e.isConsentFlag(name.Str) {
			continue
		}
		if err := add(name.Str, value); err != nil {
			return whole, err
		}
	}
	return gjson.Parse("{" + strings.Join(texts, ",") + "}"), nil
}

// inUTF8 corrects a media type that names another charset, since the hub writes all text in UTF-8.
func inUTF8(mediaType string) string {
	kind, parameters := parseMediaType(mediaType)
	if charset := parameters["charset"]; charset == "" || strings.EqualFold(charset, "utf-8") {
		return mediaType
	}
	parameters["charset"] = "utf-8"
	return mime.FormatMediaType(kind, parameters)
}

// rawBody returns a body that is a text or a file.
func rawBody(body spec.Body, argument string, value gjson.Result) (content []byte, mediaType string, err error) {
	switch {
	case !value.IsObject():
		return []byte(textOf(value)), inUTF8(body.MediaType), nil
	case strings.HasSuffix(body.MediaType, "yaml") && !isFile(value): // JSON is YAML
		return []byte(value.Raw), inUTF8(body.MediaType), nil
	}
	if content, err = contentOf(argument, value); err != nil {
		return nil, "", err
	}
	mediaType = body.MediaType
	if len(body.FileTypes) > 1 {
		if detected, _ := typeOf(argument, value, content, ""); slices.Contains(body.FileTypes, detected) {
			mediaType = detected
		}
	}
	if value.Get("content_type").Str != "" {
		mediaType, err = typeOf(argument, value, content, "")
	}
	return content, mediaType, err
}

// form writes a URL-encoded form. A form has no null, so null is sent as the empty value with which apps clear a member.
func (e *endpoint) form(body spec.Body, value gjson.Result) ([]byte, error) {
	if !value.IsObject() {
		return nil, invalid("body", "must be an object, as it is sent as a form")
	}
	var all []pair
	for name, member := range value.ForEach {
		field, err := e.formField(body, name.Str)
		if err != nil {
			return nil, err
		}
		switch {
		case member.Type == gjson.Null, member.IsArray() && !member.Get("0").Exists() && field.Style == "deepObject":
			all = append(all, pair{name: field.Name})
			continue
		case spec.IsJSON(field.MediaType) && !isEncoded(member), member.IsObject() && !field.Styled:
			field.Style = "json"
		}
		added, err := e.pairs(field, member)
		if err != nil {
			return nil, err
		}
		all = append(all, added...)
	}
	return []byte(encodePairs(all)), nil
}

// isEncoded reports whether a value is an object or a list that the caller has already written as JSON text.
func isEncoded(value gjson.Result) bool {
	return gjson.Valid(value.Str) && gjson.Parse(value.Str).Type == gjson.JSON
}

// formField returns how a member of a form is written. A free-form body may have members that are not declared.
func (e *endpoint) formField(body spec.Body, name string) (spec.Field, error) {
	encoding, declared := body.Members[name]
	if !declared && e.isReservedName(name) && !e.isConsentFlag(name) {
		return spec.Field{}, invalid("body", "cannot set %q", name)
	}
	encoding.Explode = encoding.Explode || !declared
	return spec.Field{Argument: name, Name: name, Encoding: encoding}, nil
}
