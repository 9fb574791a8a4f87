package render

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// The kinds of event that the hub tells apart.
const (
	starting  = "starting"
	rendering = "rendering"
	rendered  = "rendered"
	finished  = "finished"
	failed    = "failed"
)

const (
	journalTail = 64 << 10
	logTail     = 1500
)

// An Event is one line of the journal.
type Event struct {
	Event string `json:"event"`
	// Done counts the pictures that were finished by then.
	Done int `json:"done"`

	Picture     int     `json:"picture,omitzero"`
	Engine      string  `json:"engine,omitzero"`
	Fraction    float64 `json:"fraction,omitzero"` // of the picture that is being rendered
	SecondsLeft float64 `json:"seconds_left,omitzero"`

	Files   []File   `json:"files,omitzero"`
	Samples int      `json:"samples,omitzero"`
	Camera  string   `json:"camera,omitzero"`
	Differs []string `json:"differs,omitzero"`

	Error *failure.Error `json:"error,omitzero"`
}

// A File is one that a job has written.
type File struct {
	Name string `json:"name"` // below the output folder, with slashes
}

// IsFinished reports whether the event is the last of a job that did all of its plan.
func (e Event) IsFinished() bool { return e.Event == finished }

// IsPicture reports whether the event describes a finished picture.
func (e Event) IsPicture() bool { return e.Event == rendered }

// Progress says in words how far a job of so many pictures has come.
func (e Event) Progress(total int) string {
	text := fmt.Sprintf("%d of %d pictures done", e.Done, total)
	if e.Fraction > 0 {
		text += fmt.Sprintf(", the next at %.0f%%", 100*e.Fraction)
	}
	if e.SecondsLeft > 0 {
		text += fmt.Sprintf(", about %v left", time.Duration(e.SecondsLeft+1)*time.Second)
	}
	return text
}

func (j *Job) record(event Event) error {
	line, err := json.Marshal(event)
	if err != nil {
		return err
	}
	journal, err := os.OpenFile(j.path("journal.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// An earlier run may have ended in the middle of a line.
	_, err = fmt.Fprintf(journal, "\n%s\n", line)
	return errors.Join(err, journal.Close())
}

// Events returns the whole journal.
func (j *Job) Events() []Event {
	journal, _ := os.ReadFile(j.path("journal.jsonl"))
	var events []Event
	for line := range bytes.Lines(journal) {
		var event Event
		if json.Unmarshal(line, &event) == nil {
			events = append(events, event)
		}
	}
	return events
}

// Files returns the paths of the files that the job has written, in that order.
func (j *Job) Files() []string {
	var paths []string
	listed := map[File]bool{}
	for _, event := range j.Events() {
		for _, file := range event.Files {
			if !listed[file] {
				paths, listed[file] = append(paths, filepath.Join(j.Output, filepath.FromSlash(file.Name))), true
			}
		}
	}
	return paths
}

// Latest returns the last whole event, or an empty one.
func (j *Job) Latest() Event {
	for _, line := range slices.Backward(strings.Split(home.Tail(j.path("journal.jsonl"), journalTail), "\n")) {
		var event Event
		if json.Unmarshal([]byte(line), &event) == nil {
			return event
		}
	}
	return Event{}
}

// ErrStopped is the outcome of a job that somebody cancelled.
var ErrStopped = failure.New(failure.Cancelled, "the render was cancelled")

// A NoGraphicsError is the outcome of a job whose engine could not start without a graphics card.
type NoGraphicsError struct{ Cause *failure.Error }

func (e NoGraphicsError) Error() string { return e.Cause.Error() }
func (e NoGraphicsError) Unwrap() error { return e.Cause }

// Outcome says why Blender has ended. It is nil if the job has finished.
func (j *Job) Outcome() error {
	latest := j.Latest()
	if latest.IsFinished() {
		return nil
	}
	if _, err := os.Stat(j.path("wanted")); err != nil {
		return ErrStopped
	}
	if latest.Event == failed && latest.Error != nil {
		return latest.Error
	}
	exit := "its exit status is not known"
	if own := j.process.Load(); own != nil && own.hasEnded() {
		exit = own.ProcessState.String()
	}
	return explainCrash(latest, exit, home.Tail(j.path("log"), logTail))
}

// explainCrash finds the cause of a Blender that ended without a word in the journal.
func explainCrash(latest Event, exit, output string) error {
	says := func(pattern string) bool { return regexp.MustCompile("(?i)" + pattern).MatchString(output) }
	crash := failure.New(failure.ToolFailed, "the second Blender ended unexpectedly (%s)", exit).
		WithEvidence(map[string]any{"output": output}).WithNext("See its output.")
	const lighter = "Close other programs, or make the scene lighter; vantage_audit says what makes it heavy."
	switch {
	case says(`out of memory|alloc returns null|bad_alloc|cannot allocate memory|MemoryError`):
		crash.Message, crash.Next = "the second Blender ran out of memory", lighter
	case says(`no space left|not enough space|disk quota`):
		crash.Message, crash.Next = "the disk that holds vantage-mcp's home is full", "Free some space there."
	case exit == "signal: killed":
		crash.Message, crash.Next = "the second Blender was killed, which the system does when memory runs out", lighter
	// A working EGL may print errors too, but then the engine goes on to report its progress.
	case latest.Event == rendering && latest.Engine != "CYCLES" && says(`EGL|GLX|OpenGL|GPU|Vulkan|display`) && !says(`Syncing|Rendering \d`):
		crash.Message = fmt.Sprintf("the scene's engine, %s, needs a graphics card, and Blender could not use one here", latest.Engine)
		crash.Next = "Set the scene's render.engine to CYCLES, which needs none."
		return NoGraphicsError{crash}
	}
	return crash
}
