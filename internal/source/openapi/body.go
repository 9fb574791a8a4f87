package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// body returns the request's body and its media type. The media type is empty if there is no body.
func (e *endpoint) body(given arguments) (body []byte, mediaType string, err error) {
	value, argument, err := e.bodyValue(given)
	if err != nil || !value.Exists() {
		return nil, "", err
	}
	switch e.Body.Format {
	case spec.JSON:
		for name := range value.ForEach {
			if spec.Reserved(spec.InBody, name.Str) {
				return nil, "", invalid(cmp.Or(argument, name.Str), "cannot set %q", name.Str)
			}
		}
		return []byte(value.Raw), e.Body.MediaType, nil
	case spec.Raw:
		if body, err = contentOf(argument, value); err != nil {
			return nil, "", err
		}
		if mediaType = e.Body.MediaType; mediaType == "application/octet-stream" && value.IsObject() && value.Get("content_type").Str != "" {
			mediaType, err = typeOf(argument, value, body, "")
		}
		return body, mediaType, err
	}
	if !value.IsObject() {
		return nil, "", invalid(argument, "must be an object, as it is sent as a form")
	}
	if e.Body.Format == spec.Multipart {
		return e.multipart(value)
	}
	var all []pair
	for name, member := range value.ForEach {
		field, err := e.formField(name.Str)
		if err != nil {
			return nil, "", err
		}
		if member.Type == gjson.Null {
			continue
		}
		if spec.IsJSON(field.MediaType) {
			field.Style = "json"
		}
		added, err := e.pairs(field, member)
		if err != nil {
			return nil, "", err
		}
		all = append(all, added...)
	}
	return []byte(encodePairs(all)), e.Body.MediaType, nil
}

// bodyValue assembles the body from the arguments. If one argument holds the whole body, it also returns that argument's
// name.
func (e *endpoint) bodyValue(given arguments) (value gjson.Result, argument string, err error) {
	var members []string
	for _, field := range e.Fields {
		switch part := given[field.Argument]; {
		case !part.Exists():
		case field.In == spec.WholeBody:
			if value, argument = part, field.Argument; value.IsObject() && e.Body.Format != spec.Raw && e.settings.ConsentFlag != "" {
				value = gjson.ParseBytes(rawjson.DropMembers(jsontext.Value(value.Raw), e.isConsentFlag))
			}
		case field.In == spec.InBody:
			members = append(members, string(wire.Quote(field.Name))+":"+part.Raw)
		}
	}
	if members == nil && (value.Exists() || !e.Body.Always) || value.Exists() && !value.IsObject() {
		return value, argument, nil
	}
	for _, needed := range e.Body.RequiredArguments {
		if !given[needed].Exists() {
			return value, "", invalid(needed, "is needed, as the request has a body")
		}
	}
	for name, member := range value.ForEach {
		members = append(members, name.Raw+":"+member.Raw)
	}
	return gjson.Parse("{" + strings.Join(members, ",") + "}"), argument, nil
}

// formField returns how a member of a form is written. A free-form body may have members that are not declared.
func (e *endpoint) formField(name string) (spec.Field, error) {
	encoding, declared := e.Body.Members[name]
	if !declared && e.isReservedName(name) && !e.isConsentFlag(name) {
		return spec.Field{}, invalid("body", "cannot set %q", name)
	}
	encoding.Explode = encoding.Explode || !declared
	return spec.Field{Argument: name, Name: name, Encoding: encoding}, nil
}

func (e *endpoint) multipart(form gjson.Result) (body []byte, mediaType string, err error) {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	for name, member := range form.ForEach {
		field, err := e.formField(name.Str)
		if err != nil {
			return nil, "", err
		}
		if err := e.writeParts(writer, field, member); err != nil {
			return nil, "", err
		}
	}
	err = writer.Close()
	return out.Bytes(), writer.FormDataContentType(), err
}

// writeParts writes one member of a form, which may take several parts.
func (e *endpoint) writeParts(writer *multipart.Writer, field spec.Field, member gjson.Result) error {
	if field.Style == "deepObject" && !field.File && member.Type == gjson.JSON {
		all, err := e.pairs(field, member)
		for _, p := range all {
			field.Name = p.name
			err = cmp.Or(err, writePart(writer, field, gjson.Result{Type: gjson.String, Str: unescape(p.value)}))
		}
		return err
	}
	items := member.Array()
	switch {
	case field.File || !member.IsArray():
	case spec.IsJSON(field.MediaType) || slices.ContainsFunc(items, func(item gjson.Result) bool { return item.Type == gjson.JSON }):
		items = []gjson.Result{member}
	case !field.Explode:
		items = []gjson.Result{{Type: gjson.String, Str: joined(field.Name, member, field.Encoding, verbatim)}}
	}
	for _, item := range items {
		if err := writePart(writer, field, item); err != nil {
			return err
		}
	}
	return nil
}

func writePart(writer *multipart.Writer, field spec.Field, value gjson.Result) (err error) {
	content, mediaType := []byte(textOf(value)), ""
	disposition := fmt.Sprintf(`form-data; name="%s"`, quoted(field.Name))
	// A free-form body has no schema that marks its files, so a value counts as one if it has a file's members.
	if field.File || value.IsObject() && value.Get("filename").Exists() && (value.Get("text").Exists() || value.Get("base64").Exists()) {
		if content, err = contentOf(field.Argument, value); err != nil {
			return err
		}
		if mediaType, err = typeOf(field.Argument, value, content, field.MediaType); err != nil {
			return err
		}
		disposition += fmt.Sprintf(`; filename="%s"`, quoted(cmp.Or(value.Get("filename").Str, field.Name)))
	} else if value.Type == gjson.JSON {
		mediaType = "application/json"
	}
	if strings.ContainsFunc(disposition, unicode.IsControl) {
		return invalid(field.Argument, "a name cannot hold a line break or another control character")
	}
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if mediaType != "" {
		header.Set("Content-Type", mediaType)
	}
	part, err := writer.CreatePart(header)
	if err == nil {
		_, err = part.Write(content)
	}
	return err
}

func quoted(name string) string { return strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) }

// contentOf reads a file argument: a text, or an object with text or base64.
func contentOf(argument string, file gjson.Result) ([]byte, error) {
	if !file.IsObject() {
		return []byte(textOf(file)), nil
	}
	text, encoded := file.Get("text"), file.Get("base64")
	switch {
	case text.Exists() == encoded.Exists():
		return nil, invalid(argument, "a file has its content in either text or base64; no path is read")
	case text.Exists():
		return []byte(text.Str), nil
	}
	content, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded.Str, "=\r\n"))
	if err != nil {
		return nil, invalid(argument, "base64: %v", err)
	}
	return content, nil
}

// typeOf returns a file's media type. It tries the caller's content_type, then the description, then the file's name,
// and last its content.
func typeOf(argument string, file gjson.Result, content []byte, declared string) (string, error) {
	if strings.Contains(declared, "*") {
		declared = ""
	}
	if !file.IsObject() {
		file = gjson.Result{}
	}
	given := cmp.Or(file.Get("content_type").Str, declared, mime.TypeByExtension(path.Ext(file.Get("filename").Str)), http.DetectContentType(content))
	mediaType := mime.FormatMediaType(parseMediaType(given))
	if !strings.Contains(mediaType, "/") {
		return "", invalid(argument, "content_type must be a media type such as image/png")
	}
	return mediaType, nil
}

// parseMediaType returns an empty kind if the text is not a media type.
func parseMediaType(text string) (kind string, parameters map[string]string) {
	kind, parameters, _ = mime.ParseMediaType(text)
	return kind, parameters
}
