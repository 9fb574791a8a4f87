package openapi

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestJSONInUTF8IsNotDecodedByAWrongLabel(t *testing.T) {
	const latin = "application/json; charset=iso-8859-1"
	padding, long := strings.Repeat(" ", charsetSample+1), `"`+strings.Repeat("€", charsetSample/2)+`"`
	for name, c := range map[string]struct{ mediaType, body, want string }{
		"UTF-8":                    {latin, `"café 日本"`, `"café 日本"`},
		"Latin-1":                  {latin, "\"caf\xe9\"", `"café"`},
		"Latin-1 that begins well": {latin, "\"gro\xdf\xab caf\xe9\"", `"groß« café"`},
		"late UTF-8":               {latin, padding + `"é"`, padding + `"é"`},
		"late Latin-1":             {latin, padding + "\"\xe9\"", padding + `"é"`},
		"a cut sample":             {latin, long, long},
		"empty":                    {latin, "", ""},
		"another label":            {"application/problem+json; charset=windows-1251", `"да"`, `"да"`},
		"UTF-16":                   {"application/json; charset=utf-16le", "1\x002\x00", "12"},
		"text goes by its label":   {"text/plain; charset=iso-8859-1", "\xc3\xa9", "Ã©"},
	} {
		got, err := io.ReadAll(redactor(nil).readable(iotest.HalfReader(strings.NewReader(c.body)), c.mediaType))
		if err != nil || string(got) != c.want {
			t.Errorf("%s: got %.40q, %v", name, strings.TrimSpace(string(got)), err)
		}
	}
}
