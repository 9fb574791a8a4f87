// Package paging recognizes the pages of a list in the replies that a script gets. It finds a page's items and the
// arguments that ask for the next page (page.go, from the outline in outline.go), and notices a list of which the
// script has read only a part (tracker.go). It makes no calls: the script's pages() does, each through the gate.
package paging

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// The usual names of paging parameters, in their normal form.
var (
	cursorParameters = []string{
		"cursor", "pagetoken", "nextpagetoken", "nexttoken", "paginationtoken", "continuationtoken", "continuation", "continue", "skiptoken",
		"nextcursor", "startcursor", "pagecursor", "marker", "startingafter", "pageafter", "afterid", "after", "xmscontinuation",
	}
	pageParameters   = []string{"page", "pagenumber", "pagenum", "pageno", "pageindex", "currentpage"}
	offsetParameters = []string{"offset", "pageoffset", "skip", "startat", "startindex", "start", "from"}
	sizeParameters   = []string{"perpage", "pagesize", "pagelen", "pagelimit", "maxresults", "limit", "size", "count", "top", "take", "rows", "first"}
)

// The usual names of what a reply says about its pages.
var (
	linkFacts = []string{
		"next", "nextlink", "odatanextlink", "nexturl", "nexturi", "nexthref", "nextpage", "nextpageuri", "nextpageurl", "nextpagelink", "nextrecordsurl",
	}
	cursorFacts = []string{
		"nextcursor", "nextpagetoken", "nexttoken", "nextmarker", "nextcontinuationtoken", "nextafter", "nextpageoffset", "nextpagecursor", "cursornext", "cursorsnext",
		"endcursor", "continuationtoken", "continuation", "mscontinuation", "continue", "aftercursor", "after", "cursor", "pagetoken", "marker", "next", "nextpage", "lastid",
	}
	moreFacts      = []string{"hasmore", "hasnext", "hasnextpage", "hasmorepages", "more", "moreresults", "istruncated"}
	totalFacts     = []string{"totalcount", "totalresults", "totalitems", "totalelements", "totalrecords", "totalentries", "totalsize", "odatacount"}
	lastPageFacts  = []string{"totalpages", "pagecount", "lastpage", "pages"}
	thisPageFacts  = []string{"currentpage", "pagenumber", "page", "number"}
	nextPlaceFacts = []string{"nextoffset", "nextpagestart", "nextstart", "nextpageoffset"}
)

// A Page is what one reply tells of its list. Its JSON form is for pages().
type Page struct {
	// Lists has the path of the items in the reply. It has several if the reply does not show which are meant.
	Lists [][]string `json:"lists"`
	// Paged is set if the tool has a paging parameter. A reply of such a tool may leave out a list that is empty.
	Paged bool `json:"paged,omitzero"`
	// Next holds the arguments that differ for the next page. It is nil on the last page.
	Next map[string]jsontext.Value `json:"next,omitzero"`
	// Guessed is set if the reply does not say that there is a next page, so that only asking for it can tell.
	Guessed bool `json:"guessed,omitzero"`
	// MayRepeat is set if Next may be this page again, since nothing tells whether pages count from 0 or from 1.
	MayRepeat bool  `json:"may_repeat,omitzero"`
	Total     int64 `json:"total,omitzero"`
	// Problem says why the next page cannot be asked for, although there is one.
	Problem string `json:"problem,omitzero"`

	count   int64
	isFirst bool
	// isShort is set if the page has fewer items than were asked for, and so is most likely the last.
	isShort bool
}

// A parameter is one of a tool's arguments.
type parameter struct {
	name          string
	schema, given gjson.Result
}

// A call has the paging parameters of one call of a tool. Those that the tool lacks have no name.
type call struct {
	*catalog.Paging
	cursor, page, offset, size parameter
	link                       gjson.Result // that the call has followed
}

func callOf(paging *catalog.Paging, arguments jsontext.Value) call {
	parameters := map[string]parameter{}
	for name, schema := range gjson.GetBytes(paging.Tool.InputSchema, "properties").ForEach {
		parameters[normal(name.Str)] = parameter{name: name.Str, schema: schema}
	}
	find := func(names []string) parameter {
		for _, name := range names {
			if p, ok := parameters[name]; ok && !strings.HasPrefix(p.schema.Get("format").Str, "date") {
				p.given = gjson.GetBytes(arguments, gjson.Escape(p.name))
				return p
			}
		}
		return parameter{}
	}
	c := call{Paging: paging, cursor: find(cursorParameters), page: find(pageParameters), offset: find(offsetParameters), size: find(sizeParameters)}
	// These words also mean times and places, so they count only as numbers beside a page size.
	if name := normal(c.offset.name); (name == "start" || name == "from") && (c.size.name == "" || c.offset.isText()) {
		c.offset = parameter{}
	}
	if normal(c.cursor.name) == "after" && c.page.name+c.offset.name != "" {
		c.cursor = parameter{} // it is a filter by time
	}
	if paging.Follow != nil {
		c.link = gjson.GetBytes(arguments, gjson.Escape(paging.LinkArgument))
	}
	return c
}

