package script

import (
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// pictures keeps track of those that a script's calls gave, and of those that it has shown.
type pictures struct {
	wereGiven atomic.Bool
	shown     []catalog.Image
	tally     protocol.PictureTally
}

// beside returns the payload of the frame that goes before a call's value, or nil if the result has no pictures.
func (p *pictures) beside(result *catalog.Result) []byte {
	encoded := result.Pictures()
	if len(encoded) == 0 {
		return nil
	}
	p.wereGiven.Store(true)
	payload, _ := rawjson.Marshal(encoded)
	return payload
}

func (p *pictures) show(data []byte) error {
	if !p.tally.Add(data) {
		return errors.New("it showed too many pictures")
	}
	p.shown = append(p.shown, catalog.Image{MIMEType: http.DetectContentType(data), Data: data})
	return nil
}

// note keeps the agent from believing that it has looked at a picture.
func (p *pictures) note() string {
	if p.wereGiven.Load() && len(p.shown) == 0 {
		return "A call gave a picture, which you have not seen. To see it, pass the call's value to show(value)."
	}
	return ""
}
