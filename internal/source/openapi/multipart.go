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

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// bareFile is the part for a multipart body that is just a file. It is the name that Jira and most other such apps expect.
var bareFile = spec.Field{Argument: "body", Name: "file", Encoding: spec.Encoding{File: true}}

func (e *endpoint) multipart(body spec.Body, form gjson.Result) (content []byte, mediaType string, err error) {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	// Only a bare file takes both a string and an object. A free-form body shows by its members that it is one.
	if !form.IsObject() || len(body.Members) == 0 && (slices.Contains(body.Types, "string") || isFile(form)) {
		err = cmp.Or(e.writeParts(writer, bareFile, form), writer.Close())
		return out.Bytes(), writer.FormDataContentType(), err
	}
	for name, member := range form.ForEach {
		field, err := e.formField(body, name.Str)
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
	if member.Type == gjson.Null { // an empty value clears it, as in any form
		return writePart(writer, spec.Field{Argument: field.Argument, Name: field.Name}, member)
	}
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
	case field.File || !member.IsArray() || isFile(member.Get("0")):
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
	if field.File || isFile(value) {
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

// isFile reports whether a value has the members of a file. A free-form body has no schema that would say so.
func isFile(value gjson.Result) bool {
	return value.IsObject() && value.Get("filename").Exists() && (value.Get("text").Exists() || value.Get("base64").Exists())
}

// holdsFile reports whether a member of an object is a file, or a list of them.
func holdsFile(object gjson.Result) bool {
	for _, member := range object.ForEach {
		if slices.ContainsFunc(member.Array(), isFile) {
			return true
		}
	}
	return false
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
