package tomledit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

func TestSetAndRemove(t *testing.T) {
	for _, c := range []struct {
		before, path string
		value        any // nil to remove
		after        string
	}{
		{"", "a.b", 1, "[a]\nb = 1\n"},
		{"# top\n[t]\nx = 1", "k", true, "k = true\n# top\n[t]\nx = 1"},
		{"[a]\r\nb  =  [ # why\r\n 1 ] # kept\r\n", "a.b", "x", "[a]\r\n# why\r\nb  =  'x' # kept\r\n"},
		{"[a]\nb = '#' # why\nc = 1\n", "a.b", nil, "[a]\n# why\nc = 1\n"},
		{"x = 1\n\n[a] # one\nb = [ # two\n# three\n{c = 1}, # four\n] # five", "a", nil, "x = 1\n\n# one\n# two\n# three\n# four\n# five\n"},
		{"k = [\n  \"a\", # of a\n  \"b\", # of b\n  \"c\",\n]\n", "k", []string{"b"}, "k = [\n  # of a\n  \"b\", # of b\n]\n"},
		{"k = [\n\t\"a\" # of a\n] # end\n", "k", []any{"a", "b"}, "k = [\n\t\"a\", # of a\n\t'b',\n] # end\n"},
		{"k = [\"a\", # of a\n     \"b\"]\n", "k", []any{"a", "b", "c"}, "k = [\"a\", # of a\n     \"b\",\n     'c',\n]\n"},
		{"k = ['a', 'b'] # why\n", "k", []string{"b"}, "k = ['b'] # why\n"},
		{"\uFEFF[a] # note\r\n\r\n[z]\r\n", "a.b", 1, "\uFEFF[a] # note\r\nb = 1\r\n\r\n[z]\r\n"},
		{"a.x = 1\n[z]\n", "a.b", 2, "a.x = 1\na.b = 2\n[z]\n"},
		{"[a.sub]\nx = 1\n", "a.b", 2, "[a.sub]\nx = 1\n\n[a]\nb = 2\n"},
		{"[s.a]\nx = '''\n[s.b]\n'''\n# of b\n[s.b]\ny = 1\n[s.a.env]\nz = 1\n", "s.a", nil, "# of b\n[s.b]\ny = 1\n"},
		{"[s]\na = { x = 1 }\nb.x = 2\n", "s.a", nil, "[s]\nb.x = 2\n"},
	} {
		got, err := Remove([]byte(c.before), strings.Split(c.path, "."))
		if c.value != nil {
			got, err = Set([]byte(c.before), strings.Split(c.path, "."), c.value)
		}
		if err != nil || string(got) != c.after {
			t.Errorf("%q at %s: got %q, %v; want %q", c.before, c.path, got, err, c.after)
		}
	}
}

func FuzzAnEditChangesNothingElse(f *testing.F) {
	f.Add([]byte("# c\nk = 1\n[t.u] # d\nv = \"\"\"\n[x]\n\"\"\"\n[[list]]\nw = [1,\n2]\n"), "name", "a \"value\"\n[evil]\nx = 1")
	f.Add([]byte("added.x = 1\r\n"), "odd.name ", `C:\path's`)
	f.Fuzz(func(t *testing.T, text []byte, name, value string) {
		decode := func(text []byte) (document map[string]any, err error) {
			document = map[string]any{}
			return document, toml.Unmarshal(text, &document)
		}
		before, err := decode(text)
		if err != nil || before["fresh"] != nil || !utf8.ValidString(name+" "+value) {
			Set(text, []string{"fresh", name}, value) //nolint:errcheck // it must only not panic
			return
		}
		edited, err := Set(text, []string{"fresh", name, "key"}, value)
		if err != nil {
			t.Fatal(err)
		}
		after, _ := decode(edited)
		before["fresh"] = map[string]any{name: map[string]any{"key": value}}
		if fmt.Sprint(before) != fmt.Sprint(after) {
			t.Fatalf("%q became %q", text, edited)
		}
		restored, err := Remove(edited, []string{"fresh", name})
		if err != nil || !bytes.Equal(bytes.TrimRight(restored, "\r\n"), bytes.TrimRight(text, "\r\n")) {
			t.Fatalf("%q came back as %q: %v", text, restored, err)
		}
	})
}

func FuzzAListKeepsItsComments(f *testing.F) {
	f.Add("[\n 'a', # x\n # y ]\n \"b\" # z,\n , '#c']", "b d")
	f.Add("[ # x\r\n'a','b',\r\n]", "")
	f.Add("{ a = [1, # x\n2] }", "a")
	f.Fuzz(func(t *testing.T, value, words string) {
		text, wanted := []byte("k = "+value+" # end\nlast = 1\n"), strings.Fields(words)
		before, err := Statements(text)
		if _, invalid := validated(text, nil); invalid != nil || err != nil || len(before) != 2 || !utf8.ValidString(words) {
			return
		}
		edited, err := Set(text, []string{"k"}, wanted)
		var after struct{ K []string }
		if err != nil || toml.Unmarshal(edited, &after) != nil || !slices.Equal(after.K, wanted) {
			t.Fatalf("%q with %q became %q: %v", text, wanted, edited, err)
		}
		// Without the key, only the comments and the last line are left.
		was, _ := Remove(text, []string{"k"})
		now, _ := Remove(edited, []string{"k"})
		if !bytes.Contains(was, []byte("# end")) || !slices.Equal(strings.Fields(string(was)), strings.Fields(string(now))) {
			t.Fatalf("%q became %q, whose comments are %q and not %q", text, edited, now, was)
		}
	})
}
