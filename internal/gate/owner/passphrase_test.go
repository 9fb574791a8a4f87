package owner

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// setQuickPassphrase sets "right one", with a hash that costs nothing.
func setQuickPassphrase(t *testing.T, p *Passphrase) {
	t.Helper()
	quick := storedPassphrase{Version: 1, Rounds: 1, Salt: "salt"}
	quick.Hash, _ = quick.hash("right one")
	if err := home.WriteJSON(p.Home.Path(passphraseFile), quick); err != nil {
		t.Fatal(err)
	}
}

func TestGuessingIsLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Passphrase{Home: home.Dir(t.TempDir())}
		setQuickPassphrase(t, p)
		for range freeAttempts {
			if p.Check("wrong") == nil {
				t.Fatal("a wrong passphrase passed")
			}
		}
		if p.Check("right one") == nil {
			t.Error("an attempt was taken during the lockout")
		}
		time.Sleep(firstLockout)
		if err := p.Check("right one"); err != nil {
			t.Error(err)
		}
	})
}

func TestADamagedFileLetsNobodyIn(t *testing.T) {
	for _, damaged := range []string{"", "{}", `{"version":1,"hash":""}`, `{"version":2}`} {
		p := &Passphrase{Home: home.Dir(t.TempDir())}
		if err := os.WriteFile(p.Home.Path(passphraseFile), []byte(damaged), 0o600); err != nil {
			t.Fatal(err)
		}
		if p.Check("") == nil || p.Set("", "a new passphrase") == nil {
			t.Errorf("%q let someone in", damaged)
		}
	}
}

// A time without a monotonic reading would follow the wall clock. In a synctest bubble, none has one.
func TestTheLockoutIsMonotonic(t *testing.T) {
	p := &Passphrase{Home: home.Dir(t.TempDir())}
	setQuickPassphrase(t, p)
	for range freeAttempts {
		p.Check("wrong") //nolint:errcheck // it is wrong
	}
	if !strings.Contains(p.lockedUntil.String(), " m=") {
		t.Errorf("the lockout ends at %v by the wall clock", p.lockedUntil)
	}
}
