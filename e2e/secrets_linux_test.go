package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// The keychain is the credential store of the tests' own Wine, which takes 2,560 bytes as that of Windows does.
func TestALargeSecretIsSealedOnWindows(t *testing.T) {
	t.Parallel()
	wine, prefix := testkit.Need(t, "wine"), testkit.Need(t, "wine-prefix")
	p, built := testkit.NewProduct(t), t.TempDir()
	inCheckout(t, []string{"GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0"}, "go", "build", "-o", built, "./cmd/vantage-mcp", "./internal/testkit/fakeserver")
	p.Env = append(p.Env, "WINEPREFIX="+prefix, "WINEDEBUG=-all", "VANTAGE_KEYCHAIN=")
	p.Program = p.WriteFile("launch", "#!/bin/sh\nVANTAGE_HOME=Z:$VANTAGE_HOME exec '"+wine+"' 'Z:"+filepath.Join(built, "vantage-mcp.exe")+"' \"$@\"\n")
	p.Output("chmod", "+x", p.Program)

	large := strings.Repeat("hunter2-", 500)
	wantText(t, p.RunWith(large, "secret", "large"), "Stored in the keychain")
	wantNoText(t, readUserFile(p, ".vantage-mcp/secrets.json"), "hunter2")
	p.Run("add", "app", "--env", "KEY=${secret:large}", "--", "Z:"+filepath.Join(built, "fakeserver.exe"))
	wantText(t, p.Run("call", "app__environment"), "KEY="+large)
}
