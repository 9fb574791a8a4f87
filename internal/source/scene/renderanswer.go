package scene

import (
	"cmp"
	"fmt"
	"image"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/render"
)

// sheetWidth is about as wide as a picture may be before a model's client scales it down.
const sheetWidth = 1536

type renderAnswer struct {
	Path     string   `json:"path"`
	Pictures int      `json:"pictures"`
	Engine   string   `json:"engine"`
	Resumed  bool     `json:"resumed,omitzero"`
	Differs  []string `json:"differs,omitzero"`
	Notes    []string `json:"notes,omitzero"`
	NewHost  int      `json:"new_host,omitzero"`
	Files    []string `json:"files"`
}

// complete fills in the answer for a job that has finished, and adds its sheet.
func (a *renderAnswer) complete(job *render.Job) (*catalog.Result, error) {
	a.Path, a.Pictures, a.Notes = job.Output, job.Total, slices.Clone(job.Notes)
	a.Files = job.Files()
	for _, event := range job.Events() {
		a.Engine, a.Differs = cmp.Or(event.Engine, a.Engine), appendNew(a.Differs, event.Differs...)
	}
	if a.Resumed {
		a.Notes = append(a.Notes, fmt.Sprintf("rendered from the copy of the scene that was made at %s, without later edits", job.Copied.Format(time.RFC3339)))
	}

	columns := columnsOf(job)
	var tiles []picture.Tile
	for _, index := range slices.Sorted(maps.Keys(job.Previews)) {
		// A cancel can come between a picture and its preview. The sheet then does without it.
		if preview, err := readPreview(job, index, min(sheetWidth/columns, 1024)); err == nil {
			tiles = append(tiles, picture.Tile{Picture: preview, Label: job.Previews[index]})
		}
	}
	if len(tiles) < job.Total {
		a.Notes = append(a.Notes, fmt.Sprintf("the sheet shows %d of the pictures; vantage_snapshot(render=FILE) shows any one", len(tiles)))
	}
	result, err := catalog.Answer(a)
	if err == nil && len(tiles) > 0 {
		err = attachPicture(result, picture.Sheet(tiles, columns))
	}
	if err != nil {
		return nil, err
	}
	_ = job.NoteDelivered() // Without the note, a repeated call merely gets this answer again.
	return result, nil
}

// columnsOf gives each camera its own columns on a render's sheet.
func columnsOf(job *render.Job) int {
	return picture.Columns(len(job.Previews), int(gjson.GetBytes(job.Arguments, "cameras.#").Int()))
}

// readPreview returns one of a job's pictures, at most so many pixels along its longer side.
func readPreview(job *render.Job, index, longest int) (image.Image, error) {
	data, err := os.ReadFile(job.PreviewFile(index))
	if err != nil {
		return nil, err
	}
	preview, err := picture.Decode(data)
	if err != nil {
		return nil, err
	}
	return picture.Shrink(preview, longest), nil
}

// appendNew appends the texts that are not in the list yet.
func appendNew(list []string, texts ...string) []string {
	for _, text := range texts {
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}
