package openapi

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"go.yaml.in/yaml/v3"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

func noFiles(context.Context, *url.URL) ([]byte, error) { return nil, spec.ErrOutside }

func placesIn(value gjson.Result, at string) (places []string) {
	for key, child := range value.ForEach {
		place := at + gjson.Escape(key.String())
		if places = append(places, place); child.Type == gjson.JSON {
			places = append(places, placesIn(child, place+".")...)
		}
	}
	return places
}

// Whatever is wrong with a description or with the arguments, a schema is valid and a request stays on its route.
func TestDamagedDescriptionsAndOddArguments(t *testing.T) {
	text, err := os.ReadFile("../../../e2e/testdata/app.yaml")
	var tree any
	if err != nil || yaml.Unmarshal([]byte(strings.ReplaceAll(string(text), "200:", `"200":`)), &tree) != nil {
		t.Fatal(err)
	}
	whole, _ := json.Marshal(tree, json.Deterministic(true))
	random, places := rand.New(rand.NewPCG(3, 4)), placesIn(gjson.ParseBytes(whole), "")
	values := strings.Fields(`null true -1 1e999 "" "." ".." "a/../b" "%2e%2e" "?#@\\" "a\r\nb:c" "path" "header" "label" "deepObject" "file" "array" ` +
		`[] [null] [[".."]] ["",""] {} {"":""} {"a":{"b":[1]}} {"text":"x"} {"$ref":"#"} {"$ref":"#/paths"} {"$ref":"#/components/schemas/Comment"} {"type":[]}`)
	pick := func() string { return values[random.IntN(len(values))] }
	base := &url.URL{Scheme: "https", Host: "app.example", Path: "/v1"}
	sent := 0
	for range 400 {
		damaged := string(whole)
		for range 1 + random.IntN(6) {
			if changed, err := sjson.SetRaw(damaged, places[random.IntN(len(places))], pick()); err == nil {
				damaged = changed
			}
		}
		description, err := spec.Convert(t.Context(), spec.Input{Text: []byte(damaged), Location: base, Read: noFiles}, spec.Options{})
		if err != nil {
			continue
		}
		offered := &toolSet{access: &access{header: http.Header{}}}
		for i := range description.Operations {
			offered.routes = append(offered.routes, newRoute(&description.Operations[i]))
		}
		for _, operation := range description.Operations {
			if problem := catalog.Standalone(&catalog.Tool{InputSchema: operation.Schema}).SchemaProblem(); problem != "" {
				t.Fatalf("%s: %s", problem, operation.Schema)
			}
			given := []byte("{}")
			for _, field := range operation.Fields {
				if field.In == spec.InPath || random.IntN(3) == 0 {
					given = rawjson.SetMember(given, field.Argument, []byte(pick()))
				}
			}
			request, err := (&endpoint{API: &API{}, Operation: &operation, toolSet: offered, base: base}).request(t.Context(), given)
			if err != nil {
				continue
			}
			sent++
			address, err := url.Parse(request.URL.String())
			if err != nil || address.Host != base.Host || address.Fragment != "" || path.Clean(address.EscapedPath()) != address.EscapedPath() ||
				strings.Count(address.EscapedPath(), "/") != 1+strings.Count(operation.Path, "/") {
				t.Fatalf("%s with %s goes to %s", operation.Path, given, request.URL)
			}
		}
	}
	if sent < 1000 {
		t.Errorf("only %d requests were made", sent)
	}
}
