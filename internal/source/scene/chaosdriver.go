package scene

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/chaos"
)

const (
	chaosApp          = string(config.Chaos)
	chaosSearchHint   = "3D scene (Chaos Vantage): vantage_start(scene?), vantage_open_scene(path, discard), vantage_snapshot()."
	chaosInstructions = "Scene tools drive Chaos Vantage, which can only be started, open a .vrscene or .vantage file, and give a picture. " +
		"It cannot be queried, edited or saved from here. It does not say whether work is unsaved, so opening a file takes discard=true."
)

// chaosDriver drives an unmodified Chaos Vantage through its HTTP server.
type chaosDriver struct {
	options  Options
	client   *chaos.Client
	counter  *hostCounter
	isUp     atomic.Bool
	starting sync.Mutex
}

func newChaosDriver(options Options, counter *hostCounter) *chaosDriver {
	return &chaosDriver{options: options, client: chaos.New(options.Settings.Port), counter: counter}
}

type chaosStartArguments struct {
	Scene string `json:"scene,omitzero" jsonschema:"A file to open"`
}

type chaosOpenArguments struct {
	Path    string `json:"path"`
	Discard bool   `json:"discard,omitzero" jsonschema:"Lose any unsaved changes; needed, as Vantage does not report them"`
}

type chaosSnapshotArguments struct {
	Size    int `json:"size,omitzero" jsonschema:"At most this many pixels along the longer side; default 1024"`
	Samples int `json:"samples,omitzero" jsonschema:"Wait for this many samples; default 16"`
	pathArgument
}

func (d *chaosDriver) describe(listing *catalog.Listing) {
	listing.SearchHint, listing.HubInstructions = chaosSearchHint, chaosInstructions
	listing.Tools = catalog.WithReturns([]*catalog.Tool{
		catalog.NewTool("vantage_ping", catalog.Reads, "Check that Chaos Vantage answers.",
			func(ctx context.Context, _ *catalog.Call, _ struct{}) (any, error) { return d.ping(ctx) }),
		prepared(catalog.NewTool("vantage_start", catalog.Writes,
			"Start (launch) Chaos Vantage, optionally with a 3D scene file, and answer once it is ready.", d.start), absolute("scene")),
		prepared(catalog.NewTool("vantage_open_scene", catalog.Writes,
			"Open (load) a 3D scene in Chaos Vantage: a .vrscene or .vantage file.", d.open), absolute("path"), destructiveIf("discard")),
		withSnapshotHandling(catalog.NewTool("vantage_snapshot", catalog.Reads,
			"Take a picture (render, screenshot) of the 3D scene in Chaos Vantage.", d.snapshot)),
	}, chaosReturns())
}

// noteReachable records from a call's error whether Vantage is open, and returns that error.
// Its server keeps no connection, so only calls can tell.
func (d *chaosDriver) noteReachable(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err // The caller gave up, which says nothing about Vantage.
	}
	isUp := !failure.Is(err, failure.BridgeUnavailable)
	switch wasUp := d.isUp.Swap(isUp); {
	case isUp && !wasUp:
		d.counter.noteOpened()
	case wasUp && !isUp:
		d.counter.noteClosed()
	}
	return err
}

func (d *chaosDriver) ping(ctx context.Context) (any, error) {
	began := time.Now()
	if err := d.noteReachable(d.client.Ping(ctx)); err != nil {
		return nil, err
	}
	return &pingAnswer{OK: true, App: chaosApp, Milliseconds: millisecondsSince(began)}, nil
}

func (d *chaosDriver) ready(ctx context.Context) error {
	if err := d.noteReachable(d.client.Ping(ctx)); err != nil {
		return err
	}
	status, err := d.client.Status(ctx)
	if err == nil && status.Loading() {
		return bridge.Unavailable(bridge.SignalLink, "Chaos Vantage is still in the state %s", status.State)
	}
	return err
}

