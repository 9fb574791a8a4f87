package console

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestFieldsLeaveNothingOut(t *testing.T) {
	for arguments, want := range map[string][]field{
		`{"":0` + strings.Repeat(`,"":0`, 1<<16) + `}`: {{"all arguments", `{"":0` + strings.Repeat(`,"":0`, 1<<16) + `}`, false}},
		`{}`: nil,
		`{"id":725653563933458432,"n":"5","x":1.50}`: {{"id", "725653563933458432", false}, {"n", "5", true}, {"x", "1.50", false}},
		`{"a":{"b":[1, 2]},"a.b":"","":null}`:        {{"a", `{"b":[1,2]}`, false}, {`["a.b"]`, "", true}, {`[""]`, "null", false}},
		`{"edits":[{"new":"a\nb","at":1},{}]}`:       {{"edits[0].new", "a\nb", true}, {"edits[0].at", "1", false}, {"edits[1]", "{}", false}},
		`{"a":[[[[["\n"]]]]]}`:                       {{"a[0][0][0]", `[["\n"]]`, false}},
	} {
		if got := appendFields(nil, "", gjson.Parse(arguments), 0); !slices.Equal(got, want) {
			t.Errorf("%s\n got %+v\nwant %+v", arguments, got, want)
		}
	}
}
