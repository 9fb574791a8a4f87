package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

// An argument is one property of a tool's input schema, while that is being built.
type argument struct {
	Field
	schema           *mergedSchema
	ancestors        []string // the references that enclose the schema
	description      string
	required         bool
	requiredWithBody bool // the body is optional, but a body that is sent must have this
}

var (
	// comparisons spells out the operators that APIs put at the end of a filter's name, such as DateSent<.
	comparisons = map[string]string{"<": "_lt", "<=": "_lte", ">": "_gt", ">=": "_gte", "!": "_not", "!=": "_not", "~": "_like"}
	// plainName matches the names that keep their meaning in an alias, such as $top, accounts[] and filter[name].
	plainName = regexp.MustCompile(`^[\w.$\[\] -]{1,56}$`)
)

// aliasOf returns the name that clients accept for a parameter, or "" if nothing of its own name would be left.
func aliasOf(name string) string {
	stem := strings.TrimRight(name, "<>=!~")
	alias := identifier(stem+comparisons[name[len(stem):]], ".-", maxArgument)
	if alias != name && strings.Trim(alias, "_.-") == "" {
		return ""
	}
	return alias
}

// nameArguments gives each argument a unique name that every client accepts.
func (b *operationBuilder) nameArguments() {
	taken := map[string]bool{}
	// Names that need no change go first, so that an alias never displaces one.
	for _, exact := range []bool{true, false} {
		for i := range b.arguments {
			in := &b.arguments[i]
			alias := cmp.Or(aliasOf(in.Name), "field_"+strconv.Itoa(i+1))
			switch {
			case in.Argument != "":
				continue
			case b.ConsentFlag != "" && (strings.EqualFold(in.Name, b.ConsentFlag) || strings.EqualFold(alias, aliasOf(b.ConsentFlag))):
				in.Argument, in.Default, taken[b.ConsentFlag] = b.ConsentFlag, nil, true
				continue
			case exact && (alias != in.Name || taken[alias]):
				continue
			}
			in.Argument = alias
			place := strings.Replace(string(in.In), string(InBody), "body", 1)
			for n := 1; taken[in.Argument]; n++ {
				if in.Argument = identifier(place+"_"+alias, ".-", maxArgument-8); n > 1 {
					in.Argument += "_" + strconv.Itoa(i+n)
				}
			}
			taken[in.Argument] = true
		}
	}
	for _, in := range b.arguments {
		b.Fields = append(b.Fields, in.Field)
		if in.requiredWithBody && in.Argument != b.ConsentFlag && !in.schema.keywords["default"].Exists() {
			b.Body.RequiredArguments = append(b.Body.RequiredArguments, in.Argument)
		}
	}
	for _, name := range b.unlisted {
		alias := name
		if taken[name] {
			alias = "body_" + name
		}
		if !taken[alias] && !strings.EqualFold(name, b.ConsentFlag) {
			taken[alias] = true
			b.Fields = append(b.Fields, Field{Argument: alias, In: InBody, Name: name, Unlisted: true, Encoding: b.Body.Members[name]})
		}
	}
}

// hidesItsName reports whether a reader could not tell from the argument's name which parameter it stands for.
func (a *argument) hidesItsName() bool {
	isEvident := strings.HasSuffix(a.Argument, "_"+a.Name) || plainName.MatchString(a.Name) && a.Argument == aliasOf(a.Name)
	return !strings.EqualFold(a.Argument, a.Name) && !isEvident
}

// writeSchema writes the tool's input schema, with the schemas of the arguments down to depth levels.
func (b *operationBuilder) writeSchema(depth int) error {
	w := schemaWriter{resolver: b.newResolver(), out: []byte(`{"type":"object","properties":{`)}
	var required []string
	written := map[string]bool{}
	for _, in := range b.arguments {
		if written[in.Argument] { // the consent flag, in a second place
			continue
		}
		// Only an approval sets the consent flag, so a call that policy allows comes without it.
		if written[in.Argument] = true; in.required && in.Argument != b.ConsentFlag {
			required = append(required, in.Argument)
		}
		description := cmp.Or(in.description, in.schema.keywords["description"].Str)
		if in.requiredWithBody && len(b.OtherBodies) > 0 {
			description += " (needed for " + b.Body.MediaType + ")"
		} else if in.requiredWithBody {
			description += " (needed if the request has a body)"
		}
		w.raw(in.Argument, "")
		w.ancestors, w.partial = slices.Clip(in.ancestors), b.partial && (in.In == InBody || in.In == WholeBody)
		if in.hidesItsName() {
			description = fmt.Sprintf("Sent as `%s`. %s", display.Shorten(in.Name, maxToolName), description)
		}
		if err := w.write(in.schema, description, depth, in.File); err != nil {
			return err
		}
		if in.hidesItsName() { // as a title too, which a signature can show
			w.out = w.out[:len(w.out)-1]
			w.text("title", display.Shorten(in.Name, maxToolName))
			w.out = append(w.out, '}')
		}
	}
	w.out = append(w.out, '}')
	w.list("required", required)
	w.raw("additionalProperties", "false}")
	b.Schema = w.out
	return b.Schema.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
