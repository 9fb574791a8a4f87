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

	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

const checkTimeout = 15 * time.Second

type details = map[string]any

// A Diagnosis has the raw state of each link, and then what is wrong.
type Diagnosis struct {
	Program  details              `json:"program"`
	Clients  []install.EntryState `json:"clients"`
	Home     details              `json:"home"`
	Config   details              `json:"config"`
	Hub      details              `json:"hub"`
	Python   details              `json:"python"`
	Memory   details              `json:"memory"`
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

// A Hub is the way to a hub that may be running.
type Hub struct {
	// Socket and Lock are the paths of its files.
	Socket, Lock string
	// Status asks it about the named sources. It must not start a hub.
	Status func(ctx context.Context, sources []string) (tools.Status, error)
}

type checker struct {
	install.Setup
	secrets *secrets.Store
	running Hub
	// status is what a running hub says.
	status tools.Status

	mu       sync.Mutex
	problems []Problem
}

// fail records a problem that keeps something from working.
func (c *checker) fail(link, fix, format string, args ...any) {
	c.add(true, link, fix, format, args...)
}

// advise records a problem that breaks nothing, such as an optional part that is not set up.
func (c *checker) advise(link, fix, format string, args ...any) {
	c.add(false, link, fix, format, args...)
}

func (c *checker) add(broken bool, link, fix, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problems = append(c.problems, Problem{link, c.secrets.Redact(fmt.Sprintf(format, args...)), fix, broken})
}

// Run examines an installation. If its config is broken, the setup has the default settings.
func Run(ctx context.Context, setup install.Setup, hub Hub, broken error) Diagnosis {
	c := &checker{Setup: setup, running: hub, secrets: secrets.New(setup.Home)}
	d := Diagnosis{Program: details{"path": setup.Program, "version": buildinfo.Version(), "system": runtime.GOOS + "/" + runtime.GOARCH}}
	d.Home, d.Config = c.home(), fileDetails(c.Home.Path(config.FileName))
	if broken != nil {
		d.Config["error"] = c.secrets.Redact(broken.Error())
		c.fail("config", "Mend that line. Until then no hub starts, and a running one keeps its last good settings.", "%v", broken)
	}
	d.Clients = c.clients(ctx, broken == nil)
	d.Hub = c.hub(ctx)
	d.Python, d.Memory, d.Scene = c.python(), c.memory(ctx), c.scene(ctx, d.Clients)
	d.Sources = c.sources(ctx)
	d.Problems = c.problems
	return d
}

func fileDetails(path string) details {
	info, err := os.Stat(path)
	found := details{"path": path, "exists": err == nil}
	if err == nil {
		found["mode"] = info.Mode().String()
	}
	return found
}

func (c *checker) home() details {
	found := fileDetails(string(c.Home))
	if _, err := os.ReadDir(string(c.Home)); err != nil && !os.IsNotExist(err) {
		c.fail("home", "Set VANTAGE_HOME to a folder that you own.", "%v", err)
	} else if _, err := c.secrets.Names(); err != nil {
		c.fail("secrets", "Restore the file, or delete it and set each secret again with `vantage-mcp secret`.", "%v", err)
	}
	isSet := (&owner.Passphrase{Home: c.Home}).IsSet()
	if found["passphrase"] = isSet; !isSet && c.Settings.Team == nil {
		c.advise("passphrase", "Run `vantage-mcp passphrase`.", "none is set, so no call that waits can be approved")
	}
	return found
}

func (c *checker) clients(ctx context.Context, knowsSources bool) []install.EntryState {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	states := install.Inspect(ctx, c.Setup)
	for _, state := range states {
		for _, finding := range state.Findings {
			c.add(state.SetUp, state.Client, finding.Fix, "%s", finding.Problem)
		}
		for _, name := range slices.Concat(state.Sources()) {
			if knowsSources && name != scene.Name && name != memory.Name && c.Settings.TableOf(name) == nil {
				c.fail(state.Client, fmt.Sprintf(`Add it, or run `+"`"+`vantage-mcp install %s --only "" --require ""`+"`.", state.Client),
					"its entry names the source %s, which does not exist", name)
			}
		}
	}
	if c.Settings.Team == nil && !slices.ContainsFunc(states, func(state install.EntryState) bool { return state.Installed }) {
		c.advise("clients", "Run `vantage-mcp install`, unless you have set up a client in another way.", "none of the clients that install knows has our entry")
	}
	return states
}

func (c *checker) hub(ctx context.Context) details {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	log, crashes := c.Home.Path("logs", "hub.log"), c.Home.Path("logs", "crash.log")
	found := details{"socket": c.running.Socket, "log": log}
	if info, err := os.Stat(crashes); err == nil && info.Size() > 0 {
		c.advise("hub", "Please report it with that file, and then delete the file.", "it crashed on %s; see %s", info.ModTime().Format(time.DateTime), crashes)
	}
	asked := append(slices.Collect(maps.Keys(c.Settings.APIs)), memory.Name)
	for name, server := range c.Settings.Servers {
		if !needsClient(server) { // or the hub would start one for us, to learn its tools
			asked = append(asked, name)
		}
	}
	status, err := c.running.Status(ctx, asked)
	if found["running"] = err == nil; err != nil {
		if c.isLocked() {
			c.fail("hub", "End the hub's process, whose id is in "+log+". A client then starts another.", "a process holds its lock, but does not answer: %v", err)
		}
		return found
	}
	c.status = status
	if found["version"] = c.status.Version; c.status.Version != "" && c.status.Version != buildinfo.Version() {
		c.fail("hub", "Run `vantage-mcp stop`.", "it is version %s, and this program is %s", c.status.Version, buildinfo.Version())
	}
	return found
}

func (c *checker) isLocked() bool {
	lock := flock.New(c.running.Lock, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

func (c *checker) python() details {
	archive := filepath.Join(script.CacheFolder(c.Home), pyodide.Archive)
	found := fileDetails(archive)
	found["embedded"] = pyodide.IsEmbedded()
	if _, err := exec.LookPath("npm"); err != nil && found["exists"] == false && !pyodide.IsEmbedded() {
		c.advise("python", fmt.Sprintf("Install a release build, or run `npm pack pyodide@%s` on any machine and save the file as %s.", pyodide.Version, archive),
			"this build does not include the engine, and there is no npm to fetch it")
	}
	return found
}
