package scene

import (
	"context"
	"errors"
	"image"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
)

// almostBlack is the mean brightness below which a picture shows next to nothing.
const almostBlack = 0.02

// pathArgument is the argument that asks for a snapshot to be written to a file too.
type pathArgument struct {
	Path string `json:"path,omitzero" jsonschema:"Also write the picture to this new .png file"`
}

// withSnapshotHandling adds what is the same for every kind of host: it checks the limits, measures
// the picture and writes the file.
func withSnapshotHandling(tool *catalog.Tool, steps ...prepareStep) *catalog.Tool {
	take := tool.Run
	tool.Run = func(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
		result, err := take(ctx, call)
		if err != nil || len(result.Images) == 0 {
			return result, err
		}
		addLevels(result)
		if path := gjson.GetBytes(call.Arguments, "path").Str; path != "" {
			if err := writeNew(path, result.Images[0].Data); err != nil {
				return nil, err
			}
			result.Object, _ = sjson.SetBytes(result.Object, "saved", path)
		}
		return result, nil
	}
	return prepared(tool, append(steps, inRange("size", 16, maxSnapshotSide), inRange("samples", 1, 4096), absolute("path"), writesIfPathIsGiven)...)
}

// addLevels measures a picture that a host has drawn itself, and warns of any picture that is almost black.
func addLevels(result *catalog.Result) {
	if !gjson.GetBytes(result.Object, "brightness").Exists() {
		decoded, err := picture.Decode(result.Images[0].Data)
		if err != nil {
			return
		}
		levels := picture.Measure(decoded)
		result.Object, _ = sjson.SetBytes(result.Object, "brightness", levels.Brightness)
		result.Object, _ = sjson.SetBytes(result.Object, "clipped", levels.Clipped)
	}
	if gjson.GetBytes(result.Object, "brightness").Num < almostBlack {
		result.Object, _ = sjson.SetBytes(result.Object, "next",
			"The picture is almost black. Check that a light is on and strong enough, and that the camera faces the objects from outside them.")
	}
}

func attachPicture(result *catalog.Result, shown image.Image) error {
	encoded, err := picture.PNG(shown)
	result.Images = []catalog.Image{{MIMEType: "image/png", Data: encoded}}
	return err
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
