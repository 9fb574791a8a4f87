package scene

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

type args = map[string]any

// A fixture is the source in a scratch home, as one agent sees it.
type fixture struct {
	*testing.T
	source *Source
	home   home.Dir
	caller *catalog.Caller
}

func newFixture(t *testing.T, options Options) *fixture {
	user := t.TempDir()
	for _, name := range []string{"HOME", "TMPDIR"} {
		t.Setenv(name, user)
	}
	for _, name := range []string{"DISPLAY", "WAYLAND_DISPLAY", "XDG_CONFIG_HOME", "BLENDER_USER_CONFIG", "BLENDER_USER_SCRIPTS"} {
		t.Setenv(name, "")
		os.Unsetenv(name)
	}
	// Longer than a socket's path may be.
	options.Home = home.Dir(filepath.Join(user, strings.Repeat("é long", 20)))
	var err error
	if options.Spool, err = spool.Open(options.Home.Path("results")); err != nil {
		t.Fatal(err)
	}
	s := &fixture{t, New(options), options.Home, &catalog.Caller{Agent: "ada", Folder: t.TempDir()}}
	t.Cleanup(func() {
		s.source.Close()
		for _, announcement := range bridge.Announcements(s.home.Path("hosts")) {
			s.kill(announcement.PID)
		}
	})
	return s
}

func withHeadlessBlender(t *testing.T) *fixture {
	s := newFixture(t, Options{Settings: config.Scene{Program: testkit.Blender(t)}})
	s.want(s.do("vantage_start", nil), "headless", "true")
	return s
}

// inEachBlender runs a test in a headless host of each version.
func inEachBlender(t *testing.T, test func(*fixture)) {
	for _, name := range testkit.Blenders {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t, Options{Settings: config.Scene{Program: testkit.HeadlessBlender(t, name)}})
			s.want(s.do("vantage_start", nil), "headless", "true")
			test(s)
		})
	}
}

func withBlenderWindow(t *testing.T) *fixture {
	program, display := testkit.Blender(t), testkit.Display(t)
	// Drawing without a graphics card keeps a loaded machine silent for long.
	s := newFixture(t, Options{Settings: config.Scene{Program: program}, Timeouts: bridge.Timeouts{Silence: 20 * time.Second}})
	t.Setenv("DISPLAY", display)
	s.want(s.do("vantage_start", nil), "headless", "false")
	return s
}

func (s *fixture) kill(pid int) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill()
	}
	s.until("the host has ended", func() bool { return !bridge.ProcessExists(pid) })
}

// as returns the same fixture for another agent.
func (s *fixture) as(agent string) *fixture {
	other := *s
	other.caller = &catalog.Caller{Agent: agent, Folder: s.caller.Folder}
	return &other
}

func (s *fixture) run(name string, test func(*fixture)) {
	s.Run(name, func(t *testing.T) {
		sub := *s
		sub.T = t
		test(&sub)
	})
}

func (s *fixture) prepare(name string, arguments args) (*catalog.Tool, *catalog.Call, error) {
	for _, tool := range s.source.Listing().Tools {
		if tool.Name == name {
			encoded, err := rawjson.Marshal(arguments)
			call := &catalog.Call{Caller: s.caller, Arguments: encoded, Category: tool.Category}
			if err == nil && tool.Prepare != nil {
				err = tool.Prepare(s.Context(), call)
			}
			return tool, call, err
		}
	}
	return nil, nil, failure.New(failure.UnknownTool, "%s", name)
}

func (s *fixture) try(ctx context.Context, name string, arguments args) (*catalog.Result, error) {
	tool, call, err := s.prepare(name, arguments)
	if err != nil {
		return nil, err
	}
	result, err := tool.Run(ctx, call)
	if err == nil {
		testkit.CheckReturns(s, name, tool.Returns.Full, result.Object)
	}
	return result, err
}

func (s *fixture) result(name string, arguments args) *catalog.Result {
	s.Helper()
	result, err := s.try(s.Context(), name, arguments)
	if err != nil {
		s.Fatalf("%s %v: %s", name, arguments, failure.From(err).Envelope())
	}
	return result
}

func (s *fixture) do(name string, arguments args) gjson.Result {
	s.Helper()
	return gjson.ParseBytes(s.result(name, arguments).Object)
}

func (s *fixture) fails(token failure.Token, name string, arguments args) gjson.Result {
	s.Helper()
	result, err := s.try(s.Context(), name, arguments)
	if err == nil {
		s.Fatalf("%s %v answered %s, want %s", name, arguments, result.Object, token)
	}
	envelope := failure.From(err).Envelope()
	if !failure.Is(err, token) {
		s.Fatalf("%s %v: %s, want %s", name, arguments, envelope, token)
	}
	return gjson.GetBytes(envelope, "error")
}

func (s *fixture) eval(code string) gjson.Result {
	s.Helper()
	return s.do("vantage_eval", args{"code": code})
}

func (s *fixture) evalFails(code string) gjson.Result {
	s.Helper()
	return s.fails(failure.ScriptError, "vantage_eval", args{"code": code})
}

// is checks the JSON of an expression's value.
func (s *fixture) is(code, want string) {
	s.Helper()
	if got := s.eval(code).Get("result").Raw; got != want {
		s.Errorf("%s is %s, want %s", code, got, want)
	}
}

// want checks the text or JSON at a path.
func (s *fixture) want(answer gjson.Result, path, want string) {
	s.Helper()
	if got := answer.Get(path).String(); got != want {
		s.Errorf("%s is %q, want %q, in %.1500s", path, got, want, answer.Raw)
	}
}

func (s *fixture) holds(answer gjson.Result, path, want string) {
	s.Helper()
	if got := answer.Get(path).String(); !strings.Contains(got, want) {
		s.Errorf("%s is %.1500q, want %q in it", path, got, want)
	}
}

func (s *fixture) status() gjson.Result {
	encoded, err := rawjson.Marshal(s.source.Report(s.Context(), s.caller))
	if err != nil {
		s.Fatal(err)
	}
	return gjson.ParseBytes(encoded)
}

func (s *fixture) until(what string, condition func() bool) {
	s.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if !poll(ctx, condition) {
		s.Fatalf("gave up waiting until %s", what)
	}
}

func (s *fixture) path(name string) string { return filepath.Join(s.caller.Folder, name) }

func (s *fixture) write(name, text string) string {
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	return s.path(name)
}

func (s *fixture) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

// reset opens Blender's default scene: Camera, Cube and Light.
func (s *fixture) reset() {
	s.Helper()
	s.eval("bpy.ops.wm.read_homefile(load_ui=False)")
}

func (s *fixture) snapshot(arguments args) image.Image {
	s.Helper()
	result := s.result("vantage_snapshot", arguments)
	if len(result.Images) != 1 {
		s.Fatalf("the snapshot has %d pictures: %s", len(result.Images), result.Object)
	}
	picture, err := png.Decode(bytes.NewReader(result.Images[0].Data))
	if err != nil {
		s.Fatal(err)
	}
	return picture
}

// brightness returns the mean and the range of a picture's green, from 0 to 255.
func brightness(picture image.Image) (mean, contrast float64) {
	size := picture.Bounds().Size()
	low, high := 255.0, 0.0
	for i := range size.X * size.Y {
		_, green, _, _ := picture.At(i%size.X, i/size.X).RGBA()
		value := float64(green >> 8)
		mean, low, high = mean+value, min(low, value), max(high, value)
	}
	return mean / float64(size.X*size.Y), high - low
}
