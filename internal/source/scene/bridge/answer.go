package bridge

import (
	"errors"
	"fmt"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	pictureKind = "png"
	maxParts    = 16
)

// A Store starts a file for a large member of an answer.
type Store func(spool.Kind) (*spool.Writer, error)

// A storeError means that the hub could not keep an answer, for example on a full disk. The host is not at fault.
type storeError struct{ error }

func (r storeError) Unwrap() error { return r.error }

// An answer collects the frames that a host sends for one request.
type answer struct {
	id    string
	store Store

	started bool
	result  catalog.Result
	failed  *failure.Error
	parts   int
	open    *part
}

// read takes in one frame, and reports whether it was the last.
func (a *answer) read(s *stream) (done bool, err error) {
	kind, size, err := s.header()
	if err != nil {
		return false, err
	}
	if kind == chunkFrame {
		if a.open == nil {
			return false, errors.New("it sent a chunk outside a part")
		}
		return false, s.chunk(size, a.open)
	}
	m, err := s.message(size)
	switch {
	case err != nil:
		return false, err
	case m.ID == "" && m.Error != nil:
		return false, fmt.Errorf("it refused the request: %s", m.Error.Message)
	case m.ID != a.id:
		return false, fmt.Errorf("it answered request %q instead of %q", m.ID, a.id)
	case m.End != "":
		return false, a.endPart(m)
	case m.Error != nil:
		a.failed = m.Error.failure()
		return true, nil
	case a.open != nil:
		return false, fmt.Errorf("it left the part %q unfinished", a.open.name)
	case m.Started:
		a.started = true
		return false, nil
	case m.Part != "":
		return false, a.beginPart(m)
	case m.Result.Kind() == '{':
		a.result.Object = m.Result
		return true, nil
	}
	return false, errors.New("it sent a frame with neither a result nor an error")
}

func (a *answer) beginPart(m *message) (err error) {
	if a.parts++; a.parts > maxParts || a.result.Files[m.Part] != nil {
		return fmt.Errorf("it sent the part %q twice, or over %d parts", m.Part, maxParts)
	}
	opened := &part{name: m.Part}
	switch kind := spool.Kind(m.Kind); {
	case m.Kind == pictureKind:
	case a.store == nil || kind != spool.Text && kind != spool.JSON:
		return fmt.Errorf("it sent an unexpected part of kind %q", m.Kind)
	default:
		if opened.file, err = a.store(kind); err != nil {
			return storeError{err}
		}
	}
	a.open = opened
	return nil
}

func (a *answer) endPart(m *message) error {
	ended := a.open
	if ended == nil || ended.name != m.End {
		return fmt.Errorf("it ended the part %q, which it had not begun", m.End)
	}
	if ended.bytes != m.Bytes {
		return fmt.Errorf("it sent %d of the %d bytes of %q", ended.bytes, m.Bytes, m.End)
	}
	if err := ended.flush(); err != nil {
		return err
	}
	a.open = nil
	if ended.file == nil {
		a.result.Images = append(a.result.Images, catalog.Image{MIMEType: "image/png", Data: ended.picture.Bytes()})
		return nil
	}
	file, err := ended.file.Finish()
	if err != nil {
		return storeError{err}
	}
	if a.result.Files == nil {
		a.result.Files = map[string]*spool.File{}
	}
	a.result.Files[ended.name] = file
	return nil
}

// discard frees the files of an answer that will not be used.
func (a *answer) discard() {
	if a.open != nil {
		a.open.abort()
	}
	a.result.Release()
}

func (e *hostError) failure() *failure.Error {
	failed := &failure.Error{Token: e.Token, Message: e.Message, Next: e.Next, Reference: e.Reference}
	if e.Evidence != nil {
		failed.Evidence = e.Evidence
	}
	switch e.Token {
	case failure.InvalidArguments, failure.UnknownTool, failure.ScriptError, failure.ScriptLimit, failure.Conflict,
		failure.TooLarge, failure.BridgePipeBusy, failure.BridgeUnavailable:
	default: // Other tokens, such as the gate's, would let a host pose as the hub.
		failed.Token = failure.ToolFailed
	}
	return failed
}
