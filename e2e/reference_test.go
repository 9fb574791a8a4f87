package e2e

import (
	"encoding"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const regenerate = "go test ./e2e -run TestReference -update-reference"

var updateReference = flag.Bool("update-reference", false, "write docs/reference anew")

func TestReferenceMatchesTheProgram(t *testing.T) {
	t.Setenv(config.PortVariable, "")
	for name, page := range map[string]string{
		"commands.md": commandReference(testkit.NewProduct(t)),
		"tools.md":    toolReference(testkit.NewProduct(t)),
		"config.md":   configReference(),
	} {
		path := filepath.Join(testkit.Root(), "docs", "reference", name)
		page = fmt.Sprintf("<!-- Generated from the program by `%s`. -->\n\n%s", regenerate, page)
		if *updateReference {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(page), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		if written, _ := os.ReadFile(path); string(written) != page {
			t.Errorf("%s is out of date; run `%s`\n%.3000s", name, regenerate, udiff.Unified("written", "generated", string(written), page))
		}
	}
}

func commandReference(p *testkit.Product) string {
	page := "# Commands\n"
	var add func(words []string)
	add = func(words []string) {
		help := p.Run(append(slices.Clone(words), "--help")...)
		page += fmt.Sprintf("\n## %s\n\n```text\n%s```\n", strings.Join(append([]string{"vantage-mcp"}, words...), " "), help)
		_, listed, _ := strings.Cut(help, "[command]\n")
		for _, match := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(listed, -1) {
			if match[1] != "help" && match[1] != "completion" {
				add(append(slices.Clone(words), match[1]))
			}
		}
	}
	add(nil)
	return page
}

func cell(text string) string { return strings.NewReplacer("|", `\|`, "\n", " ").Replace(text) }

func toolReference(p *testkit.Product) string {
	page, seen := "# Tools\n\nThe built-in tools, as agents get them. [Tools](../tools.md) explains surfaces, names and failures.\n", map[string]bool{}
	for _, part := range []struct {
		title, settings string
		flags           []string
	}{
		{"The meta surface", "", []string{"--surface", "meta"}},
		{"Memory, and the direct surface", "", []string{"--surface", "direct", "--only", "memory"}},
		{"The code surface", "", []string{"--surface", "code", "--only", "memory"}},
		{"Scene, with Blender", "", []string{"--surface", "direct", "--only", "scene"}},
		{"Scene, where Chaos Vantage differs", "[scene]\nhost = 'chaos'", []string{"--surface", "direct", "--only", "scene"}},
	} {
		p.Configure("%s", part.settings)
		c := p.Connect(part.flags...)
		page += "\n## " + part.title + "\n"
		for _, tool := range c.Request("tools/list", nil).Get("result.tools").Array() {
			name, schema := tool.Get("name").Str, tool.Get("inputSchema")
			if seen[tool.Raw] {
				continue
			}
			seen[tool.Raw] = true
			page += fmt.Sprintf("\n### %s\n\n%s\n", name, strings.ReplaceAll(tool.Get("description").Str, "\n", "\n\n"))
			if category := c.Call("describe_tools", map[string]any{"names": []string{name}}).Get("tools.0.category").Str; category != "" {
				page += "\nCategory: `" + category + "`.\n"
			}
			page += argumentTable(schema)
		}
	}
	return page
}

func argumentTable(schema gjson.Result) (table string) {
	for name, property := range schema.Get("properties").ForEach {
		kind := property.Get("type").String()
		if items := property.Get("items.type"); items.Exists() {
			kind = "list of " + items.String()
		}
		if values := property.Get("enum"); values.Exists() {
			kind = strings.ReplaceAll(strings.Trim(values.Raw, "[]"), ",", ", ")
		}
		if strings.Contains(schema.Get("required").Raw, name.Raw) {
			kind += ", required"
		}
		table += fmt.Sprintf("| `%s` | %s | %s |\n", name.Str, cell(kind), cell(property.Get("description").Str))
	}
	if table == "" {
		return ""
	}
	return "\n| Argument | Type | Meaning |\n|---|---|---|\n" + table
}

// configKeys maps each table, by its header, to the rows of its keys.
func configKeys(table string, value reflect.Value, tables map[string][][3]string) map[string][][3]string {
	for field, member := range value.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		path := strings.TrimPrefix(table+"."+key, ".")
		switch kind := field.Type; {
		case field.Anonymous:
			configKeys(table, member, tables)
		case key == "" || key == "-":
		case kind.Kind() == reflect.Struct && kind != reflect.TypeFor[config.Duration]():
			configKeys(path, member, tables)
		case kind.Kind() == reflect.Pointer && kind.Elem().Kind() == reflect.Struct:
			configKeys(path, reflect.New(kind.Elem()).Elem(), tables)
		case kind.Kind() == reflect.Slice && kind.Elem().Kind() == reflect.Struct:
			configKeys("["+path+"]", reflect.New(kind.Elem()).Elem(), tables)
		case kind.Kind() == reflect.Map && kind.Elem().Kind() == reflect.Struct:
			configKeys(path+".NAME", reflect.New(kind.Elem()).Elem(), tables)
		default:
			preset := ""
			if !member.IsZero() || kind.Kind() == reflect.Bool {
				encoded, _ := json.Marshal(member.Interface())
				preset = "`" + string(encoded) + "`"
			}
			tables[table] = append(tables[table], [3]string{key, typeName(kind), preset})
		}
	}
	return tables
}

func typeName(kind reflect.Type) string {
	if kind == reflect.TypeFor[config.Duration]() {
		return "length of time"
	}
	if word, ok := reflect.New(kind).Interface().(encoding.TextUnmarshaler); ok { // its refusal lists the words
		_, words, _ := strings.Cut(fmt.Sprint(word.UnmarshalText(nil)), "[")
		return strings.ReplaceAll(strings.TrimSuffix(words, "]"), `" "`, `", "`)
	}
	switch kind.Kind() {
	case reflect.Pointer:
		return typeName(kind.Elem())
	case reflect.Slice:
		return "list of " + typeName(kind.Elem())
	case reflect.Map:
		return "table of " + typeName(kind.Elem())
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	}
	return "integer"
}

func allConfigKeys() map[string][][3]string {
	return configKeys("", reflect.ValueOf(config.Default()).Elem(), map[string][][3]string{})
}

func configReference() string {
	page := "# Config keys\n\nEvery key that `config.toml` accepts. [Config](../config.md) says what each means, and what holds where no default is shown.\n"
	tables := allConfigKeys()
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		title := "[" + table + "]"
		if table == "" {
			title = "Top level"
		}
		page += "\n## " + title + "\n\n| Key | Type | Default |\n|---|---|---|\n"
		for _, row := range tables[table] {
			page += fmt.Sprintf("| `%s` | %s | %s |\n", row[0], row[1], row[2])
		}
	}
	return page
}
