package project

import (
	"path/filepath"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

// Possible returns the project that a folder would be if it had a project file, or nil if it cannot be one.
func Possible(folder string) *catalog.Project {
	around := foldersAround(folder)
	if around == nil {
		return nil
	}
	return &catalog.Project{ID: around[0], Root: around[0], Name: Place{Folder: around[0]}.folderName()}
}

// ShortName returns a word for the project with which to start the names of its secrets.
func ShortName(project *catalog.Project) string {
	return Place{Folder: project.ID}.folderName()
}

// Portable writes each path into a project with ${project}, so that it holds on every machine.
// The path may be the whole text or, as in --db=PATH and sqlite:///PATH, its end.
func Portable(text, root string) string {
	for start := range len(text) {
		path := text[start:]
		startsPath := start == 0 || strings.ContainsAny(text[start-1:start], "=:,; ") || strings.HasSuffix(text[:start], "//")
		if !startsPath || !filepath.IsAbs(path) || strings.HasPrefix(path, "//") {
			continue
		}
		// The shell may have reached the project through a link.
		for end := 1; end <= len(path); end++ {
			if (end == len(path) || strings.ContainsAny(path[end:end+1], `/\:,; `)) && resolve(path[:end], "") == root {
				return text[:start] + config.ProjectVariable + filepath.ToSlash(Portable(path[end:], root))
			}
		}
	}
	return text
}
