package python

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/wasm"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestModuleHashIsCurrent(t *testing.T) {
	original, _, err := pyodide.Unpack(filepath.Dir(testkit.Need(t, "python/"+pyodide.Archive)))
	if err != nil {
		t.Fatal(err)
	}
	module, _, err := wasm.Rewrite(original, exports())
	if err != nil {
		t.Fatal(err)
	}
	if sum := sha256.Sum256(module); hex.EncodeToString(sum[:]) != moduleSHA256 {
		t.Errorf("set moduleSHA256 to %x, or users keep the engine that they have cached", sum)
	}
}

func TestDamagedBundleIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bundle")
	if err := writeBundle(path, []byte("image"), []byte("library"), []byte("module"), nil); err != nil {
		t.Fatal(err)
	}
	stored, module, err := openBundle(path)
	if err != nil || string(module) != "module" || stored.image.Size() != 5 || stored.library.Size() != 7 {
		t.Fatalf("got %q, %v", module, err)
	}
	stored.file.Close()
	whole, _ := os.ReadFile(path)
	for index := range whole {
		flipped := append([]byte{}, whole...)
		flipped[index] ^= 1
		for _, damaged := range [][]byte{whole[:index], flipped} {
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, _, err := openBundle(path); err == nil {
				t.Errorf("%q was accepted", damaged)
			}
		}
	}
}

func TestAnUpgradeIsClaimedOnce(t *testing.T) {
	cache := t.TempDir()
	if ClaimUpgrade(cache) {
		t.Error("a cache that was never filled needs an upgrade")
	}
	if err := os.WriteFile(filepath.Join(cache, "bundle-0123456789abcdef"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if first, second := ClaimUpgrade(cache), ClaimUpgrade(cache); !first || second {
		t.Errorf("the claims gave %t and %t", first, second)
	}
}
