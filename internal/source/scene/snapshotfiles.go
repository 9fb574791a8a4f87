package scene

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/render"
)

var pictureSuffixes = []string{".png", ".jpg", ".jpeg", ".exr", ".hdr", ".tif", ".tiff", ".tga", ".bmp", ".webp", ".jp2", ".dpx", ".cin", ".rgb", ".avif"}

func isPicture(path string) bool {
	return slices.Contains(pictureSuffixes, strings.ToLower(filepath.Ext(path)))
}

// rendersOf returns the caller's renders that may have written a file or a folder.
func (d *bridgeDriver) rendersOf(caller *catalog.Caller, path string) []*render.Job {
	var jobs []*render.Job
	// The passes that File Output nodes write are one folder further down.
	for range 3 {
		jobs, path = append(jobs, d.jobs.Into(path)...), filepath.Dir(path)
	}
	return slices.DeleteFunc(jobs, func(job *render.Job) bool { return !sharesWork(caller, job) })
}

// renderedFiles returns the pictures that the caller's renders wrote at a path, which is a file or their
// folder. It also returns the latest of those renders, or nil.
func (d *bridgeDriver) renderedFiles(caller *catalog.Caller, path string) (files []string, latest *render.Job) {
	given, _ := os.Stat(path)
	for _, job := range d.rendersOf(caller, path) {
		for _, file := range job.Files() {
			info, err := os.Lstat(file) // A link that has replaced the file could lead anywhere.
			folder, _ := os.Stat(filepath.Dir(file))
			if err == nil && info.Mode().IsRegular() && isPicture(file) && (os.SameFile(info, given) || os.SameFile(folder, given)) {
				files, latest = append(files, file), cmp.Or(latest, job)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files), latest
}

// asksUnlessRendered keeps a tool that needs no approval from showing any picture on the disk.
// One that vantage_render did not write counts like a file that is opened in Blender.
func (d *bridgeDriver) asksUnlessRendered(call *catalog.Call) error {
	if path := gjson.GetBytes(call.Arguments, "render").Str; path != "" {
		if _, job := d.renderedFiles(call.Caller, path); job == nil {
			call.Category = catalog.Writes
		}
	}
	return nil
}

// lookAtRender shows finished pictures. It needs no open host.
func (d *bridgeDriver) lookAtRender(ctx context.Context, call *catalog.Call, in snapshotArguments) (*catalog.Result, error) {
	plan, answer := &render.Plan{Kind: render.Convert}, &snapshotAnswer{}
	files, origin := d.renderedFiles(call.Caller, in.Render)
	program, err := FindBlender(d.options.Settings.Program)
	if origin != nil {
		program, plan.ViewFile, err = origin.Program, origin.ViewFile(), nil
	} else if err == nil {
		files, err = picturesAt(in.Render)
	}
	if err != nil {
		return nil, err
	}
	for _, index := range render.Spread(len(files), render.MaxPreviews) {
		plan.Pictures = append(plan.Pictures, render.Picture{File: files[index], Label: filepath.Base(files[index])})
	}
	if len(plan.Pictures) < len(files) {
		answer.Differs = []string{fmt.Sprintf("%d of the %d pictures", len(plan.Pictures), len(files))}
	}
	if origin != nil && !isPicture(in.Render) {
		answer.Differs = append(answer.Differs, missingPictures(origin)...)
	}
	return d.makeSheet(ctx, in, picture.Columns(len(plan.Pictures), 1), answer, func(job *render.Job, _ int) (*render.Plan, error) {
		return plan, d.runSnapshotJob(ctx, call, job, plan, program)
	})
}

// missingPictures says how many pictures an unfinished render lacks.
func missingPictures(job *render.Job) []string {
	// A picture that was rendered again is in the journal twice, and a movie is there beside its frames.
	finished := map[render.File]bool{}
	for _, event := range job.Events() {
		if event.IsPicture() && len(event.Files) > 0 && isPicture(event.Files[0].Name) {
			if _, err := regularFile(filepath.Join(job.Output, event.Files[0].Name)); err == nil {
				finished[event.Files[0]] = true
			}
		}
	}
	missing := job.Total - len(finished)
	if missing <= 0 || job.Latest().IsFinished() {
		return nil
	}
	why := "it was cancelled or failed; vantage_render with only path renders the rest"
	if job.IsRunning() {
		why = "it is still running"
	}
	return []string{fmt.Sprintf("the render lacks %d of its %d pictures: %s", missing, job.Total, why)}
}

// picturesAt returns a file itself, or the pictures in a folder.
func picturesAt(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		_, err := regularFile(path)
		return []string{path}, err
	}
	var files []string
	for _, entry := range entries {
		if file := filepath.Join(path, entry.Name()); entry.Type().IsRegular() && isPicture(file) {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil, failure.New(failure.InvalidArguments, "%s holds no pictures", path)
	}
	return files, nil
}
