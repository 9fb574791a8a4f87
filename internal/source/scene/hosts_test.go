package scene

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var _ interface {
	catalog.Source
	catalog.StatusReporter
	catalog.ResourceProvider
} = (*Source)(nil)

func TestWithoutAHost(t *testing.T) {
	s := newFixture(t, Options{Settings: config.Scene{Program: "no-such-blender"}})
	listing := s.source.Listing()
	if len(listing.HubInstructions) > 800 || len(listing.SearchHint) > 200 || listing.State != catalog.Idle {
		t.Errorf("the instructions has %d bytes, the searchHint %d, and the state is %s", len(listing.HubInstructions), len(listing.SearchHint), listing.State)
	}
	s.want(s.status(), "[ready,hosts]", "[false,[]]")
	s.holds(s.fails(failure.BridgeUnavailable, "vantage_eval", args{"code": "1"}), "next", "vantage_start")
	s.holds(s.fails(failure.BridgeUnavailable, "vantage_start", nil), "message", "no-such-blender")
	s.holds(s.fails(failure.BridgeUnavailable, "vantage_start", args{"headless": false}), "message", "display")
	s.fails(failure.InvalidArguments, "vantage_start", args{"scene": "missing.blend"})
	if err := s.source.Ready(t.Context()); !failure.Is(err, failure.BridgeUnavailable) || failure.From(err).SourceFault {
		t.Errorf("Ready: %+v", err)
	}
	if _, text, err := s.source.ReadResource(t.Context(), s.caller, referenceIndex); err != nil || text == "" {
		t.Errorf("the index is %q, %v", text, err)
	}
	if _, _, err := s.source.ReadResource(t.Context(), s.caller, "vantage://tools/catalog"); !errors.Is(err, catalog.ErrNoResource) {
		t.Errorf("another source's resource: %v", err)
	}
}

func TestCategories(t *testing.T) {
	s := newFixture(t, Options{})
	for _, c := range []struct {
		tool      string
		arguments args
		want      catalog.Category
	}{
		{"vantage_open_scene", args{"path": "a.blend", "discard": false}, catalog.Writes},
		{"vantage_open_scene", args{"path": "a.blend", "discard": true}, catalog.Destructive},
		{"vantage_save_scene_as", args{"path": "a.blend"}, catalog.Writes},
		{"vantage_save_scene_as", args{"path": "a.blend", "overwrite": true}, catalog.Destructive},
		{"vantage_checkpoint", args{"action": "list"}, catalog.Reads},
		{"vantage_checkpoint", args{"action": "restore"}, catalog.Writes},
		{"vantage_checkpoint", args{"action": "restore", "discard": true}, catalog.Destructive},
		{"vantage_audit", nil, catalog.Reads},
		{"vantage_import", args{"path": s.write("b.glb", "")}, catalog.Writes},
		{"vantage_snapshot", nil, catalog.Reads},
		{"vantage_snapshot", args{"path": "a.png"}, catalog.Writes},
		{"vantage_eval", args{"code": "1"}, catalog.Destructive},
	} {
		if _, call, err := s.prepare(c.tool, c.arguments); err != nil || call.Category != c.want {
			t.Errorf("%s %v is %+v (%v), want %s", c.tool, c.arguments, call, err, c.want)
		}
	}
}

func TestAProgramThatEndsAtOnce(t *testing.T) {
	s := newFixture(t, Options{Settings: config.Scene{Program: testkit.Need(t, "ls")}})
	failed := s.fails(failure.BridgeUnavailable, "vantage_start", nil)
	s.want(failed, "evidence.link", "process")
	s.holds(failed, "evidence.output", "--background")
}

