package scene

import (
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// workInSceneOffer is the grant that lets an agent work in one host with a single approval.
// It has vantage_eval, so leaving out a tool that can do less would protect nothing.
func (d *bridgeDriver) workInSceneOffer() *catalog.GrantOffer {
	return &catalog.GrantOffer{
		Label:   "Let this agent work in this scene",
		Warning: "Code in Blender can read and change any of your files. Discarding work, overwriting a file and quitting still ask.",
		Tools: []string{
			"vantage_start", "vantage_open_scene", "vantage_import", "vantage_save_scene_as",
			"vantage_eval", "vantage_eval_json", "vantage_open_script",
			"vantage_undo", "vantage_checkpoint", "vantage_snapshot", "vantage_render",
		},
		Scope: d.hostNumber,
	}
}

// hostNumber says which of its agent's hosts a call would go to: the first, the second, and so on.
// Unlike a process id, that is known before the host has been started.
func (d *bridgeDriver) hostNumber(call *catalog.Call) string {
	bound := d.hosts.current(call.Caller.Agent)
	named := int(gjson.GetBytes(call.Arguments, "host").Int())
	if bound.host == nil || bound.host.IsClosed() || named != 0 && named != bound.host.PID || gjson.GetBytes(call.Arguments, "new").Bool() {
		return strconv.Itoa(bound.number + 1)
	}
	return strconv.Itoa(bound.number)
}
