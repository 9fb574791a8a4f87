package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A render's first two frames are quick, and its third lasts until it is cancelled.
const slowThirdFrame = `r, c = mcpSceneObj.render, mcpSceneObj.cycles
r.engine, r.resolution_x, r.resolution_y, c.use_adaptive_sampling = 'CYCLES', 160, 90, False
for frame, c.samples in (2, 4), (3, 2 ** 24):
    c.keyframe_insert('samples', frame=frame)`

func TestARenderOutlivesItsAgentAndTheHub(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	p.Configure("[policy]\npreset = 'trusted'\ndestructive = 'allow'\n[limits]\nwait = '1s'\n[scene]\nprogram = %q\n", testkit.Blender(t))
	first, folder := p.Connect(), filepath.Join(p.User, "frames")
	p.Run("call", "vantage_start")
	p.Run("call", "vantage_eval", fmt.Sprintf(`{"code":%q}`, slowThirdFrame))
	first.Fails("still_running", "vantage_render", map[string]string{"path": folder, "frames": "1-3"})
	testkit.Await(t, "the second frame", func() bool { _, err := os.Stat(filepath.Join(folder, "0002.png")); return err == nil })
	first.Close()
	p.Run("stop")

	tab := signedIn(p)
	tab.Click("nav a", "Sources")
	tab.AwaitText("2 of 3 pictures done")
	tab.Await(`[...document.querySelectorAll(".frames img")].filter((image) => image.naturalWidth > 0).length === 2`)
	keepScreenshot(t, tab, "renders")

	second := p.Connect()
	id := awaitRunning(p, 1)[0].Get("id").Str
	wantEqual(t, "the render in the status", second.Must("vantage_status", nil).Get("scene.renders.0.id").Str, id)
	wantEqual(t, "cancelled", second.Must("cancel_call", map[string]string{"id": id}).Get("cancelled").Bool(), true)
	awaitRunning(p, 0)
	tab.AwaitText("Cancelled")

	// Resumed, it is a call again, and cancelling that stops it too.
	id = second.Fails("still_running", "vantage_render", map[string]string{"path": folder}).Get("id").Str
	second.Must("cancel_call", map[string]string{"id": id})
	wantText(t, second.Fails("cancelled", "read_result", map[string]string{"id": id}).Raw, "2 of 3 pictures are finished")
	awaitRunning(p, 0)
	files, _ := os.ReadDir(folder)
	wantEqual(t, "files", len(files), 2)
}
