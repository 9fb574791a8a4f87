package results

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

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
