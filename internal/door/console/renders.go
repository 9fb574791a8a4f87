package console

import (
	"strconv"

	"github.com/vantage-mcp/vantage-mcp/internal/source/scene"
)

func (c *Console) scene() (*scene.Source, error) {
	src, err := c.src(scene.Name)
	if err != nil {
		return nil, err
	}
	return src.Source.(*scene.Source), nil
}

func (c *Console) showRenders(request) (any, error) {
	source, err := c.scene()
	if err != nil {
		return nil, err
	}
	return source.Renders(), nil
}

// showFrame sends a small copy of a frame that a render has finished.
func (c *Console) showFrame(r request) (any, error) {
	source, err := c.scene()
	if err != nil {
		return nil, err
	}
	index, err := strconv.Atoi(r.URL.Query().Get("index"))
	if err != nil {
		return nil, err
	}
	thumbnail, err := source.Thumbnail(r.URL.Query().Get("render"), index)
	if err != nil {
		return nil, err
	}
	r.response.Header().Set("Content-Type", "image/jpeg")
	r.response.Write(thumbnail) //nolint:errcheck // The browser has left.
	return answered{}, nil
}
