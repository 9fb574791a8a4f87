package uritemplate

import (
	"strings"
	"testing"
)

func TestFits(t *testing.T) {
	for _, c := range []struct {
		uri, template string
		want          bool
	}{
		{"db://users/7/name", "db://users/{id}/name", true},
		{"db://users/7/name/name", "db://users/{id}/name", true},
		{"db://users/7/age", "db://users/{id}/name", false},
		{"mydb://users/7", "db://users/{id}", false},
		{"file:///a/b c.txt", "file:///{path}", true},
		{"find://all?q=x", "find://all{?q,limit}", true},
		{"find://all", "find://all{?q,limit}", true},
		{"note://one/more", "note://one", false},
		{"note://one", "", false},
	} {
		if got := Fits(c.uri, c.template); got != c.want {
			t.Errorf("Fits(%q, %q) = %v", c.uri, c.template, got)
		}
	}
}

func FuzzEveryExpansionFits(f *testing.F) {
	f.Add("db://", "/x/", "/x", "x/x", "/x")
	f.Fuzz(func(t *testing.T, start, middle, end, first, second string) {
		template := start + "{a}" + middle + "{+b}" + end
		if !Fits(start+first+middle+second+end, template) && !strings.Contains(start+middle+end, "{") {
			t.Errorf("%q with %q and %q", template, first, second)
		}
	})
}
