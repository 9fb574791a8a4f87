package results

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
)

// noise returns a PNG that cannot be compressed.
func noise(t *testing.T, side int) []byte {
	pixels := image.NewNRGBA(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{byte(side)}).Read(pixels.Pix)
	encoded, err := picture.PNG(pixels)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestAnswersWithPicturesFitEveryClient(t *testing.T) {
	dir, _ := newDir(t)
	store := &Store{Dir: dir, Limit: func() int { return 32 << 10 }}
	small, medium, large := noise(t, 16), noise(t, 300), noise(t, 1200)
	encode := base64.StdEncoding.EncodeToString
	imageBlock := func(data []byte) string {
		return fmt.Sprintf(`{"type":"image","mimeType":"image/png","data":%q}`, encode(data))
	}
	fromServer := func(blocks ...string) *catalog.Result {
		return &catalog.Result{Wire: jsontext.Value(`{"content":[{"type":"text","text":"{}"},` + strings.Join(blocks, ",") + `]}`)}
	}
	unreadable := bytes.Repeat([]byte("no picture"), 200_000)
	for name, test := range map[string]struct {
		result *catalog.Result
		types  string
		kept   []byte
	}{
		"of a built-in tool": {&catalog.Result{Object: jsontext.Value("{}"), Images: []catalog.Image{{MIMEType: "image/png", Data: large}}}, "text image text", large},
		"that fits":          {fromServer(imageBlock(medium)), "text image", nil},
		"beside a small one": {fromServer(imageBlock(large), imageBlock(small)), "text image text image", large},
		"among its like":     {fromServer(imageBlock(medium), imageBlock(medium), imageBlock(medium)), "text image text image text image", medium},
		"in a resource":      {fromServer(fmt.Sprintf(`{"type":"resource","resource":{"uri":"a:b","mimeType":"image/png","blob":%q}}`, encode(large))), "text resource text", large},
		"that is unreadable": {fromServer(imageBlock(unreadable)), "text text", unreadable},
	} {
		answer := store.Present("ada", test.result, nil)
		if len(answer) > maxAnswer || !answer.IsValid() {
			t.Fatalf("a picture %s: the answer has %d bytes: %.200s", name, len(answer), answer)
		}
		var types []string
		var kept []byte
		for _, block := range gjson.GetBytes(answer, "content").Array() {
			types = append(types, block.Get("type").Str)
			if _, path, found := strings.Cut(block.Get("text").Str, "kept at "); found {
				kept, _ = os.ReadFile(path)
			}
			if encoded := block.Get("data").Str + block.Get("resource.blob").Str; encoded != "" {
				data, _ := base64.StdEncoding.DecodeString(encoded)
				if _, format, err := image.Decode(bytes.NewReader(data)); err != nil || !strings.Contains(block.Raw, `"image/`+format+`"`) {
					t.Errorf("a picture %s: it is %s (%v) in %.100s", name, format, err, block.Raw)
				}
			}
		}
		if bytes.Count(answer, []byte("300x300")) > bytes.Count(answer, []byte("To fit")) {
			t.Errorf("a picture %s: a note repeats its unchanged size", name)
		}
		if got := strings.Join(types, " "); got != test.types || !bytes.Equal(kept, test.kept) {
			t.Errorf("a picture %s: the blocks are %q and %d bytes are kept, want %q and %d", name, got, len(kept), test.types, len(test.kept))
		}
	}
}
