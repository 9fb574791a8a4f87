package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// The log is printed in parts, and the calls of the script "long" are in more than one of them.
func TestALongLogIsPrintedWholeAndInOrder(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	var log strings.Builder
	var ids []string
	add := func(id, event, script string) {
		at := time.Now().UTC().Add(time.Duration(len(ids))*time.Millisecond - time.Hour).Format(time.RFC3339Nano)
		fmt.Fprintf(&log, `{"time":%q,"event":%q,"id":%q,"category":"writes","script":%q,"arguments":{"text":%q}}`+"\n", at, event, id, script, strings.Repeat("x", 8000))
		ids = append(ids, id)
	}
	add("first", "ok", "short")
	add("short", "script", "short")
	for i := range 2500 {
		add(fmt.Sprint(i), "ok", "long")
	}
	add("long", "script", "long")
	add("last", "ok", "")
	p.WriteFile(".vantage-mcp/audit/audit.jsonl", log.String())
	for flag, want := range map[string][]string{"--since=2h": ids, "--lines=2400": ids[len(ids)-2401:]} {
		var got []string
		for line := range strings.Lines(p.Run("log", "--json", flag)) {
			got = append(got, gjson.Get(line, "id").Str)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s printed %d records, want %d", flag, len(got), len(want))
		}
	}
}
