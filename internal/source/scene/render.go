package scene

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/render"
)

// maxRenders is how many renders one principal may have running. Each holds a whole scene in memory.
const maxRenders = 4

type renderArguments struct {
	Path string `json:"path" jsonschema:"The folder for the files. Alone, it resumes an unfinished render there"`
	framesArgument
	Cameras     []string `json:"cameras,omitzero" jsonschema:"Names; default the scene's camera"`
	Checkpoints []string `json:"checkpoints,omitzero" jsonschema:"Render these saved variants instead of the live scene"`
	Percent     int      `json:"percent,omitzero" jsonschema:"Of the scene's resolution"`
	Samples     int      `json:"samples,omitzero"`
	Overwrite   bool     `json:"overwrite,omitzero" jsonschema:"Start anew, and replace existing files"`
	hostArgument
}

func (d *bridgeDriver) renderTool() *catalog.Tool {
	tool := catalog.NewTool("vantage_render", catalog.Writes,
		"Render final frames, stills or an animation of the 3D scene to files, with its own engine, settings and format. "+
			"A second Blender renders a copy, so the scene stays free. Frames, cameras and checkpoints multiply. "+
			"It may take hours: cancel_call stops it, and the same call resumes it.", d.render)
	tool.Outlives = true
	acceptAnyOf(tool, "frames", framesSchema)
	return prepared(tool, absolute("path"), inRange("percent", 1, 1000), inRange("samples", 1, 1<<24), destructiveIf("overwrite"), checkRender)
}

func checkRender(call *catalog.Call) error {
	path := gjson.GetBytes(call.Arguments, "path").Str
	if info, err := os.Stat(path); path == "" || err == nil && !info.IsDir() {
		return failure.New(failure.InvalidArguments, "path has to be a folder, and %q is not one", path)
	}
	count, err := countPictures(call, "cameras", "checkpoints")
	if count > render.MaxPictures {
		return render.TooMany(count)
	}
	return err
}

// render starts or resumes a job, and waits for it.
func (d *bridgeDriver) render(ctx context.Context, call *catalog.Call, in renderArguments) (any, error) {
	job, answer, err := d.findOrStartRender(ctx, call, in)
	if err != nil {
		return nil, err
	}
	defer job.Waiters.Add(-1)
	if err := job.Wait(ctx, progressReporter(call, job.Total)); err != nil {
		// If the agent has merely left, or the hub is stopping, the render goes on.
		if !catalog.WasCancelled(ctx) {
			return nil, err
		}
		if err := job.Stop(); err != nil {
			return nil, err
		}
	}
	if err := job.Outcome(); err != nil {
		return nil, d.unfinished(job, err)
	}
	return answer.complete(job)
}