func TestAWindowThatIsSlowToAnswerStaysOpen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in is a shell script")
	}
	program := filepath.Join(t.TempDir(), "blender")
	script := "#!/bin/sh\n: > \"$0.open\"\nwhile [ -e \"$0.open\" ]; do sleep 0.05; done\n: > \"$0.closed\"\n"
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	s := newFixture(t, Options{Settings: config.Scene{Program: program}})
	t.Setenv("DISPLAY", "none")
	exists := func(suffix string) func() bool {
		return func() bool { _, err := os.Stat(program + suffix); return err == nil }
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { poll(ctx, exists(".open")); cancel() }()
	if _, err := s.try(ctx, "vantage_start", args{"headless": false}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	os.Remove(program + ".open")
	s.until("it has ended by itself", exists(".closed"))
}

func TestAHostThatNoHubCanFindKeepsItsWork(t *testing.T) {
	s := withHeadlessBlender(t)
	s.eval("mcpSceneObj.name = 'kept'")
	announcement := bridge.Announcements(s.home.Path("hosts"))[0]
	announcement.Remove()
	s.until("the host has ended", func() bool { return !bridge.ProcessExists(announcement.PID) })
	s.do("vantage_start", nil)
	s.do("vantage_checkpoint", args{"action": "restore", "name": "before-quit-1"})
	s.is("mcpSceneObj.name", `"kept"`)
}

func TestSeveralHosts(t *testing.T) {
	ada := withHeadlessBlender(t)
	bob, eve := ada.as("bob"), ada.as("eve")
	ada.eval("mcpSceneObj.name = 'first'")
	ada.do("vantage_save_scene_as", args{"path": "first.blend"})
	first := int(ada.do("vantage_ping", nil).Get("host").Int())
	bob.want(bob.do("vantage_start", nil), "started", "false")
	second := bob.do("vantage_start", args{"new": true}).Get("host").Int()
	// As if the clock had been set back by a day since that host started.
	ada.source.driver.(*bridgeDriver).hosts.current("bob").host.Started += 24 * 3600

	ada.is("mcpSceneObj.name", `"first"`)
	bob.is("mcpSceneObj.name", `"Scene"`)
	ada.want(ada.status(), "hosts.[#.scene,0.yours,1.yours]", `[["first","Scene"],true]`)
	eve.want(eve.fails(failure.Conflict, "vantage_eval", args{"code": "1"}), "evidence.hosts.#", "2")
	eve.fails(failure.Conflict, "vantage_start", nil)
	eve.fails(failure.BridgeUnavailable, "vantage_ping", args{"host": os.Getpid()})
	eve.do("vantage_ping", args{"host": second})
	eve.is("mcpSceneObj.name", `"Scene"`)

	// Ada's host dies in a call. The one that is left is not hers.
	failed := ada.fails(failure.BridgeUnavailable, "vantage_eval", args{"code": "mcpSceneObj.name = 'lost'\nimport os\nos._exit(1)"})
	ada.want(failed, "evidence.[link,outcome]", `["process","unknown"]`)
	ada.until("the source has seen it close", func() bool { return ada.source.Listing().SessionsEnded == 1 && !bridge.ProcessExists(first) })
	ada.want(ada.fails(failure.BridgeUnavailable, "vantage_eval", args{"code": "1"}), "evidence.hosts.#", "1")

	// A host that opens once hers has ended is a restart.
	bob.do("vantage_quit", nil)
	third := eve.do("vantage_start", args{"scene": "first.blend"}).Get("host").String()
	// Until she has been told, it takes no call that was meant to drop or replace her own work.
	ada.do("vantage_ping", nil)
	ada.evalFails("1 / 0")
	ada.holds(ada.fails(failure.Conflict, "vantage_save_scene_as", args{"path": "first.blend", "overwrite": true}), "next", third)
	ada.fails(failure.Conflict, "vantage_quit", args{"discard": true})
	ada.want(ada.eval("mcpSceneObj.name"), "[result,new_host]", `["first",`+third+`]`)
	ada.want(ada.eval("1"), "new_host", "")
	bob.fails(failure.Conflict, "vantage_open_scene", args{"path": "first.blend", "discard": true})
	bob.do("vantage_open_scene", args{"path": "first.blend", "discard": true, "host": gjson.Parse(third).Int()})
	if announced := bridge.Announcements(ada.home.Path("hosts")); len(announced) != 1 {
		t.Errorf("the announcements are %v", announced)
	}

	// The host outlives the hub, and the next one finds it.
	ada.eval("mcpSceneObj.name = 'unsaved'")
	ada.source.Close()
	ada.source = New(Options{Home: ada.home})
	if err := ada.source.Ready(t.Context()); err != nil {
		t.Error(err)
	}
	ada.want(ada.status(), "hosts.0.[scene,unsaved]", `["unsaved",true]`)
	ada.source.Close()
}
