package openapi

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/uritemplate"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// path fills in the operation's path template and returns it escaped. It refuses values that would lead to another
// route.
func (e *endpoint) path(given arguments) (string, error) {
	segments := strings.Split(e.Path, "/")
	for i, template := range segments {
		var segment, argument string
		for rest := template; rest != ""; {
			literal, after, _ := strings.Cut(rest, "{")
			var name string
			name, rest, _ = strings.Cut(after, "}")
			if segment += (&url.URL{Path: "/" + unescape(literal)}).EscapedPath()[1:]; name == "" {
				continue
			}
			field := e.Fields[slices.IndexFunc(e.Fields, func(f spec.Field) bool { return f.In == spec.InPath && f.Name == name })]
			text := joined(name, given[field.Argument], field.Encoding, escape)
			if argument = field.Argument; text == "" {
				return "", invalid(argument, "must not be empty, as it is a part of the path")
			}
			segment += text
		}
		if segments[i] = segment; argument != "" && hasDotSegment(segment) {
			return "", invalid(argument, "must not be or hold . or .. as a step, which would lead to another route")
		}
	}
	path := strings.Join(segments, "/")
	actual, own := lenientSegments(path), len(lenientSegments(e.Path))
	for _, other := range e.overlappingRoutes() {
		// With a slash in a value there are more segments than the template has, and then any route that fits may take the call.
		if (other.preferred || len(actual) != own) && slices.EqualFunc(actual, other.segments, uritemplate.Fits) {
			return "", failure.New(failure.InvalidArguments, "these values make the path of another operation, %s %s", other.Method, other.Path)
		}
	}
	return path, nil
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

// An overlappingRoute is another operation that some path values of this one could reach. That matters because policy
// may treat the two differently.
type overlappingRoute struct {
	*spec.Operation
	segments []string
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
		for i := range e.toolSet.operations {
			other := &e.toolSet.operations[i]
			if other.Query != e.Query || other.Method != e.Method && (e.Method != http.MethodHead || other.Method != http.MethodGet) {
				continue
			}
			if theirs := lenientSegments(other.Path); len(theirs) >= len(ours) && slices.EqualFunc(ours[:fixed], theirs[:fixed], uritemplate.Fits) {
				e.overlaps = append(e.overlaps, overlappingRoute{other, theirs, slices.CompareFunc(ours, theirs[:len(ours)], byStrictness) < 0})
			}
		}
	})
	return e.overlaps
}

func isTemplate(segment string) bool { return strings.Contains(segment, "{") }

// literals returns the texts around the variables of a segment.
func literals(segment string) []string {
	parts := strings.Split(segment, "{")
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], "}")
	}
	return parts
}

// byStrictness orders segments from the one that matches most to the one that matches least: {id}, then {id}:cancel,
// then a segment without variables.
func byStrictness(a, b string) int {
	strictness := func(segment string) int {
		if !isTemplate(segment) {
			return math.MaxInt
		}
		return len(strings.Join(literals(segment), ""))
	}
	return cmp.Compare(strictness(a), strictness(b))
}
