package scene

import (
	"bytes"
	"context"
	"errors"
	"image/color"
	"image/png"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// almostBlack is the mean brightness below which a picture shows next to nothing.
const almostBlack = 0.02

type snapshotArguments struct {
	Mode    string `json:"mode,omitzero" enum:"render,viewport" jsonschema:"render (default) shows the lighting; viewport what the artist sees"`
	Camera  string `json:"camera,omitzero" jsonschema:"A camera's name; default the active one"`
	Size    int    `json:"size,omitzero" jsonschema:"Pixels along the longer side; default 512"`
	Samples int    `json:"samples,omitzero" jsonschema:"More gives less noise; default 16"`
	pathArgument
	hostArgument
}

func (d *bridgeDriver) snapshotTool() *catalog.Tool {
	return withSnapshotHandling(catalog.NewTool("vantage_snapshot", catalog.Reads,
		"Take a picture (render, screenshot) of the 3D scene: by default a quick preview that shows the lighting. Changes no setting.",
		forward[snapshotArguments](d, "snapshot", longWork)))
}

// pathArgument is the argument that asks for a snapshot to be written to a file too.
type pathArgument struct {
	Path string `json:"path,omitzero" jsonschema:"Also write the picture to this new .png file"`
}

// withSnapshotHandling adds what is the same for every kind of host: it checks the limits, measures
// the picture's brightness and writes the file.
func withSnapshotHandling(tool *catalog.Tool) *catalog.Tool {
	take := tool.Run
	tool.Run = func(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
		result, err := take(ctx, call)
		if err != nil || len(result.Images) == 0 {
			return result, err
		}
		picture := result.Images[0].Data
		if mean, err := meanBrightness(picture); err == nil {
			result.Object, _ = sjson.SetBytes(result.Object, "brightness", mean)
			if mean < almostBlack {
				result.Object, _ = sjson.SetBytes(result.Object, "next", "The picture is almost black. Check that a light is on and strong enough, and that the camera faces the objects from outside them.")
			}
		}
		if path := gjson.GetBytes(call.Arguments, "path").Str; path != "" {
			if err := writeNew(path, picture); err != nil {
				return nil, err
			}
			result.Object, _ = sjson.SetBytes(result.Object, "saved", path)
		}
		return result, nil
	}
	return prepared(tool, inRange("size", 16, 4096), inRange("samples", 1, 4096), absolute("path"), writesIfPathIsGiven)
}

func writesIfPathIsGiven(call *catalog.Call) error {
	path := gjson.GetBytes(call.Arguments, "path").Str
	if path == "" {
		return nil
	}
	if call.Category = catalog.Writes; !strings.EqualFold(filepath.Ext(path), ".png") {
		return failure.New(failure.InvalidArguments, "the picture is a PNG, so path has to end in .png")
	}
	return nil
}

func writeNew(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return failure.New(failure.InvalidArguments, "cannot write the picture: %v", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return failure.New(failure.Conflict, "%s exists already", path).WithNext("Choose another path.")
	}
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return failure.New(failure.ToolFailed, "cannot write the picture: %v", err)
	}
	return nil
}

// meanBrightness is 0 for a black picture and 1 for a white one.
func meanBrightness(data []byte) (float64, error) {
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return 0, err
	}
	size := picture.Bounds().Size()
	var sum, count float64
	step := 1 + max(size.X, size.Y)/256
	for y := 0; y < size.Y; y += step {
		for x := 0; x < size.X; x += step {
			sum += float64(color.GrayModel.Convert(picture.At(x, y)).(color.Gray).Y)
			count++
		}
	}
	return math.Round(sum/count/255*1000) / 1000, nil
}
