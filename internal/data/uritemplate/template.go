// Package uritemplate matches the URI of a resource against a template that a server lists.
package uritemplate

import "strings"

// Fits reports whether a URI, or a part of one, has the fixed parts of a template, in order.
// Servers differ in what they let a variable hold, so here it may hold anything.
func Fits(uri, template string) bool {
	for first := true; ; first = false {
		fixed, variable, more := strings.Cut(template, "{")
		switch at := strings.Index(uri, fixed); {
		case !more && first:
			return uri == fixed
		case !more:
			return strings.HasSuffix(uri, fixed)
		case at < 0, first && at > 0:
			return false
		default:
			uri = uri[at+len(fixed):]
			_, template, _ = strings.Cut(variable, "}")
		}
	}
}
