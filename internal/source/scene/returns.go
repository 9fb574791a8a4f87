package scene

import "github.com/vantage-mcp/vantage-mcp/internal/data/shape"

// bridgeReturns says what each tool answers with Blender as the host. The tests check every answer against it.
func bridgeReturns() map[string]shape.Sketch {
	const (
		counted = "{count: integer, names: string[]}"
		changed = "scene_changed: boolean, changed?: {added?, removed?, modified?: " + counted + "}"
		edit    = "checkpoint?: string, checkpoint_error?: string, note?: string, next?: string"
		printed = "stdout: string, stderr: string"
		script  = "script: {path: string, running: boolean, error?: string}|null"
		levels  = "brightness: number, clipped: number"
		newHost = "new_host?: integer"
	)
	eval := shape.Written("result: any, "+printed+", "+changed, edit, newHost)
	return map[string]shape.Sketch{
		"vantage_ping": shape.Written("ok: boolean, host: integer, app: string, version: string, ms: number, running?: {method: string, seconds: number}"),
		"vantage_start": shape.Written("started: boolean, host: integer, version: string, headless: boolean, file: string, unsaved: boolean, objects: integer",
			"app: string, yours?: boolean, state: string, scene: string, mode: string, frame: integer, scripting: boolean, paused?: boolean, running?: object, error?: object", script),
		"vantage_open_scene": shape.Written("opened: string, file: string, objects: integer", newHost),
		"vantage_import":     shape.Written("imported: string, objects?: "+counted+", world?: string", "previous_world?: string, scripts_off?: "+counted, changed, edit, newHost),
		"vantage_save_scene_as": shape.Written("saved: string, bytes: integer, unsaved: boolean, objects?: integer",
			"also_written?: string[], hidden_left_out?: "+counted+", lost?: any", newHost),
		"vantage_scene_inventory": shape.Written("scene: string, active_camera: string|null, counts: {cameras, lights, nodes: integer}, "+
			"samples: {cameras, lights, nodes: {name: string, [field]: any}[]}", newHost),
		"vantage_object_probe": shape.Written("name: string, members: {[key]: any}, type?, data?: {members}, world?: {location, rotation_euler, scale}, world_bounds?: {min, max}, modifiers?, nodes?",
			"access: string, reference: string, member_reference: string, methods?, constraints?, custom_properties?, collections?: string[], children?: string[], animation?",
			"node_count?: integer, links?: string[], objects?, used_by?: "+counted+", linked_from?: string, missing?: string, left_out?: string",
			"camera?, frames?, view_layers?, render?, render.image_settings?, view_settings?, cycles?, eevee?, compositor?", newHost),
		"vantage_audit": shape.Written("problems: {kind: string, count: integer, examples: any[], fix: string}[], "+
			"weight: {objects: integer, render_faces: integer, most_faces: {[name]: integer}}", newHost),
		"vantage_open_script": shape.Written(script+", "+printed, changed, edit, newHost),
		"vantage_eval":        eval,
		"vantage_eval_json":   eval,
		"vantage_snapshot": shape.Written("width: integer, height: integer, "+levels+", differs: string[], pictures?: {label, brightness, clipped}[], changed?: number",
			"mode: string, camera?: string, engine?: string, samples?: integer, transparent?: number, saved?: string, next?: string", newHost).WithPicture(),
		"vantage_render": shape.Written("path: string, files: string[], pictures: integer, engine: string",
			"resumed?: boolean, differs?: string[], notes?: string[]", newHost).WithPicture(),
		"vantage_undo": shape.Written("undone: string", "not_undone?: object, next?: string", newHost),
		"vantage_checkpoint": shape.Written("checkpoints?: {name, file, saved, bytes}[], name?: string, restored?: string, file?: string",
			"saved?: string, bytes?: integer, replaced_scene_checkpoint?: string", newHost),
		"vantage_reference": shape.Written("text: string, uri?: string", newHost),
		"vantage_quit":      shape.Written("quit: boolean", "prompt?: string, next?: string", newHost),
	}
}

// chaosReturns says what each tool answers with Chaos Vantage as the host.
func chaosReturns() map[string]shape.Sketch {
	return map[string]shape.Sketch{
		"vantage_ping":       shape.Written("ok: boolean, app: string, version: string, ms: number"),
		"vantage_start":      shape.Written("started: boolean, app: string, version: string, state: string"),
		"vantage_open_scene": shape.Written("opened: string, state: string"),
		"vantage_snapshot":   shape.Written("width: integer, height: integer, brightness: number, clipped: number", "saved?: string, next?: string").WithPicture(),
	}
}
