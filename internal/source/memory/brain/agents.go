package brain

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	maxAgentsInMemory = 256
	agentsAreKeptFor  = 30 * 24 * time.Hour

	// everyNote stands for the notes that did not exist when an agent read all that are outside folders.
	// For a project, it follows the project's folder.
	everyNote = "*"
	// noNote is how an agent's file spells the empty ID.
	noNote history.ID = "0000000000000000000000000000000000000000"
)

// An agent is what the brain remembers of one caller. Its file is a log of tab-separated lines,
// "branch NAME" and "read BRANCH PATH BLOB", in which later lines win and unknown ones are skipped.
type agent struct {
	path   string
	digest string // the Digest of its id
	author string
	branch string // empty while it follows the checked-out one
	// read holds the text from which the agent's next write will be derived. The empty ID means
	// that it found no such note.
	read      map[readKey]history.ID
	unsaved   []byte          // lines that its file does not have yet
	lines     int             // how many lines its file has
	anonymous *anonymousReads // nil unless several clients may be calling under this agent's id
}

type readKey struct{ branch, file string }

// Digest returns a short stand-in for a text, fit for a file's name.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func (b *Brain) agent(caller Caller) *agent {
	// What an agent read during an earlier stay on this replica is out of date, since it has read and written elsewhere since.
	key := caller.Agent + caller.Connection.Stay
	a := b.agents[key]
	if a == nil {
		if len(b.agents) >= maxAgentsInMemory {
			clear(b.agents)
		}
		a = loadAgent(filepath.Join(b.options.StateFolder, Digest(key)+".v1"))
		a.digest = Digest(caller.Agent)
		if caller.Connection.Anonymous {
			a.anonymous = newAnonymousReads()
		}
		b.agents[key] = a
	}
	a.author = strings.Join(strings.Fields(caller.Client), " ") // it goes on one line of a commit
	return a
}

func loadAgent(path string) *agent {
	a := &agent{path: path, read: map[readKey]history.ID{}}
	content, _ := os.ReadFile(path)
	whole := bytes.LastIndexByte(content, '\n') + 1
	for line := range strings.Lines(string(content[:whole])) {
		a.lines++
		switch fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); {
		case len(fields) == 2 && fields[0] == "branch":
			a.branch = fields[1]
		case len(fields) == 4 && fields[0] == "read":
			if id := history.ID(fields[3]); id == noNote {
				a.read[readKey{fields[1], fields[2]}] = ""
			} else if len(id) == len(noNote) && gitrepo.IsHex(fields[3]) {
				a.read[readKey{fields[1], fields[2]}] = id
			}
		}
	}
	if whole < len(content) {
		_ = os.Truncate(path, int64(whole)) // a line that a crash cut short
	}
	return a
}

func (a *agent) log(fields ...string) {
	a.unsaved = append(append(a.unsaved, strings.Join(fields, "\t")...), '\n')
	a.lines++
}

func (a *agent) setBranch(branch string) {
	a.branch = branch
	a.log("branch", branch)
}

func (a *agent) hasRead(branch, file string, id history.ID) bool {
	known, ok := a.read[readKey{branch, file}]
	return ok && known == id
}

func (a *agent) setRead(branch, file string, id history.ID) {
	if !a.hasRead(branch, file, id) {
		a.read[readKey{branch, file}] = id
		a.log("read", branch, file, string(cmp.Or(id, noNote)))
	}
}

// copyReads makes what the agent read on one branch count on another that starts from it.
func (a *agent) copyReads(from, to string) {
	for key, id := range maps.Clone(a.read) {
		if key.branch == from {
			a.setRead(to, key.file, id)
		}
	}
}

// moveAgents makes every agent follow a branch that was renamed.
func (b *Brain) moveAgents(from, to string) (err error) {
	clear(b.agents)
	entries, _ := os.ReadDir(b.options.StateFolder)
	for _, entry := range entries {
		a := loadAgent(filepath.Join(b.options.StateFolder, entry.Name()))
		if a.copyReads(from, to); a.branch == from {
			a.setBranch(to)
		}
		err = errors.Join(err, a.save())
	}
	return err
}

// base returns the version of a note that the agent knows, if it ever looked.
func (a *agent) base(branch, file string) (id history.ID, looked bool) {
	folder, rest := notes.Split(file)
	if id, looked = a.read[readKey{branch, file}]; !looked && !strings.Contains(rest, "/") {
		return "", a.hasRead(branch, folder+everyNote, "")
	}
	return id, looked
}

// save appends the new lines to the agent's file, or writes a file that has grown long afresh.
// Appending does not wait for the disk, so that reading a note stays cheap.
func (a *agent) save() error {
	if len(a.unsaved) == 0 {
		return nil
	}
	if a.lines < 1000+2*len(a.read) {
		if file, err := os.OpenFile(a.path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			_, err = file.Write(a.unsaved)
			if file.Close() == nil && err == nil {
				a.unsaved = nil
				return nil
			}
		}
	}
	a.unsaved, a.lines = nil, 0
	a.setBranch(a.branch)
	for key, id := range a.read {
		a.log("read", key.branch, key.file, string(cmp.Or(id, noNote)))
	}
	err := home.WriteFile(a.path, a.unsaved)
	if err == nil {
		a.unsaved = nil
	}
	return err
}

func (b *Brain) forgetOldAgents() {
	entries, _ := os.ReadDir(b.options.StateFolder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > agentsAreKeptFor {
			os.Remove(filepath.Join(b.options.StateFolder, entry.Name()))
		}
	}
}
