package config

// Memory is the [memory] table.
type Memory struct {
	Path     string      `toml:"path"`
	Remote   string      `toml:"remote"`
	AutoSync bool        `toml:"auto_sync"`
	Scope    MemoryScope `toml:"scope"`
}

// A MemoryScope says whether projects have notes of their own.
type MemoryScope string

// With ProjectNotes, a note that is made in a project is that project's. With SharedNotes, all notes are shared.
const (
	ProjectNotes MemoryScope = "project"
	SharedNotes  MemoryScope = "shared"
)

func (s *MemoryScope) UnmarshalText(text []byte) error {
	return oneOf(s, text, ProjectNotes, SharedNotes)
}