func (d *chaosDriver) report(ctx context.Context, _ *catalog.Caller) any {
	status, err := d.client.Status(ctx)
	switch {
	case failure.Is(d.noteReachable(err), failure.BridgePipeBusy):
		return map[string]any{"ready": true, "hosts": []any{map[string]any{"app": chaosApp, "state": "busy"}}}
	case err != nil:
		return report{Next: "Call vantage_start."}
	}
	return map[string]any{"ready": !status.Loading(), "hosts": []any{chaosState(status)}}
}

func chaosState(status chaos.Status) map[string]any {
	return map[string]any{"app": chaosApp, "version": status.AppVersion, "state": status.State}
}

func (d *chaosDriver) diagnose(ctx context.Context) any {
	return map[string]any{
		"host": chaosApp, "url": d.client.URL, "program": orError(d.program()),
		"ping": orError(d.ping(ctx)), "status": orError(d.client.Status(ctx)),
	}
}

func (d *chaosDriver) close() { d.client.Close() }

func (d *chaosDriver) program() (string, error) {
	if program := cmp.Or(d.options.Settings.Program, chaos.InstalledProgram()); program != "" {
		return configuredProgram(program)
	}
	return "", bridge.Unavailable(bridge.ProcessLink, "Chaos Vantage is not installed").
		WithNext("The owner can set program under [scene] in config.toml.")
}

func (d *chaosDriver) start(ctx context.Context, _ *catalog.Call, in chaosStartArguments) (any, error) {
	if err := optionalFile(in.Scene); err != nil {
		return nil, err
	}
	d.starting.Lock()
	defer d.starting.Unlock()
	isNew := !d.client.Listens(ctx)
	if !isNew && in.Scene != "" {
		return nil, failure.New(failure.Conflict, "Chaos Vantage is open already, and may hold unsaved work").
			WithNext("Call vantage_open_scene with discard=true.")
	}
	if isNew {
		if err := d.launch(ctx); err != nil {
			return nil, err
		}
	}
	status, err := d.client.Await(ctx, func(chaos.Status) bool { return true })
	if err == nil && in.Scene != "" {
		status, err = d.client.Open(ctx, in.Scene)
	}
	if d.noteReachable(err) != nil {
		return nil, err
	}
	answer := chaosState(status)
	answer["started"] = isNew
	return answer, nil
}

func (d *chaosDriver) launch(ctx context.Context) error {
	program, err := d.program()
	if err != nil {
		return err
	}
	process, err := spawn(func() *exec.Cmd { return exec.Command(program, "-skipHome") }, d.options)
	if err != nil {
		return err
	}
	return process.await(ctx, bridge.PingLink, func() bool { return d.client.Ping(ctx) == nil })
}

func (d *chaosDriver) open(ctx context.Context, _ *catalog.Call, in chaosOpenArguments) (any, error) {
	_, err := regularFile(in.Path)
	if err == nil {
		err = d.noteReachable(d.client.Ping(ctx))
	}
	if err != nil {
		return nil, err
	}
	if !in.Discard {
		return nil, failure.New(failure.Conflict, "Chaos Vantage does not say whether its scene has unsaved changes").
			WithNext("If nothing would be lost, pass discard=true.")
	}
	status, err := d.client.Open(ctx, in.Path)
	return map[string]any{"opened": in.Path, "state": status.State}, d.noteReachable(err)
}

func (d *chaosDriver) snapshot(ctx context.Context, _ *catalog.Call, in chaosSnapshotArguments) (any, error) {
	shown, err := d.client.Picture(ctx, cmp.Or(in.Samples, 16))
	if d.noteReachable(err) != nil {
		return nil, err
	}
	shown = picture.Shrink(shown, cmp.Or(in.Size, 1024))
	result, err := catalog.Answer(map[string]int{"width": shown.Bounds().Dx(), "height": shown.Bounds().Dy()})
	if err != nil {
		return nil, err
	}
	return result, attachPicture(result, shown)
}
