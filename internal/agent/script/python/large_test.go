package python

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
)

// checkRebuilt takes a value apart with tiny pieces, puts it together as Python would, and compares.
func checkRebuilt(t *testing.T, encoded []byte, pieceSize int) {
	t.Helper()
	var want, got any
	if json.Unmarshal(encoded, &want) != nil || strings.Contains(string(encoded), placeholder) {
		t.Skip()
	}
	v := newLargeValue(func() {})
	v.longString, v.buffer = 24, make([]byte, pieceSize)
	if err := v.open(protocol.Files{JSON: encoded}); err != nil {
		t.Fatal(err)
	}
	var texts []string
	for _, text := range v.texts {
		filled := make([]byte, text.size())
		if err := v.fill(text, filled); err != nil {
			t.Fatal(err)
		}
		var characters []rune
		for ; len(filled) > 0; filled = filled[text.width():] {
			var padded [4]byte
			copy(padded[:], filled[:text.width()])
			characters = append(characters, rune(binary.LittleEndian.Uint32(padded[:])))
		}
		texts = append(texts, string(characters))
	}
	var rebuilt []byte
	for index, part := range strings.Split(texts[0], placeholder) {
		if index > 0 {
			rebuilt, _ = jsontext.AppendQuote(rebuilt, texts[index])
		}
		rebuilt = append(rebuilt, part...)
	}
	if err := json.Unmarshal(rebuilt, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("with pieces of %d, %s became %s (%v)", pieceSize, encoded, rebuilt, err)
	}
}

func TestLargeValuesSurviveAnySplit(t *testing.T) {
	high, low := utf16.EncodeRune('😀')
	atoms := []string{"a", "udc00", ":", "é", "漢", "😀", `\\`, `\"`, `\n`, `\u00e9`, fmt.Sprintf(`\u%x\u%X`, high, low), `\udbff\udfff`}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var built strings.Builder
		choices := []int{random.IntN(len(atoms)), random.IntN(len(atoms)), random.IntN(len(atoms))}
		for range random.IntN(60) {
			built.WriteString(atoms[choices[random.IntN(3)]])
		}
		return built.String()
	}
	for range 3000 {
		checkRebuilt(t, fmt.Appendf(nil, `{"k%s" : ["%s",1,"%s"],"last":"%s"}`, text(), text(), text(), text()), 32+random.IntN(40))
	}
}

func FuzzLargeValue(f *testing.F) {
	f.Add([]byte(`{"a long name of a member here": ["\\\\\\\\\\\\\\\\\\\\\\\\\\\\\"\ud83d\ude00 and more text", 1]}`), uint8(0))
	f.Fuzz(func(t *testing.T, encoded []byte, extra uint8) { checkRebuilt(t, encoded, 32+int(extra)) })
}
