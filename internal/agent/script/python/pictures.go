package python

import (
	"fmt"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
)

// show sends a picture for the script's answer, or returns why it cannot. The picture is checked here,
// so that a bad one fails on the script's own line, and the work counts as the script's CPU time.
func (p *Interpreter) show(data []byte) (refusal []byte) {
	p.checkLimits()
	if p.shown.Count == protocol.MaxPictures {
		return fmt.Appendf(nil, "an answer holds at most %d pictures", protocol.MaxPictures)
	}
	data, err := picture.ForModel(data)
	if err != nil {
		return fmt.Appendf(nil, "that is not a whole PNG, JPEG, GIF, WebP or BMP picture (%v)", err)
	}
	if !p.shown.Add(data) {
		return fmt.Appendf(nil, "the pictures of an answer take at most %d MiB together", protocol.MaxPictureBytes>>20)
	}
	p.job.Send(protocol.Frame{Kind: protocol.Show, Payload: data})
	return nil
}
