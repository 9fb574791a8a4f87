package source

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func TestAPauseDoublesUpToItsLongest(t *testing.T) {
	b := Backoff{First: time.Second, Longest: 5 * time.Second}
	if b.Left() != 0 {
		t.Errorf("a pause of %v before any failure", b.Left())
	}
	pauses := []time.Duration{b.Fail(), b.Fail(), b.Fail(), b.Fail(), b.Fail()}
	b.Reset()
	if pauses = append(pauses, b.Left(), b.Fail()); !slices.Equal(pauses, []time.Duration{1e9, 2e9, 4e9, 5e9, 5e9, 0, 1e9}) {
		t.Errorf("the pauses: %v", pauses)
	}
}

func TestACacheGivesOnlyWhatItWasGiven(t *testing.T) {
	type list struct {
		Tools []string `json:"tools"`
	}
	cache := CacheOf[list](home.Dir(t.TempDir()), "servers", "app")
	cache.Store("one", list{[]string{"echo"}})
	const stored = `{"version":1,"identity":"one","tools":["echo"]}`
	if text, _ := os.ReadFile(cache.path); string(text) != stored {
		t.Errorf("the file: %s", text)
	}
	for text, want := range map[string]bool{stored: true, stored[:40]: false, "": false, `{"version":2,"identity":"one"}`: false, `{"version":1,"identity":"two"}`: false} {
		if err := os.WriteFile(cache.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if content, found := cache.Load("one"); found != want || found != (len(content.Tools) == 1) {
			t.Errorf("%s: %v, %v", text, content, found)
		}
	}
}
