package spec

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// A repair is one way in which real descriptions differ from what their apps take. Its text says what the hub does about it.
//
// All repairs are in this file. Each part of a description passes through its repair function as it is read,
// so the rest of the package can take the description at its word.
type repair string

const (
	repairCharacters    repair = "characters that YAML forbids are left out"
	repairMethodCase    repair = "a method in capitals is read as an operation"
	repairNameless      repair = "an optional parameter without a name is ignored"
	repairPathVariable  repair = "a path variable that is not declared is an argument"
	repairResourceName  repair = "a resource name in the path keeps its slashes"
	repairCredential    repair = "a required credential parameter is optional, since the hub sends the credentials"
	repairAccept        repair = "the default of an Accept parameter is sent as that header"
	repairPatch         repair = "a PATCH body may hold any subset of its members"
	repairBareFile      repair = "a multipart body with no named parts is sent as the part \"file\""
	repairJSONPatch     repair = "a JSON Patch is a list of steps"
	repairDanglingRef   repair = "a schema whose $ref cannot be followed takes any value"
	repairUnknownType   repair = "a schema with an unknown type takes any value"
	repairIntOrString   repair = "int-or-string takes integers"
	repairRequiredFlag  repair = "\"required\": true on a property makes it required"
	repairUndefinedName repair = "a required name that is not among the properties is optional"
	repairEnum          repair = "an enum that contradicts its type is adjusted"
)

// A repairLog holds the names of the operations, or files, that needed each repair.
type repairLog map[repair][]string

// lines returns one sentence for each repair, with its first operations.
func (l repairLog) lines() (lines []string) {
	const named = 3
	for _, kind := range slices.Sorted(maps.Keys(l)) {
		where := strings.Join(l[kind][:min(named, len(l[kind]))], ", ")
		if more := len(l[kind]) - named; more > 0 {
			where += fmt.Sprintf(" and %d more", more)
		}
		lines = append(lines, fmt.Sprintf("%s (%s)", kind, where))
	}
	return lines
}

// strayTabs matches tabs at the end of a line, and before a comment that has a line to itself.
var strayTabs = regexp.MustCompile(`(?m)[ \t]*\t[ \t]*\r?$|^[ \t]*\t[ \t]*(#)`)

// repairYAML removes what editors leave in a file and YAML forbids: stray tabs, control characters, and bytes that
// are not UTF-8. It is only for a file that cannot be read as it is.
func repairYAML(text []byte) []byte {
	return bytes.Map(func(r rune) rune {
		if unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) {
			return -1
		}
		return r // for a byte that is not UTF-8, the replacement character
	}, strayTabs.ReplaceAll(text, []byte("$1")))
}

// repairMethod accepts "GET" where a path item should have "get".
func (b *operationBuilder) repairMethod(key string) {
	if key != strings.ToLower(key) {
		b.repairs[repairMethodCase] = true
	}
}

var (
	// A pattern or a sentence of this kind shows a value with slashes: "shelves/[^/]+", `projects/*`, "projects/{id}/topics".
	resourceName = regexp.MustCompile("(^|[\\s`\"])[a-z][a-zA-Z]*/(\\*|\\{\\w+\\}|\\[\\^/\\])")
	// Google's converted descriptions have lost the + of /v1/{+name}.
	afterVersion    = regexp.MustCompile(`^/v\d\w*/\{(\w+)\}`)
	credentialNames = []string{"token", "accesstoken", "authtoken", "oauthtoken", "privatetoken", "apitoken", "apikey", "xapikey", "xauthtoken"}
)

// repairParameters returns the operation's parameters as its app takes them.
func (b *operationBuilder) repairParameters(parameters []jsonObject, variables []string) []jsonObject {
	parameters = slices.DeleteFunc(parameters, func(parameter jsonObject) bool {
		isNameless := parameter["name"].String() == "" && parameter["in"].Str != "body" && !parameter["required"].Bool()
		if isNameless {
			b.repairs[repairNameless] = true
		}
		return isNameless
	})
	undeclared := slices.Clone(variables)
	for i, parameter := range parameters {
		in, name := Place(parameter["in"].Str), parameter["name"].String()
		switch {
		case in == InPath:
			undeclared = slices.DeleteFunc(undeclared, func(variable string) bool { return variable == name })
			if b.isResourceName(name, parameter) {
				parameters[i], b.repairs[repairResourceName] = parameter.with("allowReserved", "true"), true
			}
		case in == InHeader && strings.EqualFold(name, "accept"):
			// The standard says to ignore it, but some apps choose their version by it.
			value := parameter["schema"].Get("default").Str + parameter["default"].Str
			if parameter["required"].Bool() && value != "application/json" && isMediaType(value) {
				b.Accept, b.repairs[repairAccept] = value, true
			}
		case in != "body" && in != "formData" && parameter["required"].Bool() && b.isSuppliedCredential(name) && !b.isWithheld(in, name):
			parameters[i], b.repairs[repairCredential] = parameter.with("required", "false"), true
		}
	}
	for _, name := range distinct(undeclared) {
		parameters = append(parameters, jsonObject{"in": gjson.Parse(`"path"`), "name": {Type: gjson.String, Str: name}})
		b.repairs[repairPathVariable] = true
	}
	return parameters
}

