package chaos

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/image/bmp"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
)

const (
	renderSeconds = 30
	// bitmapStart is how the base64 of any BMP begins.
	bitmapStart = "Qk"
)

// Picture returns what Vantage shows.
func (c *Client) Picture(ctx context.Context, samples int) (image.Image, error) {
	reply, err := c.command(ctx, renderSeconds*time.Second+quickWait,
		map[string]any{"command": "getImage", "minimumSamples": samples, "timeoutSeconds": renderSeconds})
	if err != nil {
		return nil, err
	}
	shown, err := decode(reply)
	if err != nil {
		return nil, failure.New(failure.ToolFailed, "Chaos Vantage sent no picture (%v): %.200q", err, reply).
			WithNext("Open a scene first.")
	}
	return shown, nil
}

// decode finds the bitmap in a reply. No source says whether it is the whole body or a member, or which.
func decode(reply []byte) (image.Image, error) {
	text := string(reply)
	if gjson.Valid(text) {
		gjson.Parse(text).ForEach(func(_, member gjson.Result) bool {
			text = member.Str
			return !strings.HasPrefix(text, bitmapStart)
		})
	}
	bitmap, err := base64.StdEncoding.DecodeString(strings.TrimRight(text, "\x00"))
	if err != nil {
		return nil, err
	}
	config, err := bmp.DecodeConfig(bytes.NewReader(bitmap))
	if err != nil {
		return nil, err
	}
	if pixels := config.Width * config.Height; pixels == 0 || pixels > min(picture.MaxPixels, 8*len(bitmap)) {
		return nil, image.ErrFormat
	}
	return bmp.Decode(bytes.NewReader(bitmap))
}