func (c call) isPaged() bool { return c.cursor.name+c.page.name+c.offset.name != "" }

func (p parameter) isText() bool {
	types := p.schema.Get("[type,anyOf.#.type]").Raw
	return strings.Contains(types, "string") && !strings.Contains(types, "integer") && !strings.Contains(types, "number")
}

// set returns the arguments that give the parameter a value, in the type that it takes.
func (p parameter) set(value string) map[string]jsontext.Value {
	if _, err := strconv.ParseInt(value, 10, 64); err == nil && !p.isText() && jsontext.Value(value).IsValid() {
		return map[string]jsontext.Value{p.name: jsontext.Value(value)}
	}
	return map[string]jsontext.Value{p.name: wire.Quote(value)}
}

// number returns the parameter's value in the call, or else its default.
func (p parameter) number() (int64, bool) {
	if p.given.Type != gjson.Null {
		return wholeNumber(p.given)
	}
	return wholeNumber(p.schema.Get("default"))
}

func wholeNumber(value gjson.Result) (int64, bool) {
	number, err := strconv.ParseInt(value.String(), 10, 63)
	return number, err == nil
}

// pageOf reads a reply. It goes by what the reply says, in the order of how exact that is: a link, a cursor, a number.
// If the reply says nothing, it counts on from the call's own page or offset.
func (c call) pageOf(reply *outline, itemsPath gjson.Result) *Page {
	page := &Page{Paged: c.isPaged()}
	var items list
	for i, candidate := range reply.candidates() {
		if page.Lists = append(page.Lists, candidate.path); i == 0 {
			items = candidate
		}
	}
	if itemsPath.IsArray() {
		items = reply.listAt(rawjson.StringsOf(itemsPath))
	}
	if page.Lists == nil && items.count == 0 && !page.Paged {
		return page
	}
	facts := reply.factsOf(items.path, c.Headers)
	page.count = int64(items.count)
	if page.Total, _ = facts.number(totalFacts...); page.Total == 0 && page.Paged {
		page.Total, _ = facts.number("total") // which elsewhere may be the sum of an invoice
	}
	number, _ := wholeNumber(c.page.given)
	offset, _ := wholeNumber(c.offset.given)
	// An "after" may be a filter as well as a cursor.
	page.isFirst = number <= 1 && offset <= 1 && c.link.Str == "" && (c.cursor.given.String() == "" || normal(c.cursor.name) == "after")

	link, linkIsKnown := c.nextLink(facts)
	if link != "" && c.Follow != nil {
		if value, ok := c.Follow(link); ok {
			page.Next = map[string]jsontext.Value{c.LinkArgument: wire.Quote(value)}
			return page
		}
	}
	more, saysMore := hasMore(facts)
	if cursor, _ := facts.first("nextcursor", "nextpagetoken", "nexttoken"); link != "" || !saysMore && cursor.Str != "" && cursor.Str != "0" {
		more, saysMore = true, true
	}
	switch {
	case saysMore && !more:
		return page
	case c.link.Exists(): // the call's own arguments no longer say where in the list it is
	case c.followCursor(page, facts, items, more):
		return page
	case linkIsKnown && !more:
		return page
	case more || c.Tool.Category == catalog.Reads: // anything else is not repeated on a guess
		c.countOn(page, facts)
		page.Guessed = page.Next != nil && !more
	}
	if page.Next == nil && (more || !page.Paged && page.isFirst && page.Total > page.count) {
		page.Problem = "its reply does not show how to ask this tool for them"
	}
	return page
}

