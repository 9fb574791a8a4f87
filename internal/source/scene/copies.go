package scene

import (
	"context"
	"os/exec"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/hosts/blender"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/render"
)

// A copyRequest is the params of the host's method copy_scene.
type copyRequest struct {
	Folder      string   `json:"folder"`
	Live        bool     `json:"live"`
	Checkpoints []string `json:"checkpoints,omitzero"`
	// The host checks these names against the live scene before it saves that.
	Cameras []string `json:"cameras,omitzero"`
	Focus   string   `json:"focus,omitzero"`
}

// copiedScene is the answer of copy_scene.
type copiedScene struct {
	Copies     []render.Copy `json:"copies"`
	Program    string        `json:"program"`
	Frame      int           `json:"frame"`
	FrameStart int           `json:"frame_start"`
	FrameEnd   int           `json:"frame_end"`
	NewHost    int           `json:"new_host"`
}

// copyScene has the caller's host save the scene into a job's folder. It fails with unknown_tool if the host cannot do that.
func (d *bridgeDriver) copyScene(ctx context.Context, call *catalog.Call, pid int, job *render.Job, request copyRequest) (*copiedScene, error) {
	request.Folder = job.ScenesFolder()
	params, err := rawjson.Marshal(request)
	if err != nil {
		return nil, err
	}
	result, err := d.call(ctx, call, pid, bridge.Request{Method: "copy_scene", Params: params, MayBlockFor: longWork, Inline: bridge.MaxFrame})
	if failure.Is(err, failure.UnknownTool) {
		return nil, failure.New(failure.UnknownTool, "this host cannot save a copy of its scene for a second Blender to render").
			WithNext("If it is Blender, its add-on is out of date: the owner runs `vantage-mcp install blender` and restarts it.")
	}
	if err != nil {
		return nil, err
	}
	defer result.Release()
	var copied copiedScene
	if err := json.Unmarshal(result.Object, &copied); err != nil {
		return nil, failure.New(failure.ToolFailed, "the host's copy of the scene cannot be used: %v", err)
	}
	// The copy needs the same version of Blender. If the hub started the host, that is the configured
	// program, which may be a wrapper. Otherwise it is the host's own, unless that lives in a sandbox.
	host := d.hosts.current(call.Caller.Agent).host
	if _, err := exec.LookPath(copied.Program); err != nil || host == nil || host.Launch != "" {
		if copied.Program, err = FindBlender(d.options.Settings.Program); err != nil {
			return nil, err
		}
	}
	return &copied, nil
}

// framesOr returns the frames that a call names, or else the scene's current one.
func (c *copiedScene) framesOr(frames []int) []int {
	if len(frames) == 0 {
		return []int{c.Frame}
	}
	return frames
}

// startJob starts a second Blender on the job's plan.
func (d *bridgeDriver) startJob(job *render.Job, program string) error {
	folder, err := blender.ExtractRenderer(d.options.Home.Path("cache", "blender"))
	if err != nil {
		return failure.New(failure.ToolFailed, "cannot unpack the script that renders: %v", err)
	}
	return job.Start(func() *exec.Cmd {
		return BlenderCommand(context.Background(), program, "--background", "--python-exit-code", "1", "--python", filepath.Join(folder, "main.py"))
	})
}

// framesArgument is the argument that picks frames.
type framesArgument struct {
	Frames any `json:"frames,omitzero" jsonschema:"A list, or text such as 1-24 or 1-100x10 (every tenth); default the current frame"`
}

const framesSchema = `[{"type":"string"},{"type":"integer"},{"type":"array","items":{"type":"integer"}}]`

func framesOf(call *catalog.Call) ([]int, error) {
	return render.ParseFrames(gjson.GetBytes(call.Arguments, "frames"))
}

// acceptAnyOf gives an argument several types, which a Go field cannot express.
func acceptAnyOf(tool *catalog.Tool, argument, schemas string) {
	schema, _ := sjson.SetRawBytes(tool.InputSchema, "properties."+argument+".anyOf", []byte(schemas))
	tool.InputSchema = jsontext.Value(schema)
}

// countPictures returns how many pictures a call's frames make with each of its lists of names.
func countPictures(call *catalog.Call, lists ...string) (int, error) {
	frames, err := framesOf(call)
	count := max(len(frames), 1)
	for _, list := range lists {
		names := map[string]bool{}
		for _, name := range rawjson.StringsOf(gjson.GetBytes(call.Arguments, list)) {
			if name == "" || names[name] {
				return 0, failure.New(failure.InvalidArguments, "%s: %.100q is empty or given twice", list, name)
			}
			names[name] = true
		}
		count *= max(len(names), 1)
	}
	return count, err
}

// progressReporter returns a func that passes a job's progress on to the caller whenever it has grown.
func progressReporter(call *catalog.Call, total int) func(render.Event) {
	reported := -1.0
	return func(latest render.Event) {
		if done := float64(latest.Done) + latest.Fraction; done > reported && call.Progress != nil {
			reported = done
			call.Progress(done, float64(total), latest.Progress(total))
		}
	}
}
