package clientfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

var entry = []string{"servers", "ours"}

func holding(t testing.TB, syntax Syntax, text string) *File {
	t.Helper()
	f := New(syntax)
	if f.Replace([]byte(text)); f.Err() != nil {
		t.Fatalf("%q: %v", text, f.Err())
	}
	return f
}

func addEntry(f *File) {
	f.Set(append(entry, "command"), `C:\a "b"`)
	f.Set(append(entry, "args"), []string{"--stdio"})
}

func removeEntry(f *File) {
	f.Remove(entry)
	for i := len(f.Created) - 1; i >= 0; i-- {
		f.RemoveIfEmpty(f.Created[i])
	}
}

func TestAnEntryIsLaidOutLikeItsNeighbours(t *testing.T) {
	for before, want := range map[string]string{
		"":                        "{\n  \"servers\": {\n    \"ours\": 1\n  }\n}\n",
		"// none yet":             "// none yet\n{\n  \"servers\": {\n    \"ours\": 1\n  }\n}\n",
		`{"servers":{"a":2}}`:     `{"servers":{"a":2, "ours": 1}}`,
		`{"servers":null}`:        `{"servers":{"ours": 1}}`,
		"{\r\n\t\"x\": 1\r\n}":    "{\r\n\t\"x\": 1,\r\n\t\"servers\": {\r\n\t\t\"ours\": 1\r\n\t}\r\n}",
		"\uFEFF{\"servers\": {}}": "\uFEFF{\"servers\": {\"ours\": 1}}",
		"{\"servers\": {\n  \"a\": 2 // of a\n}}":  "{\"servers\": {\n  \"a\": 2, // of a\n  \"ours\": 1\n}}",
		"{\"servers\": {\n  \"a\": 2, // of a\n}}": "{\"servers\": {\n  \"a\": 2, // of a\n  \"ours\": 1,\n}}",
	} {
		f := holding(t, JSONC, before)
		if f.Set(entry, 1); string(f.Text()) != want {
			t.Errorf("%q became\n%q, not\n%q (%v)", before, f.Text(), want, f.Err())
		}
	}
}

func TestWhatTheClientCannotReadIsRefused(t *testing.T) {
	for _, c := range []struct {
		syntax      Syntax
		text, cause string
	}{
		{JSONC, `{"servers":{"a":`, "line 1"},
		{JSONC, `[]`, "object"},
		{JSONC, `{"servers":[]}`, "servers is not an object"},
		{JSONC, `{"servers":{},"servers":{}}`, "twice"},
		{JSONC, "\xff\xfe{\x00}\x00", "UTF-8"},
		{JSONC, strings.Repeat("[", 1<<24), "nested"},
		{JSON, "{\n// note\n}", "line 2 has a comment"},
		{CommentedJSON, "{\n// note\n\"a\": [1,]}", "line 3 has a trailing comma"},
		{TOML, "a = 1\n[b\n", "line 2"},
		{TOML, "servers = { a = { command = 'x' } }\n", "by hand"},
	} {
		f := New(c.syntax)
		f.Replace([]byte(c.text))
		if addEntry(f); f.Err() == nil || !strings.Contains(f.Err().Error(), c.cause) {
			t.Errorf("%.40q: %v", c.text, f.Err())
		}
	}
}

// randomJSONC writes an object in one of many layouts.
func randomJSONC(random *rand.Rand, newline string, names ...string) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	gap := func() string {
		return pick("", " ", newline+"  ", newline+"\t", " /* c, } */ ", " // \"c\","+newline+"  ")
	}
	var parts []string
	for _, name := range names[:random.IntN(len(names)+1)] {
		value := pick("1", `"// text"`, "[1, 2,]", "12345678901234567890")
		if name == "servers" {
			value = randomJSONC(random, newline, "a", "b", "c")
		}
		parts = append(parts, fmt.Sprintf("%s%q:%s%s%s", gap(), name, gap(), value, pick("", "", gap())))
	}
	if len(parts) == 0 {
		return "{" + pick("", " // empty"+newline) + "}"
	}
	return "{" + strings.Join(parts, ",") + pick("", ",") + gap() + "}"
}

func checkRoundTrip(t *testing.T, f *File) {
	t.Helper()
	before, meaning := bytes.Clone(f.Text()), f.Get().Value()
	if got := f.Get(append(entry, "command")...).Str; got != "" {
		return
	}
	addEntry(f)
	added := bytes.Clone(f.Text())
	if addEntry(f); f.Err() != nil || !bytes.Equal(f.Text(), added) || f.Get(append(entry, "command")...).Str != `C:\a "b"` {
		t.Fatalf("%q became %q, then %q: %v", before, added, f.Text(), f.Err())
	}
	if removeEntry(f); f.Err() != nil || !reflect.DeepEqual(f.Get().Value(), meaning) {
		t.Fatalf("%q came back from %q as %q: %v", before, added, f.Text(), f.Err())
	}
}

func TestAddingAndRemovingChangesNothingElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	squeeze := func(text []byte) string { return strings.Join(strings.Fields(string(text)), "") }
	for range 3000 {
		before := randomJSONC(random, []string{"\n", "\r\n"}[random.IntN(2)], "x", "servers", "y")
		f := holding(t, JSONC, before)
		if checkRoundTrip(t, f); squeeze(f.Text()) != squeeze([]byte(before)) {
			t.Fatalf("%q came back as %q", before, f.Text())
		}
		meaning, comments := f.Get().Value(), strings.Count(before, "c")
		for name := range f.Get("servers").Map() {
			path := []string{"servers", name}
			text := f.Cut(path)
			if f.Get(path...).Exists() {
				t.Fatalf("%s is still in %q: %v", name, f.Text(), f.Err())
			}
			f.Paste(path, text)
		}
		if f.Err() != nil || !reflect.DeepEqual(f.Get().Value(), meaning) || strings.Count(string(f.Text()), "c") > comments {
			t.Fatalf("cut and pasted, %q is %q: %v", before, f.Text(), f.Err())
		}
	}
}

func TestUsualLayoutsComeBackByteForByte(t *testing.T) {
	for text, syntax := range map[string]Syntax{
		"{\n  \"servers\": {}\n}\n": JSON,
		`{"servers":{"a":1}}`:       JSON,
		"{\r\n    // note\r\n    \"servers\": {\r\n        \"a\": {}, // mine\r\n    },\r\n}":  JSONC,
		"\uFEFF# top\r\nmodel = 'x'\r\n\r\n[servers.a] # mine\r\ncommand = \"a\"\r\n# END\r\n": TOML,
	} {
		f := holding(t, syntax, text)
		if checkRoundTrip(t, f); string(f.Text()) != text {
			t.Errorf("%q came back as %q", text, f.Text())
		}
	}
}

func TestListItems(t *testing.T) {
	const before = "{\n  \"allow\": [\n    \"a\"\n  ]\n}\n"
	f := holding(t, JSON, before)
	f.AddItem([]string{"allow"}, "b")
	if f.AddItem([]string{"allow"}, "b"); string(f.Text()) != strings.Replace(before, `"a"`, "\"a\",\n    \"b\"", 1) {
		t.Errorf("got %q", f.Text())
	}
	if f.RemoveItem([]string{"allow"}, "b"); string(f.Text()) != before {
		t.Errorf("got %q", f.Text())
	}
}

func TestTOMLTablesAreCutAndPastedInAnyForm(t *testing.T) {
	for _, text := range []string{
		"[servers.a] # mine\nn = 1 # one\n\n[other]\nx = 2\n\n[servers.a.env]\nK = 'v'\n",
		"[servers]\na = { n = 1, env = { K = 'v' } }\nb = { n = 2 }",
		"servers.a.n = 1\nservers.a.env.K = 'v'\n[other]\n",
	} {
		f := holding(t, TOML, text)
		meaning := f.Get().Raw
		f.Paste(nil, f.Cut([]string{"servers", "a"}))
		if f.Err() != nil || f.Get().Raw != meaning || strings.Count(string(f.Text()), "#") != strings.Count(text, "#") {
			t.Errorf("%q became %q: %v", text, f.Text(), f.Err())
		}
	}
}

func TestATableMovesWithItsCommentsAndBlankLines(t *testing.T) {
	const above, table = "# BEGIN\nmodel = 'x'\n", "\n[servers.a]\n# cwd = '/old'\ncommand = 'a'\n\nargs = []\n\n[servers.a.env]\nA = '1'\n"
	f := holding(t, TOML, above+table)
	excerpt := f.Cut([]string{"servers", "a"})
	if string(f.Text()) != above {
		t.Errorf("it left %q", f.Text())
	}
	if f.Paste(nil, excerpt); string(f.Text()) != above+table {
		t.Errorf("it came back as %q", f.Text())
	}
}

func TestSaveKeepsTheLinkAndTheModeAndOthersChanges(t *testing.T) {
	folder := t.TempDir()
	link, target := filepath.Join(folder, "link.json"), filepath.Join(folder, "target.json")
	if err := os.Symlink("target.json", link); err != nil {
		t.Skip(err)
	}
	save := func(value int, meanwhile func()) error {
		f, err := Open(link, JSON)
		if err != nil {
			t.Fatal(err)
		}
		f.Set(entry, value)
		meanwhile()
		return f.Save()
	}
	if err := save(1, func() {}); err != nil || os.Chmod(target, 0o640) != nil || save(2, func() {}) != nil {
		t.Fatal(err)
	}
	if info, _ := os.Lstat(link); info.Mode()&os.ModeSymlink == 0 {
		t.Error("the link was replaced")
	}
	if info, _ := os.Stat(target); info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is %v", info.Mode())
	}
	err := save(3, func() { os.WriteFile(target, []byte(`{"theirs":1}`), 0o600) }) //nolint:errcheck // checked below
	if text, _ := os.ReadFile(target); err == nil || string(text) != `{"theirs":1}` {
		t.Errorf("another's change became %s (%v)", text, err)
	}
}

func FuzzJSON(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		f.Add(randomJSONC(random, "\n", "x", "servers", "y"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		file := New(JSONC)
		if file.Replace([]byte(text)); file.Err() != nil || file.Get(entry...).Exists() {
			return
		}
		if servers := file.Get("servers"); (servers.IsObject() || !servers.Exists()) && strings.Count(text, "servers") < 2 {
			checkRoundTrip(t, file)
		}
	})
}
