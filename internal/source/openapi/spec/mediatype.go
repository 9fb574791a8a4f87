package spec

import (
	"mime"
	"slices"
	"strings"
)

const (
	formType      = "application/x-www-form-urlencoded"
	jsonPatchType = "application/json-patch+json"
	multipartType = "multipart/form-data"
)

// IsJSON reports whether a media type is one of JSON's.
func IsJSON(mediaType string) bool {
	kind, _, _ := mime.ParseMediaType(mediaType)
	return strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
}

// IsText reports whether a media type is known to be text.
func IsText(mediaType string) bool {
	kind, parameters, _ := mime.ParseMediaType(mediaType)
	return strings.HasPrefix(kind, "text/") || parameters["charset"] != "" || slices.ContainsFunc(
		[]string{"json", "jsonl", "xml", "yaml", "toml", "javascript", "graphql", "sql", "urlencoded"},
		func(ending string) bool { return strings.HasSuffix(kind, ending) })
}

func formatOf(mediaType string) Format {
	switch kind, _, _ := mime.ParseMediaType(mediaType); {
	case IsJSON(kind):
		return JSON
	case kind == formType:
		return Form
	case kind == multipartType:
		return Multipart
	}
	return Raw
}

// isMediaType reports whether text is one media type, rather than a range of them.
func isMediaType(text string) bool {
	kind, _, err := mime.ParseMediaType(text)
	return err == nil && strings.Contains(kind, "/") && !strings.Contains(kind, "*") && !strings.ContainsAny(text, "\r\n")
}

// preferred returns the media type that suits arguments and answers best.
func preferred(offered []string) string {
	switch {
	case len(offered) == 0:
		return ""
	case slices.Contains(offered, "application/json"):
		return "application/json"
	}
	rank := func(mediaType string) int {
		if IsJSONPatch(mediaType) { // which Kubernetes lists first, with the schema of its other patches
			return 1
		}
		return 2 * slices.Index([]Format{JSON, Multipart, Form, Raw}, formatOf(mediaType))
	}
	return strings.TrimSpace(slices.MinFunc(offered, func(a, b string) int { return rank(a) - rank(b) }))
}

// IsJSONPatch reports whether a media type is that of a list of JSON Patch steps.
func IsJSONPatch(mediaType string) bool { return strings.HasPrefix(mediaType, jsonPatchType) }
