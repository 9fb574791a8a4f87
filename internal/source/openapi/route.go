package openapi

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/uritemplate"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// path fills in the operation's path template and returns it escaped. It refuses values that would lead to another route.
func (e *endpoint) path(given arguments) (string, error) {
	segments := strings.Split(e.Path, "/")
	for i, template := range segments {
		var segment, argument string
		for rest := template; rest != ""; {
			literal, after, _ := strings.Cut(rest, "{")
			var variable string
			variable, rest, _ = strings.Cut(after, "}")
			if segment += (&url.URL{Path: "/" + unescape(literal)}).EscapedPath()[1:]; variable == "" {
				continue
			}
			name, keepsSlashes := strings.CutPrefix(variable, "+")
			field := e.Fields[slices.IndexFunc(e.Fields, func(f spec.Field) bool { return f.In == spec.InPath && f.Name == name })]
			value := valueOf(field, given)
			text := joined(name, value, field.Encoding, escape)
			if argument = field.Argument; text == "" || value.Type == gjson.Null {
				return "", invalid(argument, "must not be empty, as it is a part of the path")
			}
			if keepsSlashes {
				text = strings.ReplaceAll(text, "%2F", "/")
			}
			segment += text
		}
		switch segments[i] = segment; {
		case argument == "":
		case hasDotSegment(segment):
			return "", invalid(argument, "must not be or hold . or .. as a step, which would lead to another route")
		case strings.Contains("/"+segment, "//") || strings.HasSuffix(segment, "/") && i < len(segments)-1:
			return "", invalid(argument, "must not start or end with a slash or hold two in a row, as it is a part of the path")
		}
	}
	path := strings.Join(segments, "/")
	return path, e.checkRoute(path)
}

// checkRoute refuses a path that a server could take for that of another operation.
func (e *endpoint) checkRoute(path string) error {
	lenient := lenientSegments(path)
	// If decoding finds more segments than the path has, the request no longer fits its own route, and any other may take it.
	hidesSlash := len(lenient) != len(strings.FieldsFunc(path, func(r rune) bool { return r == '/' }))
	for _, other := range e.overlappingRoutes() {
		if (other.preferred || hidesSlash) && other.pattern().MatchString(strings.Join(lenient, "/")) {
			return failure.New(failure.InvalidArguments, "these values make the path of another operation, %s %s", other.Method, other.Path)
		}
	}
	return nil
}

// lenientSegments splits a path as the most lenient servers do. Many decode it before they route it, some twice, and
// some ignore letter case and empty segments.
func lenientSegments(path string) []string {
	return strings.FieldsFunc(strings.ToLower(unescape(unescape(path))), func(r rune) bool { return r == '/' || r == '\\' })
}

func hasDotSegment(text string) bool {
	segments := lenientSegments(text)
	return len(segments) == 0 || slices.ContainsFunc(segments, func(segment string) bool {
		segment, _, _ = strings.Cut(segment, ";")
		return segment == "." || segment == ".."
	})
}

// A route is the path template of an operation, as a lenient server reads it.
type route struct {
	*spec.Operation
	segments func() []string
	pattern  func() *regexp.Regexp // matches the segments of a path, joined by slashes
}

func newRoute(operation *spec.Operation) *route {
	r := &route{Operation: operation, segments: sync.OnceValue(func() []string { return lenientSegments(operation.Path) })}
	r.pattern = sync.OnceValue(func() *regexp.Regexp {
		template := strings.Join(r.segments(), "/")
		literals := spec.Variable.Split(template, -1)
		pattern := "(?s)^" + regexp.QuoteMeta(literals[0])
		for i, variable := range spec.Variable.FindAllString(template, -1) {
			if strings.HasPrefix(variable, "{+") {
				pattern += ".+" + regexp.QuoteMeta(literals[i+1])
			} else {
				pattern += "[^/]*" + regexp.QuoteMeta(literals[i+1])
			}
		}
		return regexp.MustCompile(pattern + "$")
	})
	return r
}

// An overlappingRoute is another operation that some path values of this one could reach. That matters because policy
// may treat the two differently.
type overlappingRoute struct {
	*route
	// preferred is set if a server chooses this route where both fit, as it chooses /things/all over /things/{id}.
	preferred bool
}

func (e *endpoint) overlappingRoutes() []overlappingRoute {
	e.overlapsOnce.Do(func() {
		ours := lenientSegments(e.Path)
		fixed := slices.IndexFunc(ours, isTemplate)
		if fixed < 0 {
			return
		}
		keepsSlashes := strings.Contains(e.Path, "{+")
		for _, other := range e.toolSet.routes {
			if other.Operation == e.Operation || other.Query != e.Query || other.Method != e.Method && (e.Method != http.MethodHead || other.Method != http.MethodGet) {
				continue
			}
			theirs := other.segments()
			if len(theirs) < len(ours) && !keepsSlashes || len(theirs) < fixed || !slices.EqualFunc(ours[:fixed], theirs[:fixed], uritemplate.Fits) {
				continue
			}
			var preferred bool
			if keepsSlashes { // Then the segments do not line up. Routers choose the longer fixed start, or more fixed text in all.
				preferred = len(theirs) > fixed && !isTemplate(theirs[fixed]) || fixedLength(other.Path) > fixedLength(e.Path)
			} else {
				preferred = slices.CompareFunc(ours, theirs[:len(ours)], byStrictness) < 0
			}
			e.overlaps = append(e.overlaps, overlappingRoute{other, preferred})
		}
	})
	return e.overlaps
}

// fixedLength returns the length of a template without its variables.
func fixedLength(template string) int { return len(spec.Variable.ReplaceAllString(template, "")) }

func isTemplate(segment string) bool { return strings.Contains(segment, "{") }

// byStrictness orders segments from the one that matches most to the one that matches least: {id}, then {id}:cancel,
// then a segment without variables.
func byStrictness(a, b string) int {
	strictness := func(segment string) int {
		if !isTemplate(segment) {
			return math.MaxInt
		}
		return fixedLength(segment)
	}
	return cmp.Compare(strictness(a), strictness(b))
}
