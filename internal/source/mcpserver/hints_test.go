package mcpserver

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

func TestHintsDecideTheCategory(t *testing.T) {
	for tool, want := range map[string]catalog.Category{
		`{}`:                                    catalog.Writes,
		`{"annotations":{"title":"Get"}}`:       catalog.Writes,
		`{"annotations":{"readOnlyHint":true}}`: catalog.Reads,
		`{"annotations":{"readOnlyHint":true,"destructiveHint":true}}`:               catalog.Reads,
		`{"annotations":{"readOnlyHint":"true"}}`:                                    catalog.Destructive,
		`{"annotations":{"readOnlyHint":false}}`:                                     catalog.Destructive,
		`{"annotations":{"destructiveHint":false}}`:                                  catalog.Writes,
		`{"annotations":{"readOnlyHint":true},"_meta":{"vantage/category":"money"}}`: catalog.Money,
	} {
		if got := categorize(gjson.Get(tool, "annotations"), gjson.Get(tool, "_meta")); got != want {
			t.Errorf("%s: got %s, want %s", tool, got, want)
		}
	}
}
