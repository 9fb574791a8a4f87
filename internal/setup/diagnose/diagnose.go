// Package diagnose checks each link from a client's entry to the sources, and names the fix for each failure.
// It starts no hub, changes nothing in the home or in a client, and shows no secret.
package diagnose

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

const patience = 15 * time.Second

type facts = map[string]any

// A Diagnosis has the raw state of each link, and then what is wrong.
type Diagnosis struct {
	Program  facts                `json:"program"`
	Clients  []install.EntryState `json:"clients"`
	Home     facts                `json:"home"`
	Config   facts                `json:"config"`
	Hub      facts                `json:"hub"`
	Python   facts                `json:"python"`
	Memory   facts                `json:"memory"`
	Scene    any                  `json:"scene"`
	Sources  []SourceState        `json:"sources"`
	Problems []Problem            `json:"problems"`
}

// A Problem is one link that fails.
type Problem struct {
	Link    string `json:"link"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Broken is set if something that the owner has set up does not work. The other problems are advice.
	Broken bool `json:"broken"`
}

// IsBroken reports whether any problem is more than advice.
func (d Diagnosis) IsBroken() bool {
	return slices.ContainsFunc(d.Problems, func(problem Problem) bool { return problem.Broken })
}

type examination struct {
	install.Setup
	secrets *secrets.Store
	// status is what a running hub says.
	status tools.Status

	mu       sync.Mutex
	problems []Problem
}

func (e *examination) find(link, fix, format string, args ...any) {
	e.add(true, link, fix, format, args...)
}

// advise is for what is not set up, not open, or over.
func (e *examination) advise(link, fix, format string, args ...any) {
	e.add(false, link, fix, format, args...)
}

func (e *examination) add(broken bool, link, fix, format string, args ...any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.problems = append(e.problems, Problem{link, e.secrets.Redact(fmt.Sprintf(format, args...)), fix, broken})
}

// Run examines an installation. If its config is broken, the setup has the default settings.
func Run(ctx context.Context, setup install.Setup, broken error) Diagnosis {
	e := &examination{Setup: setup, secrets: secrets.New(setup.Home)}
	d := Diagnosis{Program: facts{"path": setup.Program, "version": buildinfo.Version(), "system": runtime.GOOS + "/" + runtime.GOARCH}}
	d.Home, d.Config = e.home(), fileFacts(e.Home.Path(config.FileName))
	if broken != nil {
		d.Config["error"] = e.secrets.Redact(broken.Error())
		e.find("config", "Mend that line. Until then no hub starts, and a running one keeps its last good settings.", "%v", broken)
	}
	d.Clients = e.clients(ctx, broken == nil)
	d.Hub = e.hub(ctx)
	d.Python, d.Memory, d.Scene = e.python(), e.memory(ctx), e.scene(ctx, d.Clients)
	d.Sources = e.sources(ctx)
	d.Problems = e.problems
	return d
}

func fileFacts(path string) facts {
	info, err := os.Stat(path)
	found := facts{"path": path, "exists": err == nil}
	if err == nil {
		found["mode"] = info.Mode().String()
	}
	return found
}

func (e *examination) home() facts {
	found := fileFacts(string(e.Home))
	if _, err := os.ReadDir(string(e.Home)); err != nil && !os.IsNotExist(err) {
		e.find("home", "Set VANTAGE_HOME to a folder that you own.", "%v", err)
	} else if _, err := e.secrets.Names(); err != nil {
		e.find("secrets", "Restore the file, or delete it and set each secret again with `vantage-mcp secret`.", "%v", err)
	}
	isSet := (&owner.Passphrase{Home: e.Home}).IsSet()
	if found["passphrase"] = isSet; !isSet {
		e.advise("passphrase", "Run `vantage-mcp passphrase`.", "none is set, so no call that waits can be approved")
	}
	return found
}

func (e *examination) clients(ctx context.Context, knowsSources bool) []install.EntryState {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	states := install.Inspect(ctx, e.Setup)
	for _, state := range states {
		for _, finding := range state.Findings {
			e.add(state.SetUp, state.Client, finding.Fix, "%s", finding.Problem)
		}
		for _, name := range slices.Concat(state.Sources()) {
			if knowsSources && name != scene.Name && name != memory.Name && e.Settings.TableOf(name) == nil {
				e.find(state.Client, fmt.Sprintf(`Add it, or run `+"`"+`vantage-mcp install %s --only "" --require ""`+"`.", state.Client),
					"its entry names the source %s, which does not exist", name)
			}
		}
	}
	if !slices.ContainsFunc(states, func(state install.EntryState) bool { return state.Installed }) {
		e.advise("clients", "Run `vantage-mcp install`, unless you have set up a client in another way.", "none of the clients that install knows has our entry")
	}
	return states
}

func (e *examination) hub(ctx context.Context) facts {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	log, crashes := e.Home.Path("logs", "hub.log"), e.Home.Path("logs", "crash.log")
	found := facts{"socket": e.Home.Path(socket.SocketFile), "log": log}
	if info, err := os.Stat(crashes); err == nil && info.Size() > 0 {
		e.advise("hub", "Please report it with that file, and then delete the file.", "it crashed on %s; see %s", info.ModTime().Format(time.DateTime), crashes)
	}
	var result catalog.Result
	asked := append(slices.Collect(maps.Keys(e.Settings.APIs)), memory.Name)
	for name, server := range e.Settings.Servers {
		if !needsClient(server) { // or the hub would start one for us, to learn its tools
			asked = append(asked, name)
		}
	}
	client := socket.Client{Home: e.Home, Caller: catalog.Caller{Agent: "diagnose", Only: asked}, Unversioned: true}
	err := client.Ask(ctx, socket.DoorTool, socket.ToolCall{Name: "vantage_status"}, &result.Wire)
	if found["running"] = err == nil; err != nil {
		if e.isLocked() {
			e.find("hub", "End the hub's process, whose id is in "+log+". A client then starts another.", "a process holds its lock, but does not answer: %v", err)
		}
		return found
	}
	json.Unmarshal([]byte(result.Text()), &e.status, socket.Lenient()) //nolint:errcheck // another version may answer otherwise
	if found["version"] = e.status.Version; e.status.Version != "" && e.status.Version != buildinfo.Version() {
		e.find("hub", "Run `vantage-mcp stop`.", "it is version %s, and this program is %s", e.status.Version, buildinfo.Version())
	}
	return found
}

func (e *examination) isLocked() bool {
	lock := flock.New(e.Home.Path(socket.LockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

func (e *examination) python() facts {
	archive := filepath.Join(script.CacheFolder(e.Home), pyodide.Archive)
	found := fileFacts(archive)
	found["embedded"] = pyodide.IsEmbedded()
	if _, err := exec.LookPath("npm"); err != nil && found["exists"] == false && !pyodide.IsEmbedded() {
		e.advise("python", fmt.Sprintf("Install a release build, or run `npm pack pyodide@%s` on any machine and save the file as %s.", pyodide.Version, archive),
			"this build does not include the engine, and there is no npm to fetch it")
	}
	return found
}
