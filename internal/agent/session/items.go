package session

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

// A listedItem is a prompt, resource or template of a server.
type listedItem struct {
	from        serverItems
	json        jsontext.Value
	own, public string // its name or URI, as the server and as clients know it
}

// A listKind is the list of prompts, of resources or of templates.
type listKind struct {
	member, key string // the list's name in a result, and the member that identifies an item
	items       func(*catalog.PromptsAndResources) []jsontext.Value
}

func prompts() listKind {
	return listKind{"prompts", "name", func(e *catalog.PromptsAndResources) []jsontext.Value { return e.Prompts }}
}

func resources() listKind {
	return listKind{"resources", "uri", func(e *catalog.PromptsAndResources) []jsontext.Value { return e.Resources }}
}

func templates() listKind {
	return listKind{"resourceTemplates", "uriTemplate", func(e *catalog.PromptsAndResources) []jsontext.Value { return e.Templates }}
}

func (k listKind) qualified(from serverItems, own string) string {
	if k.key == "name" {
		return from.Info.Name + catalog.Separator + own
	}
	return serversRoot + from.Info.Name + "/" + own
}

// collect names each item. Prompts are named like tools. A URI stays as it is, so that links to it
// work, unless it could also mean another server's resource or one of the hub's.
func (k listKind) collect(servers []serverItems) (all []listedItem) {
	claims := map[string]int{}
	for _, from := range servers {
		seen := map[string]bool{}
		for _, item := range k.items(from.lists) {
			own := gjson.GetBytes(item, k.key).Str
			if own == "" || seen[own] || gjson.GetBytes(item, "name").Type != gjson.String { // a client would refuse the whole list
				continue
			}
			entry := listedItem{from, item, own, own}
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
func (k listKind) listed(servers []serverItems) (items []jsontext.Value) {
	for _, entry := range k.collect(servers) {
		if entry.public != entry.own {
			entry.json = rawjson.SetMember(entry.json, k.key, wire.Quote(entry.public))
		}
		items = append(items, entry.json)
	}
	return items
}

// find takes the name by which an item is listed, or its qualified one.
func (k listKind) find(servers []serverItems, name string) (listedItem, bool) {
	all := k.collect(servers)
	at := slices.IndexFunc(all, func(entry listedItem) bool { return entry.public == name || k.qualified(entry.from, entry.own) == name })
	if at < 0 {
		return listedItem{}, false
	}
	return all[at], true
}
