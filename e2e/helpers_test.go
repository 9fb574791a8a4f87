package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// racing returns a product that, under -race, fails the test if the detector finds anything in any of its processes.
func racing(t *testing.T) *testkit.Product {
	t.Helper()
	if !testkit.HasRaceDetector() {
		return testkit.NewProduct(t)
	}
	return testkit.NewProductOf(t, testkit.Build(t, "cmd/vantage-mcp", "-race"))
}

// withFake returns a client of a hub with one fake server, app. Settings go before its table.
func withFake(t *testing.T, settings string, flags ...string) (*testkit.Product, testkit.Fake, *testkit.Client) {
	t.Helper()
	p := racing(t)
	fake := p.Fake("app", flags...)
	p.Configure("%s\n%s", settings, fake.Table)
	c := p.Connect()
	c.Must("app__echo", `{"text":"up"}`)
	return p, fake, c
}

func wantEqual[Value comparable](t *testing.T, what string, got, want Value) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.2000s, want %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in: %.3000s", part, text)
		}
	}
}

func wantNoText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in: %.3000s", part, text)
		}
	}
}

func wantAbsent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); err == nil {
		t.Errorf("%s exists", path)
	}
}
