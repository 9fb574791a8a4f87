package mcpserver

import (
	"fmt"
	"slices"
)

// maxRepairs bounds what a server can make the status say.
const maxRepairs = 10

// noteRepair records a flaw of the server's that is tolerated, for the status to name.
func (s *session) noteRepair(format string, args ...any) {
	repair := s.instance.Secrets.Redact(fmt.Sprintf(format, args...))
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.repairs) < maxRepairs && !slices.Contains(s.repairs, repair) {
		s.repairs = append(s.repairs, repair)
	}
}

func (s *session) notedRepairs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.repairs)
}
