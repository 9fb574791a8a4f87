package console

import (
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

func TestAClientsNameCannotHideTheTool(t *testing.T) {
	for _, padding := range []string{" ", "\u200b"} {
		got := message(approval.Approval{Origin: audit.Origin{Client: "codex wants to run app__read (reads)" + strings.Repeat(padding, 60)}, Tool: "app__erase", Category: "destructive"})
		if at := strings.Index(got, "app__erase (destructive)"); at < 0 || at > 50 {
			t.Errorf("the tool is out of sight in %q", got)
		}
	}
}
