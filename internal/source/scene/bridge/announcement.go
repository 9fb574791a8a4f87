// Package bridge is the hub's end of the protocol in docs/bridge-protocol.md.
//
// Start from [Announcements], which lists the hosts that say they are open. [Attach] turns one into
// a [Host], which queues calls and watches over them.
package bridge

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// Protocol is the version that this package speaks.
const Protocol = 1

// An Announcement is the file that a host writes once it listens: its ready signal.
type Announcement struct {
	Protocol int     `json:"protocol"`
	PID      int     `json:"pid"`
	Host     string  `json:"host"`
	Version  string  `json:"version"`
	Revision int     `json:"revision,omitzero"` // of Blender's add-on; its first release names none
	Headless bool    `json:"headless"`
	Address  string  `json:"address"`
	Started  float64 `json:"started"`         // Unix seconds
	Launch   string  `json:"launch,omitzero"` // the token with which a hub started the host

	Path string `json:"-"`
}

// Announcements reads the announcements in a folder. Their hosts may have died since.
func Announcements(folder string) []Announcement {
	entries, _ := os.ReadDir(folder) // missing until a host has been open
	var all []Announcement
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") || !entry.Type().IsRegular() { // reading a pipe would hang
			continue
		}
		announcement := Announcement{Path: filepath.Join(folder, entry.Name())}
		data, err := os.ReadFile(announcement.Path)
		data = bytes.TrimPrefix(data, []byte("\ufeff")) // as .NET and PowerShell write UTF-8
		if err == nil && json.Unmarshal(data, &announcement) == nil && announcement.PID > 0 && announcement.PID <= math.MaxInt32 {
			all = append(all, announcement)
		}
	}
	return all
}

// Remove deletes what a dead host left behind.
func (a Announcement) Remove() {
	os.Remove(a.Path)
	os.Remove(strings.TrimSuffix(a.Path, ".json") + ".sock")
}

// A Link is one check in the chain that must pass, in this order, for a host to be ready.
// A failure names it as evidence.link.
type Link string

const (
	ProcessLink Link = "process"
	SignalLink  Link = "ready_signal"
	PingLink    Link = "ping"
	ScriptLink  Link = "script_runtime"
)

// Unavailable returns the failure for a broken link.
func Unavailable(link Link, format string, args ...any) *failure.Error {
	return failure.New(failure.BridgeUnavailable, format, args...).WithEvidence(map[string]any{"link": link})
}
