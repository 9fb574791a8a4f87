package secrets

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

func TestWithoutFindsValuesAcrossReads(t *testing.T) {
	const value = "long-hidden-value"
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var text string
		for range random.IntN(60) {
			text += []string{value, value[:9], value[9:], " ", strings.Repeat("x", 500)}[random.IntN(5)]
		}
		for _, stream := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text)), iotest.DataErrReader(strings.NewReader(text))} {
			got, err := io.ReadAll(RedactReader(stream, [][]byte{[]byte(value)}))
			if err != nil || string(got) != strings.ReplaceAll(text, value, "[secret]") {
				t.Fatalf("%q gives %q, %v", text, got, err)
			}
		}
	}
}
