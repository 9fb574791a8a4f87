//go:build unix

package bridge

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func requireOwnerOnly(t *testing.T, path string) {
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
}

func TestAPipeIsNoAnnouncement(t *testing.T) {
	folder := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(folder, "a.json"), 0o600); err != nil {
		t.Fatal(err)
	}
	if found := Announcements(folder); len(found) > 0 {
		t.Errorf("found %v", found)
	}
}

func TestAStalledHostRunsNothingLate(t *testing.T) {
	host := startCore(t, Timeouts{Silence: time.Minute})
	mustEval(t, host, "1")
	host.timeouts.Silence, host.callStream.timeout = 200*time.Millisecond, 200*time.Millisecond
	_ = syscall.Kill(host.PID, syscall.SIGSTOP)
	until(t, "the host has stopped", func() bool {
		_, err := host.Ping(t.Context())
		return err != nil
	})
	_, err := host.Call(t.Context(), evalRequest("server.ran = True", 60))
	_ = syscall.Kill(host.PID, syscall.SIGCONT)
	host.timeouts.Silence = time.Minute
	if err == nil {
		t.Fatal("a stopped host answered")
	}
	if got := gjson.GetBytes(failure.From(err).Envelope(), "error.[token,evidence.link,evidence.outcome]").Raw; got != `["BridgeUnavailable","ping","did_not_run"]` {
		t.Error(got)
	}
	if mustEval(t, host, "hasattr(server, 'ran')").Bool() {
		t.Error("the call ran after all")
	}
}
