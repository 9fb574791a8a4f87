package mcpserver

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const (
	maxListed = 50_000
	// maxEmptyPages ends a list that has a new cursor on every page, and nothing else.
	maxEmptyPages = 20
)

// list returns the items on every page of a list. A flaw in the paging costs only the pages that cannot be had.
func (s *session) list(ctx context.Context, method, member string) (items []jsontext.Value, err error) {
	cursors, seen, size, emptyPages := map[string]bool{}, map[string]bool{}, 0, 0
	for params := jsontext.Value("{}"); ; {
		page, err := s.request(ctx, method, params, requestOptions{})
		if _, refused := errors.AsType[*jsonrpc.Error](err); refused && len(cursors) > 0 {
			s.noteRepair("it refuses its own cursor, so only the first pages of its %s are listed", member)
			return items, nil
		} else if err != nil {
			return nil, err
		}
		page.Release()
		listed, before := gjson.GetBytes(page.Wire, member).Array(), len(items)
		for _, item := range listed {
			if seen[item.Raw] {
				s.noteRepair("it lists the same %s more than once, and each is kept once", member)
				continue
			}
			seen[item.Raw], items = true, append(items, jsontext.Value(item.Raw))
		}
		if emptyPages++; len(items) > before {
			emptyPages = 0
		}
		cursor := gjson.GetBytes(page.Wire, "nextCursor")
		switch size += len(page.Wire); {
		case len(items) > maxListed || size > wire.MaxMessage:
			return nil, fmt.Errorf("it lists more than %d %s, or more than %d MiB of them", maxListed, member, wire.MaxMessage>>20)
		case cursor.Str == "" && cursor.Type != gjson.Number:
			return items, nil
		case cursors[cursor.Raw] || emptyPages >= maxEmptyPages:
			s.noteRepair("its list of %s never ends, and is read until it brings nothing new", member)
			return items, nil
		}
		cursors[cursor.Raw], params = true, rawjson.SetMember(params, "cursor", jsontext.Value(cursor.Raw))
	}
}
