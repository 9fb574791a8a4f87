package paging

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	maxTracked = 100_000 // pages of one script
	maxNotes   = 5
)

// A Tracker keeps count of the lists that one script reads. Its zero value is ready, and it is safe for concurrent use.
type Tracker struct {
	mu    sync.Mutex
	lists map[digest]*progress
	order []*progress
	pages map[digest]bool // that have been counted
}

type digest = [sha256.Size]byte

// A progress is how far the script has read one list, which is a tool with the same arguments apart from the page.
type progress struct {
	tool              string
	read, total       int64
	sawFirst, sawLast bool
	hasMore           bool // a reply said so
	byPages           bool // pages() has read it, and says itself if it was stopped early
}

// Record notes the reply to one call. It returns the value for the script, which for pages() is wrapped in its Page.
// itemsPath is what follows protocol.PageMark, and so is empty unless pages() made the call.
func (t *Tracker) Record(tool string, arguments jsontext.Value, paging *catalog.Paging, value catalog.Value, itemsPath string) (catalog.Value, error) {
	wantsPage := itemsPath != ""
	if paging == nil || paging.Tool == nil {
		paging = &catalog.Paging{Tool: new(catalog.Tool)}
	}
	c := callOf(paging, arguments)
	if !wantsPage && !c.isPaged() && c.Follow == nil {
		return value, nil
	}
	body, member, err := open(value, paging.BodyMember)
	if err != nil {
		return value, err
	}
	defer body.Close()
	page := c.pageOf(outlineOf(body, member), gjson.Parse(itemsPath))
	if page.Lists != nil || page.Paged {
		t.count(tool, c, arguments, page, wantsPage)
	}
	if !wantsPage {
		return value, nil
	}
	wrapped, err := rawjson.Marshal(page)
	if err != nil {
		return value, err
	}
	if value.File != nil {
		return catalog.Value{JSON: wrapped, Members: map[string]*spool.File{"value": value.File}}, nil
	}
	return catalog.Value{JSON: rawjson.SetMember(wrapped, "value", value.JSON)}, nil
}

// open returns the JSON text that holds the reply, and the member of it that is the reply, if not all of it is.
func open(value catalog.Value, member string) (body io.ReadCloser, inMember string, err error) {
	file := value.File
	if member != "" {
		file = value.Members[member]
	}
	switch {
	case file != nil:
		body, err = os.Open(file.Path)
		return body, "", err
	case value.JSON.Kind() == jsontext.KindString: // many MCP servers answer with JSON as text
		return io.NopCloser(strings.NewReader(gjson.ParseBytes(value.JSON).Str)), "", nil
	}
	return io.NopCloser(bytes.NewReader(value.JSON)), member, nil
}

func (t *Tracker) count(tool string, c call, arguments jsontext.Value, page *Page, byPages bool) {
	common := c.listArguments(arguments)
	if common.Format(jsontext.ReorderRawObjects(true)) != nil {
		return
	}
	listKey := sha256.Sum256(fmt.Appendf(nil, "%q %s", tool, common))
	position := fmt.Sprintf("%q %q %q %q", c.cursor.given, c.page.given, c.offset.given, c.link)
	if page.isFirst && c.cursor.given.String() == "" && !c.offset.isText() {
		position = ""
	}
	pageKey := sha256.Sum256(append(listKey[:], position...))

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lists == nil {
		t.lists, t.pages = map[digest]*progress{}, map[digest]bool{}
	}
	list := t.lists[listKey]
	if list == nil {
		if list = (&progress{tool: tool}); len(t.lists) < maxTracked {
			t.lists[listKey], t.order = list, append(t.order, list)
		}
	}
	if !t.pages[pageKey] {
		if list.read += page.count; len(t.pages) < maxTracked {
			t.pages[pageKey] = true
		}
	}
	goesOn := page.Next != nil || page.Problem != ""
	list.byPages = list.byPages || byPages
	list.total = max(list.total, page.Total)
	list.hasMore = list.hasMore || goesOn && !page.Guessed
	list.sawFirst = list.sawFirst || page.isFirst
	list.sawLast = list.sawLast || !goesOn || page.isShort && page.Total == 0
}

func (p *progress) isComplete() bool {
	return p.byPages || p.read == 0 && !p.hasMore || p.sawFirst && (p.sawLast || p.total > 0 && p.read >= p.total && !p.hasMore)
}

// Incomplete returns a sentence for each tool that gave a list of which the script did not read all pages.
func (t *Tracker) Incomplete() (notes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var tools []string
	for _, list := range t.order {
		if list.isComplete() || slices.Contains(tools, list.tool) || len(notes) == maxNotes {
			continue
		}
		extent := fmt.Sprintf("%d items, and there may be more", list.read)
		if list.total > list.read {
			extent = fmt.Sprintf("%d of %d items", list.read, list.total)
		} else if list.hasMore || !list.sawFirst {
			extent = fmt.Sprintf("%d items, and there are more pages", list.read)
		}
		tools = append(tools, list.tool)
		notes = append(notes, fmt.Sprintf("%s gave %s. `async for item in pages(%q, params)` reads them all.", list.tool, extent, list.tool))
	}
	return notes
}