var (
	linkValue     = regexp.MustCompile(`<([^>]*)>([^<]*)`)
	looksLikeLink = regexp.MustCompile(`^/|^https?://|\?`)
	relation      = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))`)
)

// nextLink returns the address of the next page. If it is known and empty, the reply says that there is none.
func (c call) nextLink(facts facts) (link string, known bool) {
	known = c.EndsWithoutLink
	for _, value := range linkValue.FindAllStringSubmatch(c.Headers["link"], -1) {
		rel := relation.FindStringSubmatch(value[2])
		// Sentry always has a next link, and marks the one that leads to nothing.
		if rel == nil || strings.Contains(value[2], `results="false"`) {
			continue
		}
		for name := range strings.FieldsSeq(strings.ToLower(rel[1] + rel[2])) {
			if name == "next" {
				return value[1], true
			}
			known = known || slices.Contains([]string{"prev", "previous", "first", "last"}, name)
		}
	}
	for _, name := range linkFacts {
		value, found := facts[name]
		if looksLikeLink.MatchString(value.Str) {
			return value.Str, true
		}
		known = known || found && (value.String() == "" || value.Type == gjson.False)
	}
	return "", known
}

func hasMore(facts facts) (more, known bool) {
	for _, name := range slices.Concat(moreFacts, []string{"islast", "islastpage", "last"}) {
		if flag := facts[name].String(); flag == "true" || flag == "false" {
			return (flag == "true") == slices.Contains(moreFacts, name), true
		}
	}
	return false, false
}

// followCursor sets the next page from a position that the reply gives. It reports whether that settles the matter.
func (c call) followCursor(page *Page, facts facts, items list, more bool) bool {
	for _, target := range []struct {
		parameter
		facts []string
	}{
		{c.page, []string{"nextpage", "nextpagenumber", "next"}}, {c.offset, nextPlaceFacts}, {c.cursor, cursorFacts},
		{c.offset, []string{"offset"}}, // Airtable's is a cursor
	} {
		for _, name := range target.facts {
			value := facts[name]
			_, isNumber := wholeNumber(value)
			switch text := value.String(); {
			case target.name == "" || text == "" || value.IsBool() || strings.Contains(text, "://"):
			case text == target.given.String() && !strings.HasPrefix(name, "next"): // it only repeats the call's
			case text == "0" || text == "-1", name == "offset" && isNumber, !isNumber && !target.isText() && target.name != c.cursor.name:
			default:
				page.Next = target.set(text)
				return true
			}
		}
	}
	if name := normal(c.cursor.name); more && strings.Contains(name, "after") && items.lastID.Exists() { // as Stripe pages
		page.Next = c.cursor.set(items.lastID.String())
		return true
	}
	_, hasCursor := facts.first(cursorFacts...)
	return c.cursor.name != "" && !more && (hasCursor || c.cursor.given.String() != "")
}

// countOn sets the next page from the call's page number or offset, unless the list has clearly ended.
func (c call) countOn(page *Page, facts facts) {
	size, sized := c.size.number()
	// A round count may be the app's own limit, which is lower than the size that was asked for.
	isRound := page.count%5 == 0
	page.isShort = sized && page.count < size && !isRound
	// More items than were asked for mean that the app has not paged them, as Gitea does not without a page number.
	if page.count == 0 || page.isFirst && page.count == page.Total && (page.isShort || sized && page.count > size || !sized && !isRound) {
		return
	}
	if c.page.name != "" && !c.offset.given.Exists() {
		number, known := c.page.number()
		if !known && c.page.given.Type != gjson.Null {
			return
		}
		if echo, echoed := facts.number(thisPageFacts...); echoed && !c.page.given.Exists() {
			number, known = echo, true
		} else if !known && c.page.schema.Get("minimum").Num == 1 {
			number, known = 1, true
		}
		if last, ok := facts.number(lastPageFacts...); !ok || number < last {
			page.Next, page.MayRepeat = c.page.set(strconv.FormatInt(number+1, 10)), !known
		}
		return
	}
	start, known := c.offset.number()
	if c.offset.name == "" || !known && (c.offset.given.Type != gjson.Null || c.offset.isText() && c.size.name == "") {
		return
	}
	if !known {
		start, _ = facts.number(normal(c.offset.name)) // SCIM's startIndex counts from 1
	}
	if page.Total <= page.count || start+page.count <= page.Total {
		page.Next = c.offset.set(strconv.FormatInt(start+page.count, 10))
	}
}

// listArguments returns the call's arguments without those that only say which page is meant.
func (c call) listArguments(arguments jsontext.Value) jsontext.Value {
	return rawjson.DropMembers(arguments, func(name string) bool {
		return slices.Contains([]string{c.cursor.name, c.page.name, c.offset.name, c.size.name, c.LinkArgument, "with_headers"}, name)
	})
}
