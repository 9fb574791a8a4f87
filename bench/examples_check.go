package main

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// An arrival is a request as the stand-in got it.
type arrival struct {
	*http.Request
	body []byte
}

// compare returns the first way in which a request differs from the example, or "".
func (e example) compare(got arrival) string {
	template, _, _ := strings.Cut(e.path, "?")
	variables := spec.Variable.FindAllString(template, -1)
	literals := spec.Variable.Split(template, -1)
	for i := range literals {
		literals[i] = regexp.QuoteMeta(literals[i])
	}
	for _, p := range e.parameters {
		for i, variable := range variables {
			if p.in == spec.InPath && strings.Trim(variable, "{+}") == p.name && p.value.Type == gjson.String {
				literals[i] += "(?:" + regexp.QuoteMeta(p.value.Str) + ")\x00"
			}
		}
	}
	route := strings.ReplaceAll(strings.Join(literals, "(.+)"), "\x00(.+)", "")
	if matches, _ := regexp.MatchString("(?s)"+route+"$", got.URL.Path); !matches || got.Method != e.method {
		return fmt.Sprintf("it went to %s %s", got.Method, got.URL.Path)
	}
	kind, _, _ := mime.ParseMediaType(got.Header.Get("Content-Type"))
	form := got.form(kind)
	for _, p := range e.parameters {
		places := map[spec.Place]url.Values{
			spec.InQuery: got.URL.Query(), spec.InBody: form, spec.InPath: {p.name: {got.URL.Path}},
			spec.InHeader: {p.name: got.Header.Values(p.name)}, spec.InCookie: {p.name: got.Header.Values("Cookie")},
		}
		if !carries(places[p.in], p.name, p.value) {
			return fmt.Sprintf("%s arrived as %q, not as %s", p.name, places[p.in][p.name], p.value.Raw)
		}
	}
	wanted, _, _ := mime.ParseMediaType(e.mediaType)
	switch {
	case !e.body.Exists(), len(got.body) == 0 && !spec.IsJSON(wanted) && e.body.Get("@ugly").Raw == "{}": // an empty form is no body
	case wanted != "" && !strings.Contains(wanted, "*") && kind != wanted:
		return fmt.Sprintf("its body arrived as %q, not as %s", kind, wanted)
	case form != nil:
		for name, value := range e.body.ForEach {
			if !carries(form, name.Str, value) {
				return fmt.Sprintf("%s arrived as %q, not as %s", name.Str, form[name.Str], value.Raw)
			}
		}
	case string(got.body) != e.body.Str && !reflect.DeepEqual(gjson.ParseBytes(got.body).Value(), e.body.Value()):
		return fmt.Sprintf("its body arrived as %s", got.body)
	}
	return ""
}

// form returns the members of a body that is a form, with the content of each file, or else nil.
func (a arrival) form(kind string) url.Values {
	if kind == "application/x-www-form-urlencoded" {
		form, _ := url.ParseQuery(string(a.body))
		return form
	}
	a.Body = io.NopCloser(bytes.NewReader(a.body))
	parts, err := a.MultipartReader()
	if err != nil {
		return nil
	}
	form := url.Values{}
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		content, _ := io.ReadAll(part)
		form.Add(part.FormName(), string(content))
	}
	return form
}

// carries reports whether a value is under its name, or each of its pieces is if it is a list or an object in any style.
func carries(values url.Values, name string, value gjson.Result) bool {
	var texts []string
	for key, list := range values {
		if key == name || strings.HasPrefix(key, name+"[") || value.IsObject() && value.Get(gjson.Escape(key)).Exists() {
			texts = append(texts, list...)
		}
	}
	return holds(strings.Join(texts, "\n"), value)
}

func holds(text string, value gjson.Result) bool {
	switch {
	case gjson.Valid(text) && reflect.DeepEqual(gjson.Parse(text).Value(), value.Value()):
	case value.Type == gjson.JSON:
		for _, piece := range value.ForEach {
			if !holds(text, piece) && !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return line == piece.Get("@ugly").Raw }) {
				return false
			}
		}
	case value.Type == gjson.Number:
		return strings.Contains(text, value.Raw) || strings.Contains(text, strconv.FormatFloat(value.Num, 'f', -1, 64))
	default:
		return strings.Contains(text, strings.TrimSpace(value.String()))
	}
	return true
}
