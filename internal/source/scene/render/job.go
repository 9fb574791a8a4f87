// Package render has a second Blender render copies of a scene, so that the artist's own stays free and unchanged.
//
// Everything about a [Job] is in its folder, so it outlives the hub that started it, and any later hub can
// follow, stop or resume it. The script that Blender runs is hosts/blender/vantage_render.
//
//	job.json       who asked for what; a snapshot has none
//	plan.json      the [Plan]
//	scenes/        the job's own copies, until it has finished
//	wanted         Blender ends as soon as this file is gone
//	lock           Blender holds a lock on it while it runs
//	journal.jsonl  Blender's account of its work, one [Event] a line
//	log            Blender's output since it began the latest picture
//	view.json      the scene's view transform, for looking at linear pictures later
//	delivered      present once an agent has been given the result
//	previews/N     picture N, as PNG or JPEG
//	temp/          Blender's temporary files, among them the picture that it is writing
package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	formatVersion = 1
	pollEvery     = 200 * time.Millisecond
	stopWait      = 5 * time.Second
	// partialName is what the second Blender calls a file while it moves it into the output folder.
	partialName = ".vantage-render.partial"
)

// A Job is one render or snapshot. Its methods may be called from several goroutines.
type Job struct {
	ID string
	Record
	folder string
	// process is set if this hub started the job's latest run.
	process atomic.Pointer[process]
	// Waiters counts the calls that wait for the job.
	Waiters atomic.Int32
}

type process struct {
	*exec.Cmd
	ended chan struct{}
}

func (j *Job) path(name ...string) string {
	return filepath.Join(append([]string{j.folder}, name...)...)
}

// ScenesFolder is where the host is to save its copy.
func (j *Job) ScenesFolder() string { return j.path("scenes") }

// PreviewFile is where a picture is kept once it is finished, if the plan asks for that.
func (j *Job) PreviewFile(picture int) string { return j.path("previews", strconv.Itoa(picture)) }

// ViewFile holds the view transform with which the job rendered.
func (j *Job) ViewFile() string { return j.path("view.json") }

// SetPlan stores the plan. The job gets its own copy of each checkpoint, since those are deleted in time.
func (j *Job) SetPlan(plan *Plan) error {
	for i, saved := range plan.Copies {
		if filepath.Dir(saved.Path) != j.ScenesFolder() {
			plan.Copies[i].Path = filepath.Join(j.ScenesFolder(), fmt.Sprintf("checkpoint-%d.blend", i))
			if err := copyFile(saved.Path, plan.Copies[i].Path); err != nil {
				return failure.New(failure.ToolFailed, "cannot copy the checkpoint %q: %v", saved.Checkpoint, err)
			}
		}
	}
	plan.Version = formatVersion
	return home.WriteJSON(j.path("plan.json"), plan)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// Start runs the command, to which it adds the job's folder. Blender does what earlier runs have left undone.
func (j *Job) Start(prepare func() *exec.Cmd) error {
	temp := j.path("temp")
	err := errors.Join(os.MkdirAll(temp, 0o700), os.WriteFile(j.path("wanted"), nil, 0o600), j.record(Event{Event: starting, Done: j.Latest().Done}))
	if err != nil {
		return failure.New(failure.ToolFailed, "cannot prepare the render: %v", err)
	}
	// Appending lets Blender's script empty the log without leaving a hole in it.
	log, err := os.OpenFile(j.path("log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return failure.New(failure.ToolFailed, "cannot prepare the render: %v", err)
	}
	defer log.Close()
	command, err := child.StartDetached(func() *exec.Cmd {
		command := prepare()
		command.Args = append(command.Args, "--", j.folder)
		command.Env = append(command.Environ(), "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp)
		command.Stdout, command.Stderr, command.Dir = log, log, os.TempDir()
		return command
	})
	if err != nil {
		return failure.New(failure.ToolFailed, "cannot start a second Blender: %v", err)
	}
	started := &process{command, make(chan struct{})}
	j.process.Store(started)
	panics.Go(func() {
		defer close(started.ended)
		_ = command.Wait() // Outcome reads the exit status.
	}, nil)
	return nil
}

// IsRunning reports whether a Blender is at work on the job.
func (j *Job) IsRunning() bool {
	if own := j.process.Load(); own != nil && !own.hasEnded() {
		return true
	}
	// The lock is shared, so that two who ask at once do not take each other for Blender.
	lock := flock.New(j.path("lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	isFree, err := lock.TryRLock()
	return err == nil && !isFree
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait returns once Blender has ended, or else with the context's error. Until then it passes
// the latest event to observe, if that is set, several times a second.
func (j *Job) Wait(ctx context.Context, observe func(Event)) error {
	var ended <-chan struct{}
	if own := j.process.Load(); own != nil {
		ended = own.ended
	}
	for j.IsRunning() {
		if observe != nil {
			observe(j.Latest())
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ended:
			ended = nil // The program may be a wrapper that has left Blender running.
		case <-time.After(pollEvery):
		}
	}
	j.removeLeftovers()
	return nil
}

// Stop ends Blender and waits for that. Finished files stay, and the job can be resumed.
func (j *Job) Stop() error {
	if err := os.Remove(j.path("wanted")); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	// A Blender that is still starting does not look for that file yet.
	if own := j.process.Load(); own != nil {
		_ = own.Process.Kill()
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()
	if j.Wait(ctx, nil) != nil {
		return failure.New(failure.OutcomeUnknown, "the second Blender was told to stop, but is still running after %v", stopWait)
	}
	return nil
}

func (j *Job) removeLeftovers() {
	os.RemoveAll(j.path("temp"))
	if j.Output != "" {
		os.Remove(filepath.Join(j.Output, partialName))
	}
}
