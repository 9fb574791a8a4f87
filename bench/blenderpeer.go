package main

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// startPeerAddOn runs in the peer's Blender. Its add-on listens on the port that the scene names.
const startPeerAddOn = `import sys, bpy
sys.path.append(%q)
import addon
addon.register()
bpy.context.scene.blendermcp_port = %d`

// blenderPeer puts the scene tools beside MCP for Blender. That runs only in a Blender with a window, so both have one.
func blenderPeer(r *run) {
	s := r.newStudio(false)
	const cube = "bpy.data.objects['Cube']"
	var (
		read    = job{"Code that reads", "Cube"}
		write   = job{"Code that writes (ours also makes an undo step, and names what changed)", "Cube"}
		summary = job{"A summary of 10,000 objects", "1000"}
		names   = job{"The names of 1,000 objects", "Instance_00900"}
	)
	const move, list = cube + ".location.x += 1\n", "[o.name for o in bpy.context.scene.objects[:1000]]"
	ours := &contender{name: "vantage-mcp", pipe: s.pipe, requests: map[job]string{
		read:    toolCall("vantage_eval", script(cube+".name")),
		write:   toolCall("vantage_eval", script(move+cube+".name")),
		summary: toolCall("vantage_scene_inventory", "{}"),
		names:   toolCall("vantage_eval", script(list)),
	}}
	evaluate := func(code string) string { return toolCall("execute_blender_code", script(code)) }
	peer := &contender{name: "MCP for Blender", pipe: r.startBlenderPeer(s.product), requests: map[job]string{
		read:    evaluate("print(" + cube + ".name)"),
		write:   evaluate(move + "print(" + cube + ".name)"),
		summary: toolCall("get_scene_info", "{}"),
		names:   evaluate("print(" + list + ")"),
	}}
	defer peer.close()
	peer.request("tools/call", evaluate("mcpSceneObj = bpy.context.scene\n"+buildScene(10_000)))

	all := []*contender{ours, peer}
	r.race(all, read, 20)
	// An agent thinks between its calls, and both add-ons then wait for Blender's next timer.
	var paused [2][]time.Duration
	for round := range 40 {
		for i, c := range all {
			time.Sleep(time.Duration(200+round*3) * time.Millisecond)
			paused[i] = append(paused[i], medians(1, 1, func() { c.request("tools/call", c.requests[read]) })...)
		}
	}
	rank("The same after a pause", all, []time.Duration{median(paused[0]), median(paused[1])}, short)
	for _, work := range []job{write, summary, names} {
		r.race(all, work, 5)
	}
}

// startBlenderPeer starts a second Blender with the peer's add-on, and connects to the peer's server.
func (r *run) startBlenderPeer(product *testkit.Product) *pipe {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	address := free.Addr().(*net.TCPAddr)
	r.check(free.Close())
	server := testkit.Need(r, "blender-peer/bin/mcp-for-blender")
	addOn := filepath.Join(server, "..", "..", "lib", "python3.13", "site-packages", "blender_mcp", "bundled")
	blender := product.Command(testkit.Blender(r), "--factory-startup", "--python-expr", fmt.Sprintf(startPeerAddOn, addOn, address.Port))
	blender.Env = append(blender.Env, "DISABLE_TELEMETRY=true")
	r.check(blender.Start())
	r.Cleanup(func() { blender.Process.Kill() }) //nolint:errcheck // it may have ended
	testkit.Await(r, "the peer's add-on", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	command := product.Command(server)
	command.Env = append(command.Env, "DISABLE_TELEMETRY=true", "BLENDER_HOST=127.0.0.1", fmt.Sprint("BLENDER_PORT=", address.Port))
	command.Stderr = io.Discard
	return r.open(command, withSessions)
}
