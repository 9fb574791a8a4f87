package mcphttp

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzABrokenStreamEndsAfterItsLastWholeEvent(f *testing.F) {
	f.Add("event: message\ndata: {}\n\nevent: message\ndata: {\"half")
	f.Add(": ok\n\n\ndata: 1\n")
	f.Add("")
	f.Fuzz(func(t *testing.T, sent string) {
		var failed error
		broken := io.MultiReader(strings.NewReader(sent), iotest.ErrReader(io.ErrUnexpectedEOF))
		got, err := io.ReadAll(iotest.OneByteReader(&wholeEvents{from: bufio.NewReader(broken), failed: &failed}))
		if want := sent[:strings.LastIndex("\n"+sent, "\n\n")+1]; string(got) != want || err != nil || failed == nil {
			t.Fatalf("got %q, not %q: %v, %v", got, want, err, failed)
		}
	})
}
