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
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/chaos"
)

const (
	app           = string(config.Chaos)
	stockPitch    = "3D scene (Chaos Vantage): vantage_start(scene?), vantage_open_scene(path, discard), vantage_snapshot()."
	stockBriefing = "Scene tools drive Chaos Vantage, which can only be started, open a .vrscene or .vantage file, and give a picture. " +
		"It cannot be queried, edited or saved from here. It does not say whether work is unsaved, so opening a file takes discard=true."
)

// stock drives Chaos Vantage as it is sold, through its HTTP server.
type stock struct {
	options  Options
	client   *chaos.Client
	presence *presence
	isUp     atomic.Bool
	starting sync.Mutex
}

func newStock(options Options, presence *presence) *stock {
	return &stock{options: options, client: chaos.New(options.Settings.Port), presence: presence}
}

type stockStartArguments struct {
	Scene string `json:"scene,omitzero" jsonschema:"A file to open"`
}

type stockOpenArguments struct {
	Path    string `json:"path"`
	Discard bool   `json:"discard,omitzero" jsonschema:"Lose any unsaved changes; needed, as Vantage does not report them"`
}

type stockSnapshotArguments struct {
	Size    int `json:"size,omitzero" jsonschema:"At most this many pixels along the longer side; default 1024"`
	Samples int `json:"samples,omitzero" jsonschema:"Wait for this many samples; default 16"`
	pictureFile
}

func (s *stock) describe(listing *catalog.Listing) {
	listing.SearchHint, listing.HubInstructions = stockPitch, stockBriefing
	listing.Tools = []*catalog.Tool{
		catalog.NewTool("vantage_ping", catalog.Reads, "Check that Chaos Vantage answers.",
			func(ctx context.Context, _ *catalog.Call, _ struct{}) (any, error) { return s.ping(ctx) }),
		prepared(catalog.NewTool("vantage_start", catalog.Writes,
			"Start (launch) Chaos Vantage, optionally with a 3D scene file, and answer once it is ready.", s.start), absolute("scene")),
		prepared(catalog.NewTool("vantage_open_scene", catalog.Writes,
			"Open (load) a 3D scene in Chaos Vantage: a .vrscene or .vantage file.", s.open), absolute("path"), destructiveIf("discard")),
		snapshotTool(catalog.NewTool("vantage_snapshot", catalog.Reads,
			"Take a picture (render, screenshot) of the 3D scene in Chaos Vantage.", s.snapshot)),
	}
}

// seen notes whether Vantage was there. Its server keeps no connection, so only calls can tell.
func (s *stock) seen(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err // the caller gave up, which says nothing of Vantage
	}
	isUp := !failure.Is(err, failure.BridgeUnavailable)
	switch wasUp := s.isUp.Swap(isUp); {
	case isUp && !wasUp:
		s.presence.note(&s.presence.opened)
	case wasUp && !isUp:
		s.presence.note(&s.presence.closed)
	}
	return err
}

func (s *stock) ping(ctx context.Context) (any, error) {
	began := time.Now()
	if err := s.seen(s.client.Ping(ctx)); err != nil {
		return nil, err
	}
	return &pong{OK: true, App: app, Milliseconds: millisecondsSince(began)}, nil
}

func (s *stock) ready(ctx context.Context) error {
	if err := s.seen(s.client.Ping(ctx)); err != nil {
		return err
	}
	status, err := s.client.Status(ctx)
	if err == nil && status.Loading() {
		return bridge.Unavailable(bridge.SignalLink, "Chaos Vantage is still in the state %s", status.State)
	}
	return err
}

func (s *stock) report(ctx context.Context, _ *catalog.Caller) any {
	status, err := s.client.Status(ctx)
	switch {
	case failure.Is(s.seen(err), failure.BridgePipeBusy):
		return map[string]any{"ready": true, "hosts": []any{map[string]any{"app": app, "state": "busy"}}}
	case err != nil:
		return report{Next: "Call vantage_start."}
	}
	return map[string]any{"ready": !status.Loading(), "hosts": []any{stockState(status)}}
}

func stockState(status chaos.Status) map[string]any {
	return map[string]any{"app": app, "version": status.AppVersion, "state": status.State}
}

func (s *stock) diagnose(ctx context.Context) any {
	return map[string]any{
		"host": app, "url": s.client.URL, "program": orError(s.program()),
		"ping": orError(s.ping(ctx)), "status": orError(s.client.Status(ctx)),
	}
}

func (s *stock) close() { s.client.Close() }

func (s *stock) program() (string, error) {
	if program := cmp.Or(s.options.Settings.Program, chaos.InstalledProgram()); program != "" {
		return configuredProgram(program)
	}
	return "", bridge.Unavailable(bridge.ProcessLink, "Chaos Vantage is not installed").
		WithNext("The owner can set program under [scene] in config.toml.")
}

func (s *stock) start(ctx context.Context, _ *catalog.Call, in stockStartArguments) (any, error) {
	if in.Scene != "" {
		if _, err := regularFile(in.Scene); err != nil {
			return nil, err
		}
	}
	s.starting.Lock()
	defer s.starting.Unlock()
	isNew := !s.client.Listens(ctx)
	if !isNew && in.Scene != "" {
		return nil, failure.New(failure.Conflict, "Chaos Vantage is open already, and may hold unsaved work").
			WithNext("Call vantage_open_scene with discard=true.")
	}
	if isNew {
		if err := s.launch(ctx); err != nil {
			return nil, err
		}
	}
	status, err := s.client.Await(ctx, func(chaos.Status) bool { return true })
	if err == nil && in.Scene != "" {
		status, err = s.client.Open(ctx, in.Scene)
	}
	if s.seen(err) != nil {
		return nil, err
	}
	answer := stockState(status)
	answer["started"] = isNew
	return answer, nil
}

func (s *stock) launch(ctx context.Context) error {
	program, err := s.program()
	if err != nil {
		return err
	}
	process, err := spawn(func() *exec.Cmd { return exec.Command(program, "-skipHome") }, s.options)
	if err != nil {
		return err
	}
	return process.await(ctx, bridge.PingLink, func() bool { return s.client.Ping(ctx) == nil })
}

func (s *stock) open(ctx context.Context, _ *catalog.Call, in stockOpenArguments) (any, error) {
	_, err := regularFile(in.Path)
	if err == nil {
		err = s.seen(s.client.Ping(ctx))
	}
	if err != nil {
		return nil, err
	}
	if !in.Discard {
		return nil, failure.New(failure.Conflict, "Chaos Vantage does not say whether its scene has unsaved changes").
			WithNext("If nothing would be lost, pass discard=true.")
	}
	status, err := s.client.Open(ctx, in.Path)
	return map[string]any{"opened": in.Path, "state": status.State}, s.seen(err)
}

func (s *stock) snapshot(ctx context.Context, _ *catalog.Call, in stockSnapshotArguments) (any, error) {
	picture, size, err := s.client.Picture(ctx, cmp.Or(in.Samples, 16), cmp.Or(in.Size, 1024))
	if s.seen(err) != nil {
		return nil, err
	}
	result, err := catalog.Answer(map[string]int{"width": size.X, "height": size.Y})
	if err == nil {
		result.Images = []catalog.Image{{MIMEType: "image/png", Data: picture}}
	}
	return result, err
}
