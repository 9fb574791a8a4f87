package schema

import (
	"slices"
	"strings"
	"testing"
)

func TestRepeatsInASchemaAreNotCheckedAgain(t *testing.T) {
	validator := Compile([]byte(`{"type":[`+strings.Repeat(`"null",`, 1000)+`"object"],"required":[`+strings.Repeat(`"b","a",`, 1000)+`"b"]}`), Leniency{})
	if schema := validator.schema.Schema(); !slices.Equal(schema.Types, []string{"null", "object"}) || !slices.Equal(schema.Required, []string{"b", "a"}) {
		t.Errorf("each value is checked against %d types and %d names", len(schema.Types), len(schema.Required))
	}
}
