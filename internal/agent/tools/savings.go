package tools

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

// present is Store.Present for a call that an agent made itself, which counts as use.
func (s *Service) present(request gate.Request, result *catalog.Result, err error) jsontext.Value {
	if s.IsRelay(request.Caller) {
		return s.Store.PresentWhole(result, err)
	}
	whole := sizeOf(result)
	answer := s.Store.Present(request.Caller.Agent, result, err)
	if err == nil {
		s.countUse(request.Name)
	}
	s.countSavings(whole, int64(len(answer)))
	return answer
}

// countSavings notes that an agent was given fewer bytes than there were.
func (s *Service) countSavings(whole, given int64) {
	if whole > given {
		s.Usage.AddSavings(whole - given)
	}
}

// CountListSavings counts what a client would have been sent, had every tool been listed.
func (s *Service) CountListSavings(caller *catalog.Caller, list jsontext.Value) {
	whole := 0
	for _, entry := range s.Gate.View(caller).Tools() {
		whole += len(entry.ListedName) + len(entry.Description) + len(entry.InputSchema)
	}
	s.countSavings(int64(whole), int64(len(list)))
}

func sizeOf(result *catalog.Result) (size int64) {
	if result == nil {
		return 0
	}
	for _, file := range result.Files {
		if result.Wire != nil { // its text and its structuredContent say the same, and a model sees one
			size = max(size, file.Bytes)
		} else {
			size += file.Bytes
		}
	}
	return size + int64(len(result.Object)+len(result.Wire))
}

// A Picture is one that a built-in tool took.
type Picture struct {
	catalog.Image
	Taken time.Time
}

func (s *Service) keepPicture(result *catalog.Result) {
	if result != nil && len(result.Images) > 0 {
		s.picture.Store(&Picture{result.Images[0], time.Now()})
		s.Catalog.Changed() // for the console
	}
}

// LatestPicture is nil until the scene has been looked at.
func (s *Service) LatestPicture() *Picture { return s.picture.Load() }
