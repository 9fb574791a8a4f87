package session

import "testing"

func TestRenameContents(t *testing.T) {
	for result, want := range map[string]string{
		`{"contents":[{"text":"\"uri\":\"a\"","uri":"a"}, {"blob":""},{ "uri" : "\u00e9","_meta":{"uri":"c"}},{"uri":7}],"uri":"d"}`: `{"contents":[{"text":"\"uri\":\"a\"","uri":"p/a"}, {"blob":""},{ "uri" : "p/\u00e9","_meta":{"uri":"c"}},{"uri":7}],"uri":"d"}`,
		`{"contents":[]}`:   `{"contents":[]}`,
		`{"contents":null}`: `{"contents":null}`,
		`{}`:                `{}`,
	} {
		if got := string(renameContents([]byte(result), "p/")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
