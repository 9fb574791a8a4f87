package results

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

func newDir(t testing.TB) (*spool.Dir, string) {
	path := t.TempDir()
	dir, err := spool.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return dir, path
}

func FuzzLiftLosesNothing(f *testing.F) {
	const result = `{"isError":false,"content":[{"text":"one\n\u00e9","type":"text"},{"type":"image","data":"AA"},7,` +
		`{"type":"resource","resource":{"uri":"u","text":"two"}}],"structuredContent":{"n":[1,2,3]},"_meta":{}}`
	for _, limit := range []uint8{0, 6, 11, 200} {
		f.Add([]byte(result), limit)
		f.Add([]byte(result[:70]), limit)
	}
	dir, path := newDir(f)
	f.Fuzz(func(t *testing.T, data []byte, limit uint8) {
		lifted, err := Lift(wire.ScanStream(iotest.OneByteReader(bytes.NewReader(data)), MaxDepth), dir, int(limit))
		defer func() {
			lifted.Release()
			if left, _ := os.ReadDir(path); len(left) > 0 {
				t.Fatalf("%d files are left", len(left))
			}
		}()
		var want, got any
		if !jsontext.Value(data).IsValid() || json.Unmarshal(data, &want) != nil || bytes.Count(data, []byte("[")) > 100 {
			return
		}
		if err != nil || json.Unmarshal(lifted.Wire, &got) != nil {
			t.Fatalf("%s: %v", data, err)
		}
		if len(lifted.Files) == 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s", data, lifted.Wire)
		}
		for name, whole := range map[string]string{
			catalog.TextPart: (&catalog.Result{Wire: data}).Text(), catalog.StructuredPart: gjson.GetBytes(data, catalog.StructuredPart).Raw,
		} {
			if file := lifted.Files[name]; file != nil {
				if stored, _ := os.ReadFile(file.Path); string(stored) != whole || len(stored) <= int(limit) {
					t.Fatalf("the %s of %s was stored as %q", name, data, stored)
				}
			}
		}
	})
}

func TestPiecesAddUpAtAnyLength(t *testing.T) {
	dir, _ := newDir(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var text, whole strings.Builder
		for range random.IntN(60) + 1 {
			text.WriteRune([]rune("aé☃😀\n")[random.IntN(5)])
		}
		file, _ := dir.Save(spool.Text, []byte(text.String()))
		for offset := int64(0); offset > 0 || whole.Len() == 0; {
			piece, err := Read(file, offset, random.IntN(12)+1)
			if err != nil || piece.Text == "" || piece.Text != strings.ToValidUTF8(piece.Text, "") {
				t.Fatalf("%q from %d: %+v, %v", text.String(), offset, piece, err)
			}
			whole.WriteString(piece.Text)
			offset = piece.NextOffset
		}
		if whole.String() != text.String() {
			t.Fatalf("%q was read as %q", text.String(), whole.String())
		}
	}
}

func TestSearchFindsEachMatchOnceAcrossBlocks(t *testing.T) {
	dir, _ := newDir(t)
	for _, separator := range []string{"\n", " "} { // lines, and one long line
		text := bytes.Repeat([]byte(strings.Repeat(".", 63)+separator), 3*searchBlock/64)
		places := []int{0, 5000, searchBlock - 1024, 2*searchBlock - 4, len(text) - 10}
		for i, at := range places {
			copy(text[at:], fmt.Sprint("needle", i))
		}
		file, _ := dir.Save(spool.Text, text)
		var found string
		for offset := int64(0); offset > 0 || found == ""; {
			piece, err := Search(t.Context(), file, `needle\d`, 0, offset, 1)
			if err != nil || len(piece.Matches) != 1 || !bytes.HasPrefix(text[piece.Offset:], []byte(piece.Text)) {
				t.Fatalf("from %d: %+v, %v", offset, piece, err)
			}
			found, offset = found+strings.Trim(piece.Text, ". "), piece.NextOffset
		}
		if found != "needle0needle1needle2needle3needle4" {
			t.Errorf("with %q: found %s", separator, found)
		}
	}
}