// findOrStartRender returns the job that a call waits for, having counted the call among its waiters.
func (d *bridgeDriver) findOrStartRender(ctx context.Context, call *catalog.Call, in renderArguments) (*render.Job, *renderAnswer, error) {
	// Two calls must not both find a folder free.
	unlock, err := d.startingRender.lock(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer unlock()
	frames, err := framesOf(call)
	if err != nil {
		return nil, nil, err
	}
	earlier, err := d.earlierRender(call.Caller, in, requestOf(in, frames))
	if err != nil {
		return nil, nil, err
	}
	if earlier != nil {
		if !earlier.IsRunning() && !earlier.Latest().IsFinished() {
			if err = d.admitRender(call.Caller); err == nil {
				err = d.startJob(earlier, earlier.Program)
			}
		}
		if err != nil {
			return nil, nil, err
		}
		earlier.Waiters.Add(1)
		return earlier, &renderAnswer{Resumed: true}, nil
	}
	if err := d.admitRender(call.Caller); err != nil {
		return nil, nil, err
	}
	job, err := d.jobs.New()
	if err != nil {
		return nil, nil, err
	}
	job.Waiters.Add(1)
	newHost, err := d.startRender(ctx, call, in, frames, job)
	if err != nil {
		d.jobs.Remove(job)
		return nil, nil, err
	}
	return job, &renderAnswer{NewHost: newHost}, nil
}

// requestOf returns a text that is equal for two calls that ask for the same pictures, and empty for a call that names only its path.
func requestOf(in renderArguments, frames []int) string {
	if len(frames)+len(in.Cameras)+len(in.Checkpoints)+in.Percent+in.Samples == 0 {
		return ""
	}
	request, _ := rawjson.Marshal([]any{frames, in.Cameras, in.Checkpoints, in.Percent, in.Samples})
	return fmt.Sprintf("%x", sha256.Sum256(request))
}

// earlierRender returns the job that a call continues, or nil if the call is a new one.
func (d *bridgeDriver) earlierRender(caller *catalog.Caller, in renderArguments, request string) (*render.Job, error) {
	jobs := d.jobs.Into(in.Path)
	if len(jobs) == 0 {
		return nil, nil
	}
	job := jobs[0]
	isRunning, latest := job.IsRunning(), job.Latest()
	isSame := sharesWork(caller, job) && (request == job.Request || request == "")
	switch {
	case isRunning && isSame && (!in.Overwrite || gjson.GetBytes(job.Arguments, "overwrite").Bool()):
		return job, nil
	case isRunning:
		return nil, failure.New(failure.Conflict, "another render is writing into %s", in.Path).
			WithNext("Choose another path, or stop that one with cancel_call; vantage_status lists what is running.")
	case in.Overwrite || latest.IsFinished() && (job.IsDelivered() || !isSame) || !hasFiles(job):
		return nil, nil
	case isSame:
		return job, nil
	}
	return nil, failure.New(failure.Conflict, "%s holds %d of the %d pictures of an unfinished render, and new ones might show another version of the scene", in.Path, latest.Done, job.Total).
		WithNext("To resume that render, pass only path. To start anew, choose another path or pass overwrite=true.")
}

func hasFiles(job *render.Job) bool {
	return slices.ContainsFunc(job.Files(), func(file string) bool {
		_, err := os.Stat(file)
		return err == nil
	})
}

func (d *bridgeDriver) admitRender(caller *catalog.Caller) error {
	running := slices.DeleteFunc(d.jobs.List(), func(job *render.Job) bool {
		return job.Starter.Principal.Name != caller.Principal.Name || !job.IsRunning()
	})
	if len(running) >= maxRenders {
		return failure.New(failure.Busy, "%d renders are running already", len(running)).
			WithNext("Wait for one, or stop one with cancel_call; vantage_status lists them. One render can take several cameras and checkpoints.")
	}
	return nil
}

// startRender copies the scene into a new job and starts that. It returns the host's id if that host is new to the agent.
func (d *bridgeDriver) startRender(ctx context.Context, call *catalog.Call, in renderArguments, frames []int, job *render.Job) (newHost int, err error) {
	copied, err := d.copyScene(ctx, call, in.Host, job, copyRequest{Live: len(in.Checkpoints) == 0, Checkpoints: in.Checkpoints, Cameras: in.Cameras})
	if err != nil {
		return 0, err
	}
	plan := &render.Plan{
		Kind: render.Final, Copies: copied.Copies, Pictures: render.Pictures(copied.Copies, copied.framesOr(frames), in.Cameras),
		Output: in.Path, Overwrite: in.Overwrite, Percent: in.Percent, Samples: in.Samples,
	}
	record := render.Record{
		Starter: render.StarterOf(call.Caller), Arguments: call.Arguments, Request: requestOf(in, frames), Output: in.Path,
		Program: copied.Program, Total: len(plan.Pictures), Copied: time.Now(), Previews: map[int]string{},
	}
	for index, picture := range plan.Pictures {
		if picture.Preview {
			record.Previews[index] = picture.Label
		}
	}
	if len(frames) > 0 && (frames[0] < copied.FrameStart || frames[len(frames)-1] > copied.FrameEnd) {
		record.Notes = append(record.Notes, fmt.Sprintf("some frames lie outside the scene's range, %d-%d", copied.FrameStart, copied.FrameEnd))
	}
	if err := job.SetPlan(plan); err != nil {
		return 0, err
	}
	if err := os.MkdirAll(in.Path, 0o777); err != nil {
		return 0, failure.New(failure.InvalidArguments, "cannot make the folder: %v", err)
	}
	superseded := d.jobs.Into(in.Path)
	if err := d.jobs.Add(job, record); err != nil {
		return 0, err
	}
	for _, old := range superseded {
		if !old.Latest().IsFinished() {
			d.jobs.Remove(old)
		}
	}
	return copied.NewHost, d.startJob(job, copied.Program)
}

// unfinished adds to the cause of a job's end what is left of the job.
func (d *bridgeDriver) unfinished(job *render.Job, cause error) error {
	failed := *failure.From(cause)
	if !hasFiles(job) {
		d.jobs.Remove(job)
		return &failed
	}
	failed.Message += fmt.Sprintf("; %d of %d pictures are finished, and stay in %s", job.Latest().Done, job.Total, job.Output)
	failed.Next = strings.TrimSpace(failed.Next + " A call with only path renders the rest from the render's own copy of the scene; with overwrite=true it starts anew from the scene as it is now.")
	return &failed
}
