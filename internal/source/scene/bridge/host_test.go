package bridge

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func TestACallWaitsForAsLongAsTheLineMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := &Host{timeouts: Timeouts{Busy: 30 * time.Second}, turn: make(chan struct{}, 1)}
		began, outcomes := time.Now(), make(chan error, 4)
		for range cap(outcomes) {
			go func() { outcomes <- host.awaitTurn(t.Context()) }()
		}
		for range 2 {
			time.Sleep(20 * time.Second)
			<-host.turn
		}
		for i := range cap(outcomes) {
			if err := <-outcomes; failure.Is(err, failure.BridgePipeBusy) != (i == 3) {
				t.Errorf("call %d: %v", i, err)
			}
		}
		if waited := time.Since(began); waited != 70*time.Second {
			t.Errorf("the last call waited for %v", waited)
		}
	})
}

func FuzzGreeting(f *testing.F) {
	const greeting = `{"bridge":"vantage","protocol":1}`
	f.Add(frame([]byte(greeting)))
	f.Add(bytes.Replace(frame([]byte(greeting)), []byte{jsonFrame}, []byte{chunkFrame}, 1))
	f.Add(frame([]byte(`{"bridge":"vantage","protocol":2}`)))
	host := &Host{Announcement: Announcement{PID: os.Getpid()}, closed: make(chan struct{})}
	close(host.closed) // spares each failure its wait for the host's end
	f.Fuzz(func(t *testing.T, data []byte) {
		s := feed(string(data), 64, true)
		defer s.conn.Close()
		if err := host.awaitGreeting(s); err != nil {
			if !failure.Is(err, failure.BridgeUnavailable) {
				t.Errorf("got %v", err)
			}
		} else if data[headerBytes-1] != jsonFrame || !gjson.GetBytes(data[headerBytes:], "bridge").Exists() {
			t.Errorf("%q was taken for a greeting", data)
		}
	})
}

// FuzzAnnouncement checks that no file hides another host, and that one which is taken names a process and can be shown.
func FuzzAnnouncement(f *testing.F) {
	f.Add([]byte(`{"protocol":1,"pid":42,"host":"blender","version":"4.3.2","headless":true,"address":"/a.sock","started":1.5,"launch":"x"}`))
	f.Add([]byte(`{"pid":-1}`))
	f.Add([]byte(`{"pid":4294967295}`))
	folder := f.TempDir()
	other := Announcement{PID: 7, Path: filepath.Join(folder, "other.json")}
	if err := os.WriteFile(other.Path, []byte("\ufeff{\"pid\": 7}\r\n"), 0o600); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(filepath.Join(folder, "any.json"), data, 0o600); err != nil {
			t.Fatal(err)
		}
		found := Announcements(folder)
		if !slices.Contains(found, other) {
			t.Errorf("found only %v", found)
		}
		for _, announcement := range found {
			again := Announcement{Path: announcement.Path}
			shown, _ := json.Marshal(announcement)
			if err := json.Unmarshal(shown, &again); err != nil || again != announcement || again.PID <= 0 || again.PID > math.MaxInt32 {
				t.Errorf("%#v became %#v, %v", announcement, again, err)
			}
		}
	})
}
