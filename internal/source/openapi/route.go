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

// path fills in the template, and returns it escaped.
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
		if segments[i] = segment; argument != "" && climbs(segment) {
			return "", invalid(argument, "must not be or hold . or .. as a step, which would lead to another route")
		}
	}
	path := strings.Join(segments, "/")
	steps, own := stepsOf(path), len(stepsOf(e.Path))
	for _, other := range e.findRivals() {
		// With a slash in a value there are more steps than our own, and then any route that fits takes the call.
		if (other.preferred || len(steps) != own) && slices.EqualFunc(steps, other.steps, uritemplate.Fits) {
			return "", failure.New(failure.InvalidArguments, "these values make the path of another operation, %s %s", other.Method, other.Path)
		}
	}
	return path, nil
}

// stepsOf reads a path as the most lenient servers do. Many decode it before they route, some twice,
// and some ignore letter case and empty steps.
func stepsOf(path string) []string {
	return strings.FieldsFunc(strings.ToLower(unescape(unescape(path))), func(r rune) bool { return r == '/' || r == '\\' })
}

func climbs(segment string) bool {
	steps := stepsOf(segment)
	return len(steps) == 0 || slices.ContainsFunc(steps, func(step string) bool {
		step, _, _ = strings.Cut(step, ";")
		return step == "." || step == ".."
	})
}

// A rival is another operation that some values of this one could reach. Policy may treat the two differently.
type rival struct {
	*spec.Operation
	steps []string
	// preferred is set if a server takes it where both fit, as it does /things/all before /things/{id}.
	preferred bool
}

func (e *endpoint) findRivals() []rival {
	e.rivalsOnce.Do(func() {
		ours := stepsOf(e.Path)
		fixed := slices.IndexFunc(ours, isTemplate)
		if fixed < 0 {
			return
		}
		for i := range e.offer.operations {
			other := &e.offer.operations[i]
			if other.Query != e.Query || other.Method != e.Method && (e.Method != http.MethodHead || other.Method != http.MethodGet) {
				continue
			}
			if theirs := stepsOf(other.Path); len(theirs) >= len(ours) && slices.EqualFunc(ours[:fixed], theirs[:fixed], uritemplate.Fits) {
				e.rivals = append(e.rivals, rival{other, theirs, slices.CompareFunc(ours, theirs[:len(ours)], byStrictness) < 0})
			}
		}
	})
	return e.rivals
}

func isTemplate(step string) bool { return strings.Contains(step, "{") }

// literals returns the texts around the variables of a step.
func literals(step string) []string {
	parts := strings.Split(step, "{")
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], "}")
	}
	return parts
}

// byStrictness puts {id} before {id}:cancel, and that before a step without variables.
func byStrictness(a, b string) int {
	strictness := func(step string) int {
		if !isTemplate(step) {
			return math.MaxInt
		}
		return len(strings.Join(literals(step), ""))
	}
	return cmp.Compare(strictness(a), strictness(b))
}
