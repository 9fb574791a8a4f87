package memory

import "github.com/vantage-mcp/vantage-mcp/internal/data/shape"

// returns says what each tool answers. The tests check every answer against it.
func returns() map[string]shape.Sketch {
	const (
		heldBack = "heldBack?: {file, branch, reason}[]"
		next     = "next?: string"
	)
	write := func(done string) shape.Sketch {
		return shape.Written(done+": boolean, file: string, branch: string, revision?: string, replaced?: string",
			"scope?: string, merged?: boolean, committed?: boolean, commitError?: string, heldBack?: string, repeats?: string", next)
	}
	return map[string]shape.Sketch{
		"vant_get_memory": shape.Written("[note's name]: string (or the parsed value of a JSON or YAML note)",
			`"/left_out"?: string, "/conflicts"?: string, "/scopes"?: {[note's name]: string}`),
		"vant_set_memory":    write("written"),
		"vant_delete_memory": write("deleted"),
		"vant_restore":       write("restored"),
		SaveScript:           shape.Written("saved: boolean, tool: string, signature: string, file: string, revision?: string, replaced?: string", "scope?: string, branch: string, merged?: boolean, heldBack?: string", next),
		"vant_search":        shape.Written("results: {file: string, scope?: string, date: string, snippet: string}[], titles?: string[]", "inProject?: string[]", next),
		"vant_history": shape.Written("branch: string, revisions: {revision, time, author, message: string, committed: boolean, files: string[], scope?: string, deleted?: boolean}[]",
			next),
		"vant_diff":          shape.Written("files: string[], diff: string", "scope?: string", next),
		"vant_commit":        shape.Written("committed: boolean, message: string, branch: string, revision?: string, changed: integer", heldBack),
		"vant_list_branches": shape.Written("branches: string[]"),
		"vant_create_branch": shape.Written("branch: string, created: boolean, current: string", next),
		"vant_switch_branch": shape.Written("branch: string, switched: boolean, created?: boolean"),
		"vant_merge": shape.Written("merged: boolean, branch: string, into: string, revision?: string, changed: integer, conflicts?: string[]",
			"skipped?: string[]", heldBack, next),
		"vant_sync": shape.Written("synced: boolean, pulled: string[], pushed: string[], changed: integer, conflicts?: string[]",
			"direction: string, note: string, skipped?: string[]", heldBack),
		"vant_lock":   shape.Written("acquired?, released?, locked?, yours?: boolean, agentId?: string, expires?: string", "machine?: string, token?: boolean"),
		"vant_health": shape.Written("model, config, lib, bin: boolean, memoryFiles?: integer, files?: string[]"),
	}
}
