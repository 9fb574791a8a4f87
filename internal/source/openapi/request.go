package openapi

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// An endpoint is one operation at its address.
type endpoint struct {
	*API
	*spec.Operation
	toolSet *toolSet
	base    *url.URL

	overlapsOnce sync.Once
	overlaps     []overlappingRoute
}

// arguments are those of one call, by name.
type arguments = map[string]gjson.Result

func invalid(argument, format string, args ...any) error {
	return failure.New(failure.InvalidArguments, argument+": "+format, args...).WithEvidence(map[string]string{"field": argument})
}

// leniency says what the operation takes beyond its schema. Descriptions seldom mark the members that null clears,
// and often give a parameter a type that its text does not have to have.
func (e *endpoint) leniency() (leniency schema.Leniency) {
	for _, field := range e.Fields {
		inBody := field.In == spec.InBody || field.In == spec.WholeBody
		for _, example := range field.Examples {
			leniency.Examples = append(leniency.Examples, schema.Example{Argument: field.Argument, Value: example})
		}
		if field.Unlisted {
			leniency.Unlisted = append(leniency.Unlisted, field.Argument)
		}
		if inBody {
			leniency.Nullable = append(leniency.Nullable, field.Argument)
		}
		isFormMember := field.In == spec.InBody && e.Body.Format != spec.JSON && e.OtherBodies == nil && !field.File
		if isFormMember || !inBody && field.In != spec.NotSent && field.Style != "json" {
			leniency.Textual = append(leniency.Textual, field.Argument)
		}
	}
	if e.followsLinks() {
		leniency.Unlisted = append(leniency.Unlisted, pageLink)
	}
	return leniency
}

// prepare builds the request once without sending it, so that the owner is not asked to approve a call that cannot be
// sent.
func (e *endpoint) prepare(ctx context.Context, call *catalog.Call) (err error) {
	if call.Category != catalog.Reads {
		if _, err = e.request(ctx, call.Arguments); err != nil {
			return err
		}
	}
	return e.requireLogin(ctx, call.Caller)
}

func (e *endpoint) request(ctx context.Context, encoded jsontext.Value) (*http.Request, error) {
	given := gjson.ParseBytes(encoded).Map()
	fields, err := e.fieldsOf(given)
	if err != nil {
		return nil, err
	}
	path, err := e.path(given)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Accept": {cmp.Or(e.Accept, "application/json") + ", */*;q=0.1"}}
	query := []string{strings.ReplaceAll(e.Query, " ", "%20")}
	var cookies []string
	for _, field := range fields {
		switch value := valueOf(field, given); {
		case value.Type == gjson.Null:
		case field.In == spec.WholeQuery && field.Style == "json":
			query = append(query, escape(value.Raw))
		case field.In == spec.WholeQuery && !value.IsObject():
			return nil, invalid(field.Argument, "must be an object, as its members are sent as the query")
		case field.In == spec.InQuery, field.In == spec.WholeQuery:
			added, err := e.pairs(field, value)
			if err != nil {
				return nil, err
			}
			query = append(query, encodePairs(added))
		case field.In == spec.InHeader:
			text := joined(field.Name, value, field.Encoding, verbatim)
			if strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
				return nil, invalid(field.Argument, "a header cannot hold a line break or another control character")
			}
			header.Set(field.Name, text)
		case field.In == spec.InCookie:
			cookies = append(cookies, field.Name+"="+joined(field.Name, value, field.Encoding, url.PathEscape))
			header.Set("Cookie", strings.Join(cookies, "; "))
		}
	}
	if link := given[pageLink]; link.Exists() && e.followsLinks() {
		linked, err := e.linkedQuery(path, link.Str)
		if err != nil {
			return nil, err
		}
		query = []string{query[0], linked}
	}
	body, mediaType, err := e.body(fields, given)
	if err != nil {
		return nil, err
	}
	if mediaType != "" {
		header.Set("Content-Type", mediaType)
	}
	request, err := http.NewRequestWithContext(ctx, e.Method, "", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// The address is put together from its parts, so that no text in one can become another.
	address := *e.base
	address.RawPath = strings.TrimRight(e.base.EscapedPath(), "/") + path
	address.Path, _ = url.PathUnescape(address.RawPath)
	address.RawQuery = strings.Join(slices.DeleteFunc(query, func(part string) bool { return part == "" }), "&")
	request.URL, request.Header = &address, header
	e.toolSet.addCredentials(request)
	return request, nil
}

// valueOf returns a parameter's value, or its default if the app requires one and the call has none.
func valueOf(field spec.Field, given arguments) gjson.Result {
	if value := given[field.Argument]; value.Type != gjson.Null {
		return value
	}
	return gjson.ParseBytes(field.Default)
}

// fieldsOf returns the operation's fields, and one for each argument that the description does not know, which only
// validate = false lets through. Such an argument goes into the body if that can have members, and else into the query.
func (e *endpoint) fieldsOf(given arguments) ([]spec.Field, error) {
	unknown := maps.Clone(given)
	for _, field := range e.Fields {
		delete(unknown, field.Argument)
	}
	fields := slices.Clip(e.Fields)
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		switch {
		case e.isConsentFlag(name), name == pageLink && e.followsLinks():
		case e.Body.Format != "" && e.Body.Format != spec.Raw:
			fields = append(fields, spec.Field{Argument: name, In: spec.InBody, Name: name})
		case e.isReservedName(name):
			return nil, invalid(name, "cannot be set")
		default:
			fields = append(fields, spec.Field{Argument: name, In: spec.InQuery, Name: name, Encoding: spec.Encoding{Explode: true}})
		}
	}
	return fields, nil
}

// pairs returns the names and values that a query or form parameter expands to. The members of an object become names of
// their own, so it refuses those that are reserved.
func (e *endpoint) pairs(field spec.Field, value gjson.Result) (all []pair, err error) {
	// A name is repeated for each item under it, so a small argument could make a vast request.
	room := 1<<20 + 32*len(value.Raw)
	for p := range pairs(field.Name, value, field.Encoding) {
		if room -= len(p.name); room < 0 {
			return nil, invalid(field.Argument, "its names are too long to be repeated for so many items")
		}
		if (p.name != field.Name || field.In == spec.WholeQuery) && e.isReservedName(p.name) {
			return nil, invalid(field.Argument, "cannot set %q", p.name)
		}
		all = append(all, p)
	}
	return all, nil
}

func (e *endpoint) isReservedName(name string) bool {
	fixed, _ := url.ParseQuery(e.Query)
	for _, names := range []url.Values{e.toolSet.query, fixed} {
		for taken := range names {
			if strings.EqualFold(taken, name) {
				return true
			}
		}
	}
	return spec.Reserved(spec.InQuery, name) || e.isConsentFlag(name)
}

func (e *endpoint) isConsentFlag(name string) bool {
	return name != "" && strings.EqualFold(name, e.settings.ConsentFlag)
}
