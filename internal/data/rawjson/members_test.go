package rawjson

import (
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

func TestSetMember(t *testing.T) {
	for _, c := range []struct{ object, name, value, want string }{
		{``, "a", `1`, `{"a":1}`},
		{`{"id":725653563933458432, "b":[1.0, 2]}`, "a", `1`, `{"id":725653563933458432,"b":[1.0, 2],"a":1}`},
		{`{"a":1,"b":2,"\u0061":3}`, "a", `4`, `{"b":2,"a":4}`},
		{`{"a":1,"b":2,"a":3}`, "a", ``, `{"b":2}`},
		{`{` + strings.Repeat(`"a":1,`, 500_000) + `"a":1}`, "a", ``, `{}`},
	} {
		var value []byte
		if c.value != "" {
			value = []byte(c.value)
		}
		if got := SetMember([]byte(c.object), c.name, value); string(got) != c.want {
			t.Errorf("%.60s became %.60s, want %s", c.object, got, c.want)
		}
	}
}

func FuzzAnyNameIsTakenLiterally(f *testing.F) {
	for _, name := range []string{"", "0", "-1", "a.b", "*", "?", "#", "@this", ":a", "a|b", `\`, `"`, "!true", "[a]", "{a}", "..", "é", "io.example/key"} {
		f.Add(name, "a")
		f.Add(name, "")
	}
	f.Fuzz(func(t *testing.T, name, other string) {
		if !utf8.ValidString(name) || !utf8.ValidString(other) {
			return
		}
		want := map[string]int{other: 1}
		object, _ := json.Marshal(want)
		want[name] = 2
		var got map[string]int
		if edited := SetMember(object, name, []byte("2")); json.Unmarshal(edited, &got) != nil || !maps.Equal(got, want) {
			t.Errorf("setting %q in %s gave %s", name, object, edited)
		}
	})
}
