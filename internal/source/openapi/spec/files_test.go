package spec

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestReferencesAcrossFiles(t *testing.T) {
	description, err := Convert(t.Context(), inFolder(map[string]string{
		"main.yaml":         `{openapi: 3.0.0, paths: {$ref: paths/all.yaml}, components: {schemas: {$ref: models/all.yaml}}, x-name: {type: string}}`,
		"paths/all.yaml":    `{/pets: {post: {$ref: add.yaml}}, /loop: {$ref: "#/~1loop"}}`,
		"paths/add.yaml":    `{requestBody: {content: {application/json: {schema: {$ref: "../main.yaml#/components/schemas/Pet"}}}}}`,
		"models/all.yaml":   `{Pet: {$ref: ./Pet.yaml}}`,
		"models/Pet.yaml":   `{properties: {name: {$ref: "../main.yaml#/x-name"}, age: {$ref: "#/x-age"}, owner: {$ref: Owner.yaml}}, x-age: {type: integer}}`,
		"models/Owner.yaml": `{properties: {pet: {$ref: ../models/Pet.yaml}}}`,
	}), Options{})
	if err != nil {
		t.Fatal(err)
	}
	checkOperations(t, description)
	got := gjson.GetBytes(description.Operations[0].Schema, "properties.[name.type,age.type,owner.properties.pet.description]").Raw
	if want := `["string","integer","A nested Pet.yaml."]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if len(description.LeftOut) != 1 || !strings.Contains(description.LeftOut[0], "circle") {
		t.Errorf("left out: %v", description.LeftOut)
	}
}

func TestLimitsHoldAcrossFiles(t *testing.T) {
	for padding, cause := range map[int]string{0: "more than 10000 files", MaxBytes / 3: ErrTooLong.Error()} {
		input := oneFile(`{"openapi":"3.0.0","paths":{"$ref":"a"}}`)
		input.Read = func(_ context.Context, location *url.URL) ([]byte, error) { // each file names two new ones
			return fmt.Appendf(nil, `{"a":{"$ref":"%s0"},"b":{"$ref":"%[1]s1"}}%s`, location.Path, strings.Repeat(" ", padding)), nil
		}
		if _, err := Convert(t.Context(), input, Options{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzReferences(f *testing.F) {
	f.Add(`b.yaml#/x`, `{x: {$ref: "main.yaml#/paths"}}`)
	f.Add(`./b.yaml#/a/b`, `{a: {$ref: "#/a/b"}, "$ref": "b.yaml"}`)
	f.Fuzz(func(t *testing.T, ref, other string) {
		main := withBody(fmt.Sprintf(`{"$ref":%q}`, ref), "")
		if description, err := Convert(t.Context(), inFolder(map[string]string{"main.yaml": main, "b.yaml": other}), Options{}); err == nil {
			checkOperations(t, description)
		}
	})
}
