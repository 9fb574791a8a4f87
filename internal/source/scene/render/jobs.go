package render

import (
	"cmp"
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	keptFor  = 30 * 24 * time.Hour
	keptJobs = 100
	// unlistedFor is when a folder without a record counts as left behind by a hub that crashed.
	unlistedFor = 24 * time.Hour
)

// A Record says who asked for a final render, and for what. It does not change once the job is listed.
type Record struct {
	Version   int            `json:"version"`
	Starter   Starter        `json:"starter"`
	Arguments jsontext.Value `json:"arguments"`
	// Request is equal for two calls that ask for the same pictures.
	Request string    `json:"request"`
	Output  string    `json:"output"`
	Program string    `json:"program"`
	Total   int       `json:"total"`
	Copied  time.Time `json:"copied"`
	// Previews has the label of each picture that gets a preview, by its index.
	Previews map[int]string `json:"previews"`
	Notes    []string       `json:"notes,omitzero"`
}

// A Starter is who started a render.
type Starter struct {
	Agent     string            `json:"agent"`
	Client    string            `json:"client,omitzero"`
	Principal catalog.Principal `json:"principal"`
	Project   *catalog.Project  `json:"project,omitzero"`
}

// StarterOf returns what a record keeps of a caller.
func StarterOf(caller *catalog.Caller) Starter {
	return Starter{caller.Agent, caller.Client, caller.Principal, caller.Project}
}

// Caller returns the starter as a caller.
func (s Starter) Caller() catalog.Caller {
	return catalog.Caller{Agent: s.Agent, Client: s.Client, Principal: s.Principal, Project: s.Project}
}

// Jobs is the folder that holds all jobs.
type Jobs struct {
	Folder string

	mu     sync.Mutex
	listed map[string]*Job // by ID
}

// New makes the folder of a job. Until it is passed to Add, only its maker knows of it.
func (s *Jobs) New() (*Job, error) {
	s.prune()
	id := "render-" + strings.ToLower(rand.Text()[:8])
	job := &Job{ID: id, folder: filepath.Join(s.Folder, id)}
	if err := os.MkdirAll(job.ScenesFolder(), 0o700); err != nil {
		return nil, failure.New(failure.ToolFailed, "cannot prepare the render: %v", err)
	}
	return job, nil
}

// Add stores a job's record, after which this and every later hub lists it.
func (s *Jobs) Add(job *Job, record Record) error {
	record.Version = formatVersion
	job.Record = record
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := home.WriteJSON(job.path("job.json"), record); err != nil {
		return failure.New(failure.ToolFailed, "cannot prepare the render: %v", err)
	}
	if s.listed == nil {
		s.listed = map[string]*Job{}
	}
	s.listed[job.ID] = job
	return nil
}

// Remove deletes a job's folder, which also ends its Blender. The files that it has rendered stay.
func (s *Jobs) Remove(job *Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	os.RemoveAll(job.folder)
}

// List returns the final renders, newest first.
func (s *Jobs) List() []*Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, _ := os.ReadDir(s.Folder) // It is missing until something has been rendered.
	found := map[string]*Job{}
	for _, entry := range entries {
		job := s.listed[entry.Name()]
		if job == nil {
			job = &Job{ID: entry.Name(), folder: filepath.Join(s.Folder, entry.Name())}
			if home.ReadJSON(job.path("job.json"), formatVersion, &job.Record) != nil {
				continue
			}
		}
		found[job.ID] = job
	}
	s.listed = found
	return slices.SortedFunc(maps.Values(found), func(a, b *Job) int { return cmp.Or(b.Copied.Compare(a.Copied), cmp.Compare(a.ID, b.ID)) })
}

// Into returns the jobs that render into a folder, by whatever path, newest first.
func (s *Jobs) Into(folder string) []*Job {
	wanted, _ := os.Stat(folder)
	return slices.DeleteFunc(s.List(), func(job *Job) bool {
		output, _ := os.Stat(job.Output)
		return job.Output != folder && !os.SameFile(wanted, output)
	})
}

func (s *Jobs) prune() {
	kept := map[string]bool{}
	for i, job := range s.List() {
		kept[job.ID] = i < keptJobs && time.Since(job.Copied) < keptFor || job.IsRunning()
	}
	entries, _ := os.ReadDir(s.Folder)
	for _, entry := range entries {
		isKept, isListed := kept[entry.Name()]
		if info, err := entry.Info(); err == nil && !isKept && (isListed || time.Since(info.ModTime()) > unlistedFor) {
			os.RemoveAll(filepath.Join(s.Folder, entry.Name()))
		}
	}
}

// IsDelivered reports whether an agent has been given the job's result.
func (j *Job) IsDelivered() bool {
	_, err := os.Stat(j.path("delivered"))
	return err == nil
}

// NoteDelivered records that an agent has been given the job's result.
func (j *Job) NoteDelivered() error { return os.WriteFile(j.path("delivered"), nil, 0o600) }
