package scene

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/render"
)

const (
	shownRenders = 5
	// The console shows previews small.
	thumbnailSide, thumbnailBytes = 480, 200 << 10
)

// sharesWork reports whether a caller may see and resume a render: it has to have the same principal and project as the starter.
func sharesWork(caller *catalog.Caller, job *render.Job) bool {
	starter := job.Starter.Caller()
	return caller.SharesWorkWith(&starter)
}

// Work lists the renders that go on while no call waits for them.
func (s *Source) Work() []catalog.Work {
	var work []catalog.Work
	for _, job := range s.jobs.List() {
		if job.Waiters.Load() == 0 && job.IsRunning() {
			latest := job.Latest()
			work = append(work, catalog.Work{
				ID: job.ID, Tool: "vantage_render", Caller: job.Starter.Caller(), Arguments: job.Arguments, Started: job.Copied,
				Done: float64(latest.Done) + latest.Fraction, Total: float64(job.Total), Message: latest.Progress(job.Total), Cancel: job.Stop,
			})
		}
	}
	return work
}

// A RenderState says how far a render has come.
type RenderState struct {
	ID       string    `json:"id"`
	Path     string    `json:"path"`
	State    string    `json:"state"` // running, finished, cancelled or failed
	Started  time.Time `json:"started"`
	Done     int       `json:"done"`
	Total    int       `json:"total"`
	Progress string    `json:"progress,omitzero"`
	Error    string    `json:"error,omitzero"`
	Previews []Preview `json:"previews,omitzero"`
}

// A Preview names a finished picture that [Source.Thumbnail] can show.
type Preview struct {
	Index int    `json:"index"`
	Label string `json:"label"`
}

func stateOf(job *render.Job) RenderState {
	isRunning, latest := job.IsRunning(), job.Latest()
	state := RenderState{ID: job.ID, Path: job.Output, Started: job.Copied.Round(time.Second), Done: latest.Done, Total: job.Total}
	if isRunning {
		state.State, state.Progress = "running", latest.Progress(job.Total)
		return state
	}
	switch err := job.Outcome(); {
	case err == nil:
		state.State = "finished"
	case errors.Is(err, render.ErrStopped):
		state.State = "cancelled"
	default:
		state.State, state.Error = "failed", failure.From(err).Message
	}
	return state
}

// openRenders lists for vantage_status the caller's renders whose result no agent has had yet.
func (d *bridgeDriver) openRenders(caller *catalog.Caller) []RenderState {
	var states []RenderState
	for _, job := range d.jobs.List() {
		if len(states) < shownRenders && sharesWork(caller, job) && !job.IsDelivered() {
			states = append(states, stateOf(job))
		}
	}
	return states
}

// Renders lists for the owner the renders that are running and the latest others, with their finished pictures.
func (s *Source) Renders() []RenderState {
	var states []RenderState
	for i, job := range s.jobs.List() {
		if i >= shownRenders && !job.IsRunning() {
			continue
		}
		state := stateOf(job)
		for _, index := range slices.Sorted(maps.Keys(job.Previews)) {
			if _, err := os.Stat(job.PreviewFile(index)); err == nil {
				state.Previews = append(state.Previews, Preview{index, job.Previews[index]})
			}
		}
		states = append(states, state)
	}
	return states
}

// Thumbnail returns one of a render's previews as a small JPEG.
func (s *Source) Thumbnail(id string, index int) ([]byte, error) {
	jobs := s.jobs.List()
	found := slices.IndexFunc(jobs, func(job *render.Job) bool { return job.ID == id })
	if found < 0 {
		return nil, failure.New(failure.InvalidArguments, "there is no render %.40q", id)
	}
	preview, err := readPreview(jobs[found], index, thumbnailSide)
	if err != nil {
		return nil, err
	}
	thumbnail, _, err := picture.JPEGWithin(preview, thumbnailBytes)
	return thumbnail, err
}
