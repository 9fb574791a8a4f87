package paging

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// cases have a tool's parameters, a call, its reply, and the arguments for the next page.
var cases = [][4]string{
	{`"cursor":{"type":"string"}`, `{}`, `{"items":[1],"nextCursor":"a"}`, `{"cursor":"a"}`},
	{`"cursor":{"type":"string"}`, `{"cursor":"a"}`, `{"items":[1],"cursor":"a"}`, ``},
	{`"after":{"type":"string"}`, `{}`, `{"data":{"issues":{"nodes":[1],"pageInfo":{"hasNextPage":true,"endCursor":"a"}}}}`, `{"after":"a"}`},
	{`"after":{"type":"string"}`, `{}`, `{"nodes":[1],"pageInfo":{"hasNextPage":false,"endCursor":"a"}}`, ``},
	{`"after":{"type":"string"}`, `{}`, `{"results":[1],"paging":{"next":{"after":"20"}}}`, `{"after":"20"}`},
	{`"after":{"type":"integer"},"page":{"default":1}`, `{"after":1700000000}`, `[1,2]`, `{"page":2}`},
	{`"offset":{"type":"string"}`, `{}`, `{"records":[1],"offset":"itr/a"}`, `{"offset":"itr/a"}`},
	{`"offset":{"type":"string"},"limit":{}`, `{"offset":"itr/a"}`, `{"records":[1]}`, ``},
	{`"startIndex":{}`, `{}`, `{"Resources":[1,2],"startIndex":1,"totalResults":3,"schemas":["a"]}`, `{"startIndex":3}`},
	{`"start":{"type":"string"},"limit":{}`, `{}`, `[1,2]`, ``},
	{`"page":{}`, `{"page":2}`, `{"rows":[1],"total_pages":2}`, ``},
}

func pageFor(parameters, arguments, reply string, category catalog.Category) gjson.Result {
	tool, tracker := &catalog.Tool{Category: category, InputSchema: []byte(`{"properties":{` + parameters + "}}")}, new(Tracker)
	// The reply comes as text, as a server's does.
	value, _ := tracker.Record("tool", []byte(arguments), &catalog.Paging{Tool: tool}, catalog.Value{JSON: wire.Quote(reply)}, "null")
	return gjson.ParseBytes(value.JSON)
}

func TestNextPage(t *testing.T) {
	for _, c := range cases {
		if page := pageFor(c[0], c[1], c[2], catalog.Reads); page.Get("next").Raw != c[3] || page.Get("problem").Exists() {
			t.Errorf("%s: got %s, want the next page %s", c[2], page.Raw, c[3])
		}
	}
}

func TestAWriteIsNotRepeatedOnAGuess(t *testing.T) {
	if page := pageFor(`"offset":{}`, `{}`, `[1,2,3,4,5]`, catalog.Writes); page.Get("next").Exists() {
		t.Errorf("got %s", page.Raw)
	}
}

func FuzzPage(f *testing.F) {
	for _, c := range cases {
		f.Add(c[2], `<?page=2>; rel="next"`)
	}
	tool := &catalog.Tool{Category: catalog.Reads, InputSchema: []byte(`{"properties":{"page":{},"cursor":{},"offset":{},"limit":{}}}`)}
	f.Fuzz(func(t *testing.T, reply, link string) {
		paging := &catalog.Paging{Tool: tool, Headers: map[string]string{"link": link}}
		value, err := new(Tracker).Record("tool", []byte("{}"), paging, catalog.Value{JSON: wire.Quote(reply)}, "null")
		if err != nil || !gjson.ValidBytes(value.JSON) {
			t.Errorf("got %s, %v", value.JSON, err)
		}
	})
}
