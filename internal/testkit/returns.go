package testkit

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// CheckReturns fails the test if a built-in tool's answer has a member that the sketch of its answers does not name.
func CheckReturns(t testing.TB, tool, sketch string, answer []byte) {
	t.Helper()
	if strings.HasPrefix(sketch, "{[") {
		return // its keys are data
	}
	for name := range gjson.ParseBytes(answer).ForEach {
		if !regexp.MustCompile(`[{ ]` + regexp.QuoteMeta(name.Str) + `[?:,}]`).MatchString(sketch) {
			t.Errorf("%s answered with %q, which is not in %s", tool, name.Str, sketch)
		}
	}
}