// isResourceName reports whether a path variable holds several segments although it is not marked so.
func (b *operationBuilder) isResourceName(name string, parameter jsonObject) bool {
	if resourceName.MatchString(strings.TrimPrefix(parameter["pattern"].Str+parameter["schema"].Get("pattern").Str, "^")) {
		return true
	}
	first := afterVersion.FindStringSubmatch(b.Path)
	if first == nil || first[1] != name {
		return false
	}
	server, err := url.Parse(b.commonServer)
	return err == nil && strings.HasSuffix(server.Hostname(), ".googleapis.com") || resourceName.MatchString(parameter["description"].Str)
}

// isSuppliedCredential reports whether a parameter asks for what the hub already sends in another way. It becomes
// optional and is not hidden, since a "token" may also be data, such as one that is to be revoked.
func (b *operationBuilder) isSuppliedCredential(name string) bool {
	return b.HasCredentials && slices.Contains(credentialNames, strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name)))
}

// repairBody returns a request body as its app takes it.
func (b *operationBuilder) repairBody(body bodyContent) bodyContent {
	// Any error shows again when the schema is converted.
	schema, err := b.resolver.mergeAll(body.schema)
	if err != nil {
		return body
	}
	switch format := formatOf(body.mediaType); {
	case IsJSONPatch(body.mediaType) && b.Method == http.MethodPatch && !slices.Contains(schema.types(), "array"):
		body.schema, b.repairs[repairJSONPatch] = gjson.Parse(`{"type":"array","items":{"type":"object"}}`), true
	case format == Multipart && slices.Contains(schema.types(), "array"):
		body.schema, b.repairs[repairBareFile] = gjson.Parse(`{"type":"array","items":{"type":"file"}}`), true
	case format == Multipart && schema.isFile():
		b.repairs[repairBareFile] = true
	}
	return body
}

// isPartial reports whether the operation's body changes only the members that it holds. Descriptions often give
// such a body the schema of the whole resource.
func (b *operationBuilder) isPartial(body bodyContent) bool {
	schema, _ := b.follow(body.schema)
	return (b.Method == http.MethodPatch || strings.Contains(body.mediaType, "merge-patch")) && schema["type"].Str != "array"
}

// repairFormMember makes a member of a form optional if the app does not need it.
func (b *operationBuilder) repairFormMember(member *argument) {
	switch {
	case !member.required && !member.requiredWithBody:
		return
	case b.isSuppliedCredential(member.Name):
		b.repairs[repairCredential] = true
	case b.Method == http.MethodPatch:
		b.repairs[repairPatch] = true
	default:
		return
	}
	member.required, member.requiredWithBody, member.Default = false, false, nil
}

// repairSchema mends one merged schema, but not those inside it.
func (r *resolver) repairSchema(s *mergedSchema) {
	if s.unresolved {
		r.repairs[repairDanglingRef] = true
	}
	types := rawjson.StringsOf(s.keywords["type"])
	if slices.ContainsFunc(types, schema.IsUnknownType) && !s.isFile() {
		r.repairs[repairUnknownType] = true
	}
	if slices.Equal(types, []string{"string"}) && schema.IsIntOrString(s.keywords) {
		s.keywords["type"], r.repairs[repairIntOrString] = gjson.Parse(`["string","integer"]`), true
	}
	r.repairRequired(s)
	r.repairEnum(s)
}

func (r *resolver) repairRequired(s *mergedSchema) {
	defined := map[string]bool{}
	for _, p := range s.properties {
		defined[p.name] = true
		if slices.ContainsFunc(p.schemas, func(schema gjson.Result) bool { return schema.Get("required").Type == gjson.True }) {
			s.required, r.repairs[repairRequiredFlag] = append(s.required, p.name), true
		}
	}
	// Such a name is either a slip in "required" or missing from "properties". An optional property serves both.
	if s.isClosedObject() {
		for _, name := range distinct(slices.Clone(s.required)) {
			if !defined[name] {
				s.properties, r.repairs[repairUndefinedName] = append(s.properties, property{name: name}), true
			}
		}
		s.required = slices.DeleteFunc(s.required, func(name string) bool { return !defined[name] })
	}
	if r.partial && len(s.required) > 0 {
		s.required, r.repairs[repairPatch] = nil, true
	}
}

// repairEnum quotes a 1 or true among strings, which YAML has read as a number or a boolean.
// It drops the enum if some other value contradicts the type.
func (r *resolver) repairEnum(s *mergedSchema) {
	enum := s.keywords["enum"]
	if !enum.IsArray() || len(enum.Raw) > maxEnumBytes {
		return
	}
	types := s.types()
	var values []string
	for _, value := range enum.Array() {
		switch {
		case value.Type == gjson.Null || len(types) == 0 || IsOfType(value, types):
			values = append(values, value.Raw)
		case value.Type != gjson.JSON && slices.Contains(types, "string"):
			values, r.repairs[repairEnum] = append(values, `"`+value.Raw+`"`), true
		default:
			delete(s.keywords, "enum")
			r.repairs[repairEnum] = true
			return
		}
	}
	s.keywords["enum"] = gjson.Parse("[" + strings.Join(values, ",") + "]")
}

// IsOfType reports whether a value has one of some JSON Schema types.
func IsOfType(value gjson.Result, types []string) bool {
	kind := "object"
	switch {
	case value.Type == gjson.Number:
		return slices.Contains(types, "number") || slices.Contains(types, "integer")
	case value.Type == gjson.String:
		kind = "string"
	case value.IsBool():
		kind = "boolean"
	case value.IsArray():
		kind = "array"
	}
	return slices.Contains(types, kind)
}
