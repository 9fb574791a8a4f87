package vant

import (
	"strings"
	"testing"
	"time"
)

func settingsOf(text string, variables ...string) (Settings, error) {
	return parseSettings("config.ini", text, func(name string) string {
		for _, variable := range variables {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value
			}
		}
		return ""
	})
}

func TestSettings(t *testing.T) {
	got, err := settingsOf("\uFEFFmcp_port = 4000 # ours\r\n=== Vant ===\r\n# MCP_API_KEY=old\r\nMCP_API_KEY=${KEY}\r\nMCP_REQUIRE_API_KEY=false\r\n"+
		"TIMEOUT=\"5\"\r\nMCP_MAX_INPUT_SIZE=6\r\nMCP_MAX_CONCURRENT=7\r\nMCP_CIRCUIT_BREAK_THRESHOLD=8\r\nCIRCUIT_BREAK_WINDOW=9\r\nMAX_BURST=10\r\nMODEL_PATH=x",
		"KEY=a=b#c", "MCP_TIMEOUT=99", "MCP_MAX_CONCURRENT=70")
	want := Settings{
		Port: 4000, Key: "a=b#c", Timeout: 5 * time.Millisecond, MaxInputBytes: 6, MaxConcurrent: 70,
		BreakerThreshold: 8, BreakerWindow: 9 * time.Millisecond, PerSecond: 10, PerMinute: 60_000,
	}
	if got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, _ := settingsOf("MCP_PORT=1\nMCP_API_KEY=ini", "VANT_MCP_PORT=2", "VANT_MCP_API_KEY=env"); got.Port != 2 || got.Key != "env" {
		t.Errorf("the environment should win: %+v", got)
	}
	for _, nothing := range []string{`""`, `'' # yours`, "# put yours here", "#", "; optional"} {
		if got, err := settingsOf("MCP_API_KEY= " + nothing + "\nMCP_PORT=" + nothing); got.Key != "" || got.Open || got.Port != 3456 || err != nil {
			t.Errorf("%s gives %+v, %v", nothing, got, err)
		}
	}
	for text, want := range map[string]string{
		"\nMCP_PORT=http":         "config.ini:2: MCP_PORT must be a whole number",
		"MCP_MAX_CONCURRENT=0":    "from 1 to",
		"MCP_REQUIRE_API_KEY=off": "must be true or false",
	} {
		if _, err := settingsOf(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzOnlyAnExplicitFalseOpens(f *testing.F) {
	f.Add("MCP_REQUIRE_API_KEY=false\nMCP_API_KEY=")
	f.Add("MCP_REQUIRE_API_KEY=${UNSET}")
	f.Fuzz(func(t *testing.T, text string) {
		plain := strings.ToLower(strings.ReplaceAll(text, "\uFEFF", ""))
		if s, _ := settingsOf(text); s.Open && (s.Key != "" || !strings.Contains(plain, "false")) {
			t.Errorf("%q opens the server", text)
		}
	})
}
