package paging

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

const (
	maxDepth  = 4    // of the lists and facts that are looked at
	maxLists  = 100  // in one reply
	maxFacts  = 1000 // likewise
	maxLength = 8000 // of one fact
)

var (
	// itemNames are the usual names of the list that a page is about, and sideLists those of lists that come with it.
	itemNames = []string{"items", "data", "results", "result", "values", "value", "records", "entries", "content", "hits", "edges", "nodes", "elements", "rows", "resources"}
	sideLists = []string{"links", "errors", "warnings", "warningmessages", "errormessages", "included", "includes", "facets", "schemas", "sort", "order", "unreachable"}
	// metadataNames are those of the objects in which replies tell of their pages.
	metadataNames = []string{
		"meta", "metadata", "responsemetadata", "pagination", "paging", "page", "pages", "pageinfo", "pageable", "resultinfo", "info",
		"links", "cursor", "cursors", "next", "nextpage",
	}
)

// normal returns the form in which names are compared, so that next_page, nextPage and Next-Page are the same.
func normal(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// An outline is what paging needs of a reply. It is small however large the reply is.
type outline struct {
	lists   []list
	scalars []scalar
}

type list struct {
	path   []string
	count  int
	lastID gjson.Result
}

type scalar struct {
	path  []string
	value gjson.Result
}

// outlineOf reads a reply as a stream. What is not JSON has an empty outline.
func outlineOf(body io.Reader, member string) *outline {
	o := new(outline)
	if o.read(jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), []string{}, member) != nil {
		return new(outline)
	}
	return o
}

// read takes the next value. If only is set, the value is an envelope, and the reply is that member of it.
func (o *outline) read(decoder *jsontext.Decoder, path []string, only string) error {
	switch kind := decoder.PeekKind(); {
	case len(path) > maxDepth:
		return decoder.SkipValue()
	case kind == jsontext.KindBeginArray:
		return o.readList(decoder, path)
	case kind != jsontext.KindBeginObject:
		value, err := decoder.ReadValue()
		if len(path) > 0 && len(value) <= maxLength && len(o.scalars) < maxFacts {
			o.scalars = append(o.scalars, scalar{path, gjson.ParseBytes(value)})
		}
		return err
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != jsontext.KindEndObject {
		var name jsontext.Token
		switch name, err = decoder.ReadToken(); {
		case err != nil:
		case only == "":
			err = o.read(decoder, append(slices.Clip(path), name.String()), "")
		case name.String() == only:
			err = o.read(decoder, path, "")
		default:
			err = decoder.SkipValue()
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func (o *outline) readList(decoder *jsontext.Decoder, path []string) error {
	found := list{path: path}
	isLinks := len(path) == 1 && normal(path[0]) == "links"
	_, err := decoder.ReadToken()
	for ; err == nil && decoder.PeekKind() != jsontext.KindEndArray; found.count++ {
		var item jsontext.Value
		if item, err = decoder.ReadValue(); err != nil {
			return err
		}
		if isLinks && gjson.GetBytes(item, "rel").Str == "next" && len(item) <= maxLength && len(o.scalars) < maxFacts {
			o.scalars = append(o.scalars, scalar{[]string{"next"}, gjson.GetBytes(item, "href")})
		}
		found.lastID = gjson.GetBytes(item, "id")
	}
	if len(o.lists) < maxLists {
		o.lists = append(o.lists, found)
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// listAt returns the list at a path, which is empty if the reply has none there.
func (o *outline) listAt(path []string) list {
	if i := slices.IndexFunc(o.lists, func(l list) bool { return slices.Equal(l.path, path) }); i >= 0 {
		return o.lists[i]
	}
	return list{path: path}
}

// candidates returns the lists that may hold the page's items, the longest first. Usually there is just one.
func (o *outline) candidates() []list {
	isNamed := func(names []string) func(string) bool {
		return func(name string) bool { return slices.Contains(names, normal(name)) }
	}
	lists := slices.DeleteFunc(slices.Clone(o.lists), func(l list) bool {
		return len(l.path) > 0 && (isNamed(sideLists)(l.path[len(l.path)-1]) || slices.ContainsFunc(l.path[:len(l.path)-1], isNamed(metadataNames)))
	})
	if len(lists) == 0 {
		return nil
	}
	depth := len(slices.MinFunc(lists, func(a, b list) int { return len(a.path) - len(b.path) }).path)
	for _, keep := range []func(list) bool{
		func(l list) bool {
			return len(l.path) > 0 && len(l.path) <= depth+1 && !slices.ContainsFunc(l.path, func(name string) bool { return !isNamed(itemNames)(name) })
		},
		func(l list) bool { return len(l.path) == depth },
		func(l list) bool { return l.count > 0 },
	} {
		if kept := slices.DeleteFunc(slices.Clone(lists), func(l list) bool { return !keep(l) }); len(kept) > 0 {
			lists = kept
		}
	}
	slices.SortStableFunc(lists, func(a, b list) int { return cmp.Compare(b.count, a.count) })
	if lists[0].count == 0 {
		return lists[:1]
	}
	return lists
}

// facts holds what a reply says about its pages, by normal names.
type facts map[string]gjson.Result

// factsOf gathers the headers, and the values that are beside the items or in an object about paging.
// One that is inside such an object is also known by both names together, as "nexthref" is.
func (o *outline) factsOf(items []string, headers map[string]string) facts {
	found := facts{}
	add := func(name string, value gjson.Result) {
		if _, known := found[name]; !known {
			found[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		short := strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "x-"), "wp-"), "pagination-")
		add(normal(short), gjson.Result{Type: gjson.String, Str: headers[name]})
	}
	slices.SortStableFunc(o.scalars, func(a, b scalar) int { return len(a.path) - len(b.path) })
	for _, s := range o.scalars {
		parents, name := s.path[:len(s.path)-1], normal(s.path[len(s.path)-1])
		for enclosing := items; len(parents) > 0 && len(enclosing) > 1 && parents[0] == enclosing[0]; {
			parents, enclosing = parents[1:], enclosing[1:]
		}
		if slices.ContainsFunc(parents, func(parent string) bool { return !slices.Contains(metadataNames, normal(parent)) }) {
			continue
		}
		var parent string
		if len(parents) > 0 {
			parent = normal(parents[len(parents)-1])
			add(parent+name, s.value)
		}
		if !strings.HasPrefix(parent, "next") { // whose "page" or "offset" is not that of this page
			add(name, s.value)
		}
	}
	return found
}

// first returns the fact of the first name that the reply has, and whether it has any. Null counts as one.
func (f facts) first(names ...string) (value gjson.Result, found bool) {
	for _, name := range names {
		if value, found = f[name]; found {
			return value, true
		}
	}
	return value, false
}

// number returns the first of the facts that is a whole number.
func (f facts) number(names ...string) (int64, bool) {
	for _, name := range names {
		if number, ok := wholeNumber(f[name]); ok {
			return number, true
		}
	}
	return 0, false
}
