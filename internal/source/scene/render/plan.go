package render

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxPreviews is how many of a render's pictures are kept for its sheet and for the console.
const MaxPreviews = 24

// maxNameLetters keeps a file's name, with a checkpoint and a camera in it, within 255 bytes.
const maxNameLetters = 28

// A Kind says what the second Blender does with a plan.
type Kind string

const (
	Final    Kind = "render"   // renders files with the scene's own settings
	Snapshot Kind = "snapshot" // renders small pictures quickly
	Convert  Kind = "convert"  // turns finished pictures into PNG
)

// A Plan is what the second Blender is to do. It reads this as plan.json.
type Plan struct {
	Version  int       `json:"version"`
	Kind     Kind      `json:"kind"`
	Copies   []Copy    `json:"copies"`
	Pictures []Picture `json:"pictures"`
	Samples  int       `json:"samples,omitzero"`

	// For Final.
	Output    string `json:"output,omitzero"`
	Overwrite bool   `json:"overwrite"`
	Percent   int    `json:"percent,omitzero"`

	// For Snapshot.
	Size      int            `json:"size,omitzero"`
	Focus     string         `json:"focus,omitzero"`
	View      jsontext.Value `json:"view,omitzero"`
	EvenlyLit bool           `json:"evenly_lit,omitzero"`
	UseCycles bool           `json:"use_cycles,omitzero"`

	// For Convert: the view transform with which the pictures were rendered.
	ViewFile string `json:"view_file,omitzero"`
}

// A Copy is a saved scene, as the host's method copy_scene describes it.
type Copy struct {
	Path       string `json:"path"`
	Checkpoint string `json:"checkpoint,omitzero"` // empty for the live scene
	// Rest is what only the second Blender reads.
	Rest jsontext.Value `json:",embed"` //nolint:staticcheck // The linter does not know the embed option.
}

// A Picture is one frame of one copy, seen through one camera.
type Picture struct {
	Copy   int    `json:"copy"`
	Frame  int    `json:"frame"`
	Camera string `json:"camera,omitzero"` // empty for the scene's own
	// Name is the file's name without its suffix: Prefix, which names the checkpoint and the camera, and the frame.
	Name    string `json:"name"`
	Prefix  string `json:"prefix,omitzero"`
	Label   string `json:"label"`
	Preview bool   `json:"preview,omitzero"`
	// File is the picture that Convert reads.
	File string `json:"file,omitzero"`
}

// Pictures lists each frame of each copy through each camera. Cameras change fastest, since
// Blender can then keep what it has built from the scene.
func Pictures(copies []Copy, frames []int, cameras []string) []Picture {
	if len(cameras) == 0 {
		cameras = []string{""}
	}
	var pictures []Picture
	prefixes := map[string]bool{}
	for number, saved := range copies {
		var ofFrame []Picture
		for _, camera := range cameras {
			label := strings.TrimSpace(saved.Checkpoint + " " + camera)
			ofFrame = append(ofFrame, Picture{Copy: number, Camera: camera, Label: label, Prefix: newPrefix(prefixes, saved.Checkpoint, camera)})
		}
		for _, frame := range frames {
			for _, picture := range ofFrame {
				picture.Frame, picture.Name = frame, picture.Prefix+frameName(frame)
				if len(frames) > 1 || picture.Label == "" {
					picture.Label = strings.TrimSpace(fmt.Sprintf("%s frame %d", picture.Label, frame))
				}
				pictures = append(pictures, picture)
			}
		}
	}
	for _, index := range Spread(len(pictures), MaxPreviews) {
		pictures[index].Preview = true
	}
	return pictures
}

// frameName pads as Blender does.
func frameName(frame int) string { return fmt.Sprintf("%.4d", frame) }

// newPrefix turns names into a start of a file's name that every system takes, and that differs
// from those taken even where letter case does not count.
func newPrefix(taken map[string]bool, names ...string) string {
	var stem string
	for _, name := range names {
		if name != "" {
			words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' })
			stem += fmt.Sprintf("%.*s_", maxNameLetters, cmp.Or(strings.Join(words, "-"), "unnamed"))
		}
	}
	prefix := stem
	for number := 2; taken[strings.ToLower(prefix)]; number++ {
		prefix = fmt.Sprintf("%s%d_", stem, number)
	}
	taken[strings.ToLower(prefix)] = true
	return prefix
}

// Spread picks at most limit of so many indexes, evenly from the first to the last.
func Spread(count, limit int) []int {
	indexes := make([]int, min(count, limit))
	for i := range indexes {
		indexes[i] = i * (count - 1) / max(len(indexes)-1, 1)
	}
	return indexes
}
