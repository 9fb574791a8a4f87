package scene

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

const (
	defaultTimeout    = 30 * time.Second
	maxTimeoutSeconds = 3600
	maxScriptBytes    = 8 << 20
)

type evalArguments struct {
	Code    string  `json:"code"`
	Label   string  `json:"label,omitzero" jsonschema:"A few words on what it does, for the artist's undo history"`
	Timeout float64 `json:"timeout,omitzero" jsonschema:"Seconds until the code is stopped; default 30"`
	hostArgument
}

func (d *bridgeDriver) evalTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_eval", catalog.Destructive,
		"Run Python in Blender to read or change the 3D scene: create, move, delete, light, set materials, animate. "+
			"It has bpy, mcpSceneObj (the Scene), math and Vector. Answers result (the last expression), stdout, stderr, scene_changed and what changed. "+
			"A change is one undo step; code that fails or times out is rolled back. Do not render in it: use vantage_render.", d.eval("eval")),
		inRange("timeout", 0, maxTimeoutSeconds))
}

func (d *bridgeDriver) evalJSONTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_eval_json", catalog.Destructive,
		"Like vantage_eval, but result is exactly the JSON value that the code marks with mcp_result(value).", d.eval("eval_json")),
		inRange("timeout", 0, maxTimeoutSeconds))
}

func (d *bridgeDriver) eval(method string) handler[evalArguments] {
	return func(ctx context.Context, call *catalog.Call, in evalArguments) (any, error) {
		timeout := cmp.Or(time.Duration(in.Timeout*float64(time.Second)), defaultTimeout)
		result, err := d.call(ctx, call, in.Host, bridge.Request{Method: method, MayBlockFor: timeout, Stoppable: true})
		if err != nil && catalog.WasCancelled(ctx) && renderCall().MatchString(in.Code) {
			return nil, failure.New(failure.Cancelled, "%s. If its render has begun, Blender stays busy until that ends", failure.From(context.Cause(ctx)).Message).
				WithNext("Use vantage_render, which leaves Blender free and stops when it is cancelled.")
		}
		return result, err
	}
}

// renderCall matches code that renders. The host cannot tell of that after a cancel, since nobody waits for its answer.
var renderCall = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\brender\.(render|opengl)\(`) })

type scriptArguments struct {
	Path string `json:"path" jsonschema:"A Python file"`
	hostArgument
}

func (d *bridgeDriver) openScriptTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_open_script", catalog.Destructive,
		"Load a Python file into Blender. If it defines a class MyLogic, MyLogic(sceneObj) is built and stays running beside later evals, "+
			"which see it as mcpLogic. Its update() is called 30 times a second, and stop() when it is replaced.", d.openScript),
		absolute("path"), attachScript)
}

func (d *bridgeDriver) openScript(ctx context.Context, call *catalog.Call, in scriptArguments) (any, error) {
	params, err := sjson.SetBytes(call.Arguments, "code", call.Attachment)
	if err != nil {
		return nil, err
	}
	return d.call(ctx, call, in.Host, bridge.Request{Method: "open_script", Params: params, MayBlockFor: defaultTimeout, Stoppable: true})
}

// attachScript reads a script now, so that what the owner approves is what runs.
func attachScript(call *catalog.Call) error {
	path := gjson.GetBytes(call.Arguments, "path").Str
	size, err := regularFile(path)
	if err != nil {
		return err
	}
	if size > maxScriptBytes {
		return failure.New(failure.TooLarge, "%s has %d bytes, and a script may have %d MiB", path, size, maxScriptBytes>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return failure.New(failure.InvalidArguments, "%v", err)
	}
	if call.Attachment = string(text); !utf8.Valid(text) || strings.ContainsRune(call.Attachment, 0) {
		return failure.New(failure.InvalidArguments, "%s is not UTF-8 text", path).WithNext("Save it as UTF-8.")
	}
	return nil
}
