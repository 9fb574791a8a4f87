package scene

import (
	"cmp"
	"context"
	"errors"
	"image"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/render"
)

const (
	defaultSnapshotSide = 512
	// maxSnapshots is how many second Blenders take snapshots at once. Further calls wait.
	maxSnapshots = 2
)

type snapshotAnswer struct {
	Mode    string `json:"mode,omitzero"`
	Width   int    `json:"width"`
	Height  int    `json:"height"`
	Camera  string `json:"camera,omitzero"`
	Engine  string `json:"engine,omitzero"`
	Samples int    `json:"samples,omitzero"` // the fewest that any picture got
	picture.Levels
	// Changed is the share of pixels that differ from the checkpoint's.
	Changed  *float64     `json:"changed,omitzero"`
	Pictures []tileAnswer `json:"pictures,omitzero"`
	Differs  []string     `json:"differs"`
	NewHost  int          `json:"new_host,omitzero"`
}

// A tileAnswer describes one picture of a sheet.
type tileAnswer struct {
	Label string `json:"label"`
	picture.Levels
}

// lookAtCopy has a second Blender render small pictures of a copy of the scene.
func (d *bridgeDriver) lookAtCopy(ctx context.Context, call *catalog.Call, in snapshotArguments) (*catalog.Result, error) {
	frames, err := framesOf(call)
	if err != nil {
		return nil, err
	}
	request := copyRequest{Live: true, Cameras: in.Cameras, Focus: in.Focus}
	if in.Camera != "" {
		request.Cameras = []string{in.Camera}
	}
	count, run := max(len(frames), 1)*max(len(request.Cameras), 1), len(request.Cameras)
	if in.Compare != "" {
		request.Checkpoints, count, run = []string{in.Compare}, 2*count, 2
	}
	answer := &snapshotAnswer{Mode: cmp.Or(in.Mode, "render")}
	return d.makeSheet(ctx, in, picture.Columns(count, run), answer, func(job *render.Job, size int) (*render.Plan, error) {
		copied, err := d.copyScene(ctx, call, in.Host, job, request)
		if err != nil {
			return nil, err
		}
		answer.NewHost = copied.NewHost
		plan := &render.Plan{
			Kind: render.Snapshot, Copies: copied.Copies, Pictures: render.Pictures(copied.Copies, copied.framesOr(frames), request.Cameras),
			Size: size, Samples: in.Samples, Focus: in.Focus, EvenlyLit: in.Mode == "viewport",
		}
		if in.View != nil {
			plan.View = jsontext.Value(gjson.GetBytes(call.Arguments, "view").Raw)
		}
		err = d.runSnapshotJob(ctx, call, job, plan, copied.Program)
		if _, ok := errors.AsType[render.NoGraphicsError](err); ok {
			plan.UseCycles = true
			err = d.runSnapshotJob(ctx, call, job, plan, copied.Program)
		}
		return plan, err
	})
}

// A pictureTaker runs a job whose pictures have so many pixels along their longer side, and returns the plan that it ran.
type pictureTaker func(job *render.Job, size int) (*render.Plan, error)

// makeSheet waits for a free place, has the pictures taken in a job that it deletes afterwards, and puts them on one sheet.
func (d *bridgeDriver) makeSheet(ctx context.Context, in snapshotArguments, columns int, answer *snapshotAnswer, take pictureTaker) (*catalog.Result, error) {
	size, err := tileSize(in, columns)
	if err != nil {
		return nil, err
	}
	unlock, err := d.snapshots.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	job, err := d.jobs.New()
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = job.Stop() // Removing the job ends its Blender in any case.
		d.jobs.Remove(job)
	}()
	plan, err := take(job, size)
	if err != nil {
		return nil, err
	}
	tiles, err := answer.collect(job, plan, size)
	if err != nil {
		return nil, err
	}
	if in.Compare != "" {
		tiles = answer.pair(tiles)
	}
	return answer.withSheet(tiles, columns)
}

// tileSize returns the longer side of each picture on a sheet.
func tileSize(in snapshotArguments, columns int) (int, error) {
	if in.Size*columns > maxSnapshotSide {
		return 0, failure.New(failure.TooLarge, "%d pictures of that size in a row make a sheet wider than %d pixels", columns, maxSnapshotSide).
			WithNext("Give a size of at most %d, or take fewer pictures.", maxSnapshotSide/columns)
	}
	size := sheetWidth / columns
	if in.Render == "" { // A finished picture costs no more when it is shown large.
		size = min(size, defaultSnapshotSide)
	}
	return cmp.Or(in.Size, size), nil
}

func (d *bridgeDriver) runSnapshotJob(ctx context.Context, call *catalog.Call, job *render.Job, plan *render.Plan, program string) error {
	if err := job.SetPlan(plan); err != nil {
		return err
	}
	if err := d.startJob(job, program); err != nil {
		return err
	}
	if err := job.Wait(ctx, progressReporter(call, len(plan.Pictures))); err != nil {
		return err
	}
	return job.Outcome()
}

// collect reads a finished job's pictures, and notes in the answer what Blender said of them.
func (a *snapshotAnswer) collect(job *render.Job, plan *render.Plan, size int) ([]picture.Tile, error) {
	for _, event := range job.Events() {
		if event.IsPicture() {
			a.Engine, a.Samples = cmp.Or(a.Engine, event.Engine), min(cmp.Or(a.Samples, event.Samples), event.Samples)
			if a.Differs = appendNew(a.Differs, event.Differs...); len(plan.Pictures) == 1 {
				a.Camera = event.Camera
			}
		}
	}
	tiles := make([]picture.Tile, len(plan.Pictures))
	for index, planned := range plan.Pictures {
		preview, err := readPreview(job, index, size)
		if err != nil {
			return nil, failure.New(failure.ToolFailed, "cannot read Blender's picture: %v", err)
		}
		tiles[index] = picture.Tile{Picture: preview, Label: planned.Label}
	}
	return tiles, nil
}

// pair takes the live scene's tiles followed by the checkpoint's, and puts each of the latter before its counterpart.
func (a *snapshotAnswer) pair(tiles []picture.Tile) []picture.Tile {
	var pairs []picture.Tile
	a.Changed = new(0.0)
	for i, after := range tiles[:len(tiles)/2] {
		before := tiles[len(tiles)/2+i]
		before.Label, after.Label = "before: "+before.Label, "after: "+after.Label
		*a.Changed = max(*a.Changed, picture.Changed(before.Picture, after.Picture))
		pairs = append(pairs, before, after)
	}
	return pairs
}

func (a *snapshotAnswer) withSheet(tiles []picture.Tile, columns int) (*catalog.Result, error) {
	var pictures []image.Image
	for _, tile := range tiles {
		if pictures = append(pictures, tile.Picture); len(tiles) > 1 {
			a.Pictures = append(a.Pictures, tileAnswer{tile.Label, picture.Measure(tile.Picture)})
		}
	}
	sheet := picture.Sheet(tiles, columns)
	a.Levels, a.Width, a.Height = picture.Measure(pictures...), sheet.Bounds().Dx(), sheet.Bounds().Dy()
	result, err := catalog.Answer(a)
	if err != nil {
		return nil, err
	}
	return result, attachPicture(result, sheet)
}
