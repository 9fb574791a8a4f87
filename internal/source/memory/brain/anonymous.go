package brain

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

const (
	anonymousReadsLast   = 15 * time.Minute
	maxAnonymousVersions = 32 // of one note
)

// anonymousReads protects clients that give no id, and so count as one agent. The text that such a
// client writes may derive from any version that one of them has read and not yet written back.
type anonymousReads struct {
	versions map[readKey][]readVersion // oldest first
	// refused is the last write that check refused, and the version that it would have replaced.
	refused map[readKey][2]history.ID
}

type readVersion struct {
	id      history.ID
	readers int // reads that no write has followed yet
	last    time.Time
	implied bool // the note was only seen to be missing among all notes
}

func newAnonymousReads() *anonymousReads {
	return &anonymousReads{map[readKey][]readVersion{}, map[readKey][2]history.ID{}}
}

// add counts a read. Like follow, it does nothing for an agent that has its id to itself.
func (s *anonymousReads) add(key readKey, id history.ID) {
	if s == nil {
		return
	}
	latest := readVersion{id: id, readers: 1, last: time.Now()}
	var kept []readVersion
	for _, version := range s.versions[key] {
		switch {
		case !version.waits() || version.implied:
		case version.id == id:
			latest.readers += version.readers
		default:
			kept = append(kept, version)
		}
	}
	s.versions[key] = append(kept[max(0, len(kept)+1-maxAnonymousVersions):], latest)
}

func (r readVersion) waits() bool { return r.readers > 0 && time.Since(r.last) < anonymousReadsLast }

// follow counts a write that was derived from the version base.
func (s *anonymousReads) follow(key readKey, base history.ID) {
	if s == nil {
		return
	}
	if folder, rest := notes.Split(key.file); s.versions[key] == nil && !strings.Contains(rest, "/") {
		for _, missing := range s.versions[readKey{key.branch, folder + everyNote}] {
			missing.implied = true
			s.versions[key] = append(s.versions[key], missing)
		}
	}
	if i := slices.IndexFunc(s.versions[key], func(r readVersion) bool { return r.id == base }); i >= 0 {
		s.versions[key][i].readers--
	}
}

// check refuses a write that would come out differently if its client had read another version than
// the plan assumes. A client that has seen the refusal and repeats the write means it.
func (s *anonymousReads) check(v *view, plan edit) error {
	current, sent := plan.old, *plan.nextBase
	key, write := readKey{v.branch, current.file}, [2]history.ID{sent.id, current.id}
	if s.refused[key] == write {
		return nil
	}
	versions := s.versions[key]
	for i, version := range versions {
		if !version.waits() || version.id == plan.base {
			continue
		}
		other, err := v.mergeFrom(version.id, current, sent)
		_, clashed := errors.AsType[*writeConflict](err)
		if err != nil && !clashed {
			return err
		}
		// A lone client also clashes with an early read when it changes a line twice, and sends an early
		// text when it undoes a change. Once the note has been read again, that is more likely than a second client.
		if readAgain := i < len(versions)-1; readAgain && (clashed || version.id == sent.id) {
			continue
		}
		if clashed || other.new.id != plan.new.id {
			s.refused[key] = write
			return &writeConflict{view: v, current: current, uncertain: true}
		}
	}
	return nil
}
