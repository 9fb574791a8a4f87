package tools

// IsOwnTool reports whether a name is that of a tool which belongs to no source, such as execute.
func (s *Surface) IsOwnTool(name string) bool { return s.own[name] != nil }
