package scene_test

import (
	"os"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestOneApprovalCoversAnAgentsWorkInOneHost(t *testing.T) {
	p := testkit.NewBlenderProduct(t)
	p.Configure("[scene]\nprogram = %q\n", testkit.Blender(t))
	agent, other := p.Connect(), p.Connect()
	asks := func(client *testkit.Client, tool string, arguments args) {
		t.Helper()
		pending := client.BeginCall(tool, arguments)
		p.AsOwner("deny", p.AwaitApproval().Get("id").Str)
		pending.Wait()
	}

	starting := agent.BeginCall("vantage_start", args{"new": true})
	card := p.AwaitApproval()
	if !strings.Contains(card.Get("offer.warning").Str, "any of your files") {
		t.Errorf("the card is %s", card.Raw)
	}
	p.AsOwner("approve", card.Get("id").Str, "--for", "session", "--offered")
	pid := int(starting.Wait().Get("host").Int())

	agent.Must("vantage_eval", args{"code": "bpy.ops.mesh.primitive_cone_add()"})
	agent.Must("vantage_save_scene_as", args{"path": "a.blend"})
	agent.Must("vantage_import", args{"path": agent.Must("vantage_save_scene_as", args{"path": "a.obj"}).Get("saved").Str})
	agent.Must("vantage_undo", nil)
	agent.Must("vantage_checkpoint", args{"action": "save", "name": "cone"})
	agent.Must("vantage_checkpoint", args{"action": "restore", "name": "cone"})

	asks(agent, "vantage_save_scene_as", args{"path": "a.blend", "overwrite": true})
	asks(agent, "vantage_open_scene", args{"path": "a.blend", "discard": true})
	asks(agent, "vantage_checkpoint", args{"action": "restore", "name": "cone", "discard": true})
	asks(agent, "vantage_quit", nil)
	asks(agent, "vantage_start", args{"new": true})
	asks(agent, "vantage_eval", args{"code": "1", "host": pid + 1})
	asks(other, "vantage_eval", args{"code": "1"})
	agent.Must("vantage_eval", args{"code": "1", "host": pid})

	host, err := os.FindProcess(pid)
	if err != nil || host.Kill() != nil {
		t.Fatalf("cannot end the host: %v", err)
	}
	testkit.Await(t, "the host's end", func() bool { return agent.Must("vantage_status", nil).Get("scene.hosts.#").Int() == 0 })
	asks(agent, "vantage_start", nil)
}
