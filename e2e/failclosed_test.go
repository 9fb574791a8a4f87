package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAConfigThatIsCutShortOrGoneLoosensNothing(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	fake := p.Fake("app")
	whole, path := fake.Table+"[policy]\npreset = 'read-only'\n", filepath.Join(p.Home, "config.toml")
	p.Configure("%s", whole)
	c := p.Connect()
	saveInPlace := func(text string) func() error {
		return func() error { return os.WriteFile(path, []byte(text), 0o600) }
	}
	for why, harm := range map[string]func() error{
		"has no settings":        saveInPlace(""),
		"is missing":             func() error { return os.Rename(path, path+".away") },
		"has lost policy.preset": saveInPlace("# an edit\n" + fake.Table + "[policy]\n"),
	} {
		if err := harm(); err != nil {
			t.Fatal(err)
		}
		for range 2 { // the hub that ran, then a new one
			wantText(t, p.Run("status"), "preset read-only", "The last good settings are in use", why, "vantage-mcp config accept")
			c.Fails("denied_by_policy", "vant_set_memory", `{"file":"note","content":"x"}`)
			c.Must("app__echo", `{"text":"its servers stay"}`)
			p.Run("stop")
		}
		wantText(t, p.Try("", "add", "other", "--", "true").Stderr, why)
		p.Configure("%s", whole)
		wantNoText(t, p.Run("status"), "last good")
	}

	p.Configure("")
	wantText(t, p.Run("config", "accept"), "preset standard")
	c.Must("vant_set_memory", `{"file":"note","content":"x"}`)
	p.Run("stop")
	wantNoText(t, p.Run("status"), "last good", "read-only")
}

func TestAStalledSaveIsAppliedOnlyWhenItEnds(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is known to tell who has a file open")
	}
	t.Parallel()
	p := testkit.NewProduct(t)
	fake := p.Fake("app")
	p.Configure("[policy]\npreset = 'read-only'\n%s", fake.Table)
	c := p.Connect()
	editor, err := os.Create(filepath.Join(p.Home, "config.toml"))
	if err != nil {
		t.Fatal(err)
	}
	defer editor.Close()
	for _, part := range []string{fake.Table, "[policy]\npreset = 'trusted'\n", "writes = 'deny'\n"} {
		if _, err := editor.WriteString(part); err != nil {
			t.Fatal(err)
		}
		wantText(t, p.Run("status"), "preset read-only", "still open")
		c.Fails("denied_by_policy", "app__write", nil)
		p.Run("stop")
	}
	c.Must("vantage_status", nil)
	editor.Close()
	testkit.Await(t, "the new settings", func() bool { return c.Must("vantage_status", nil).Get("preset").Str == "trusted" })
	c.Fails("denied_by_policy", "app__write", nil)
}

func TestAConfigThatWasCutShortCanBeRestored(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	const whole = "hot_set = true\n[policy]\npreset = 'read-only' # on purpose\n"
	p.Configure(whole)
	p.Run("status")
	p.Configure("hot_set = true\n")
	wantText(t, p.Try("", "status", "--json").Stdout, "config restore")
	wantText(t, p.Run("config", "restore"), "config.toml.replaced")
	wantEqual(t, "the file", configText(p), whole)
	wantNoText(t, p.Run("status", "--json"), "config_error")
}
