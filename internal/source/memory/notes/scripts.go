package notes

import "strings"

// ScriptsFolder holds the saved scripts of a scope. Only there is a Python file a note, so
// that other Python files which people keep among their notes are still not committed.
const ScriptsFolder = "saved-scripts/"

// ScriptFile returns the note that holds a saved script. A script's note keeps its extension in its name.
func ScriptFile(name string) string { return ScriptsFolder + name + ".py" }

// ScriptName is the reverse of ScriptFile, in any scope. It is empty if the file is no script.
func ScriptName(file string) string {
	name, isPython := strings.CutSuffix(file, ".py")
	if !isPython {
		return ""
	}
	_, name = Split(name)
	if name, isInFolder := strings.CutPrefix(name, ScriptsFolder); isInFolder && IsScriptName(name) {
		return name
	}
	return ""
}

// IsScriptName reports whether a name can be part of a tool's.
func IsScriptName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}
