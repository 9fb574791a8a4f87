package scene

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

const (
	referenceRoot  = "vantage://reference/"
	referenceIndex = referenceRoot + "index"
	markdown       = "text/markdown"
)

type referenceArguments struct {
	URI   string `json:"uri,omitzero" jsonschema:"Such as vantage://reference/types/Camera/lens; default the index"`
	Query string `json:"query,omitzero" jsonschema:"Words to search for instead"`
	hostArgument
}

func (d *bridgeDriver) referenceTool() *catalog.Tool {
	return catalog.NewTool("vantage_reference", catalog.Reads,
		"Look up Blender's Python API (bpy documentation) for the running version: types, members, operators and value shapes.",
		forward[referenceArguments](d, "reference", 0))
}

// Resources lists the index of the reference, if the kind of host has one.
func (s *Source) Resources() []catalog.Resource {
	if _, ok := s.driver.(*bridgeDriver); !ok {
		return nil
	}
	return []catalog.Resource{{
		URI: referenceIndex, Name: "Scene reference", MIMEType: markdown,
		Description: "Types, members, operators and value shapes of the running 3D host",
	}}
}

// ReadResource has the caller's host write a page of the reference.
func (s *Source) ReadResource(ctx context.Context, caller *catalog.Caller, uri string) (mimeType, text string, err error) {
	d, ok := s.driver.(*bridgeDriver)
	if !ok || !strings.HasPrefix(uri, referenceRoot) {
		return "", "", catalog.ErrNoResource
	}
	host, _, err := d.hosts.pick(ctx, caller.Agent, 0)
	if err != nil {
		if uri == referenceIndex { // The index is always listed, so it has to be readable without a host.
			return markdown, "# Scene reference\n\nThe running host writes these pages, but " + err.Error() + ".\n\n" + instructions, nil
		}
		return "", "", err
	}
	params, err := rawjson.Marshal(referenceArguments{URI: uri})
	if err != nil {
		return "", "", err
	}
	page, err := host.Call(ctx, bridge.Request{Method: "reference", Params: params})
	if err != nil {
		return "", "", err
	}
	return markdown, gjson.GetBytes(page.Object, "text").Str, nil
}
