package tools

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const (
	ownScheme = "vantage:"
	// serversRoot, a server's name, a slash and its own URI make a URI that names that server's resource alone.
	serversRoot = "vantage://servers/"
)

// An offered is a prompt, resource or template of a server.
type offered struct {
	from        supplier
	json        jsontext.Value
	own, public string // its name or URI, as the server and as clients know it
}

// A kind is one of the three lists.
type kind struct {
	member, key string
	items       func(*catalog.PromptsAndResources) []jsontext.Value
}

func prompts() kind {
	return kind{"prompts", "name", func(e *catalog.PromptsAndResources) []jsontext.Value { return e.Prompts }}
}

func resources() kind {
	return kind{"resources", "uri", func(e *catalog.PromptsAndResources) []jsontext.Value { return e.Resources }}
}

func templates() kind {
	return kind{"resourceTemplates", "uriTemplate", func(e *catalog.PromptsAndResources) []jsontext.Value { return e.Templates }}
}

func (k kind) qualified(from supplier, own string) string {
	if k.key == "name" {
		return from.Info.Name + catalog.Separator + own
	}
	return serversRoot + from.Info.Name + "/" + own
}

// collect names each item. Prompts are named like tools. A URI stays as it is, so that links to it
// work, unless it could also mean another server's resource or one of the hub's.
func (k kind) collect(suppliers []supplier) (all []offered) {
	claims := map[string]int{}
	for _, from := range suppliers {
		seen := map[string]bool{}
		for _, item := range k.items(from.extras) {
			own := gjson.GetBytes(item, k.key).Str
			if own == "" || seen[own] || gjson.GetBytes(item, "name").Type != gjson.String { // a client would refuse the whole list
				continue
			}
			entry := offered{from, item, own, own}
			if k.key == "name" && !from.Info.Unprefixed || k.key != "name" && isOwnURI(own) {
				entry.public = k.qualified(from, own)
			}
			seen[own] = true
			claims[entry.public]++
			all = append(all, entry)
		}
	}
	for i, entry := range all {
		if claims[entry.public] > 1 {
			all[i].public = k.qualified(entry.from, entry.own)
		}
	}
	return all
}

func isOwnURI(uri string) bool { return strings.HasPrefix(strings.ToLower(uri), ownScheme) }

// listed returns the items as clients get them.
func (k kind) listed(suppliers []supplier) (items []jsontext.Value) {
	for _, entry := range k.collect(suppliers) {
		if entry.public != entry.own {
			entry.json = rawjson.SetMember(entry.json, k.key, wire.Quote(entry.public))
		}
		items = append(items, entry.json)
	}
	return items
}

// find takes the name by which an item is listed, or its qualified one.
func (k kind) find(suppliers []supplier, name string) (offered, bool) {
	all := k.collect(suppliers)
	at := slices.IndexFunc(all, func(entry offered) bool { return entry.public == name || k.qualified(entry.from, entry.own) == name })
	if at < 0 {
		return offered{}, false
	}
	return all[at], true
}
