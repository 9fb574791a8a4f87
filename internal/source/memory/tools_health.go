package memory

import (
	"context"
	"os"
	"path/filepath"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A Layout says which parts of a Vant installation a folder holds.
type Layout struct {
	Model  bool `json:"model"`
	Config bool `json:"config"`
	Lib    bool `json:"lib"`
	Bin    bool `json:"bin"`
}

// LayoutOf looks at a brain's folder.
func LayoutOf(folder string) Layout {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(folder, name)); return err == nil }
	return Layout{has(notes.Prefix), has("config.ini"), has("lib"), has("bin")}
}

func (s *Source) healthTool() *catalog.Tool {
	type arguments struct {
		Detailed bool `json:"detailed,omitzero" jsonschema:"also list the files"`
	}
	return tool(s, "vant_health", catalog.Reads, "Check that memory works. model is true when the folder of notes is there.",
		func(_ context.Context, _ *brain.Brain, call scopedCall, in arguments) (any, error) {
			folder := s.Folder(call.Caller.Caller)
			if !in.Detailed {
				return LayoutOf(folder), nil
			}
			entries, _ := os.ReadDir(filepath.Join(folder, notes.Prefix))
			files := make([]string, len(entries))
			for i, entry := range entries {
				files[i] = entry.Name()
			}
			return struct {
				Layout
				MemoryFiles int      `json:"memoryFiles"`
				Files       []string `json:"files"`
			}{LayoutOf(folder), len(files), files}, nil
		})
}
