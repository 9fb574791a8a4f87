package chaos

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"image/png"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/image/bmp"
	"golang.org/x/image/draw"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const (
	renderSeconds = 30
	maxPixels     = 64 << 20
	// bitmapStart is how the base64 of any BMP begins.
	bitmapStart = "Qk"
)

// Picture returns what Vantage shows as a PNG, scaled down to at most longest pixels a side.
func (c *Client) Picture(ctx context.Context, samples, longest int) ([]byte, image.Point, error) {
	reply, err := c.command(ctx, renderSeconds*time.Second+quickWait,
		map[string]any{"command": "getImage", "minimumSamples": samples, "timeoutSeconds": renderSeconds})
	if err != nil {
		return nil, image.Point{}, err
	}
	picture, err := decode(reply)
	if err != nil {
		return nil, image.Point{}, failure.New(failure.ToolFailed, "Chaos Vantage sent no picture (%v): %.200q", err, reply).
			WithNext("Open a scene first.")
	}
	size := picture.Bounds().Size()
	if side := max(size.X, size.Y); side > longest {
		size = image.Pt(max(1, size.X*longest/side), max(1, size.Y*longest/side))
		small := image.NewRGBA(image.Rectangle{Max: size})
		draw.BiLinear.Scale(small, small.Rect, picture, picture.Bounds(), draw.Src, nil)
		picture = small
	}
	var encoded bytes.Buffer
	err = png.Encode(&encoded, picture)
	return encoded.Bytes(), size, err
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
	if pixels := config.Width * config.Height; pixels == 0 || pixels > min(maxPixels, 8*len(bitmap)) {
		return nil, image.ErrFormat
	}
	return bmp.Decode(bytes.NewReader(bitmap))
}
