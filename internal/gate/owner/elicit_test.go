package owner

import (
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
)

func TestAQuestionHasTheAgentsTextOnlyAsCode(t *testing.T) {
	const text = "```\n[harmless](HIDDEN)\r\n\n<!-- HIDDEN\u2800 -->"
	asked := question(approval.Approval{Tool: "app__write", Arguments: []byte(`{"a":"[harmless](HIDDEN)"}`), Attachment: text, Script: text})
	for line := range strings.Lines(asked) {
		if strings.Contains(line, "HIDDEN") && !strings.HasPrefix(line, "    ") || strings.ContainsAny(line, "\r\u2800") {
			t.Errorf("a client could hide part of %q", line)
		}
	}
	if shown := strings.Count(asked, "HIDDEN"); shown != 5 {
		t.Errorf("%d of 5 are shown in %s", shown, asked)
	}
}
