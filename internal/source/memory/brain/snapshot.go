package brain

import (
	"strconv"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
)

// A snapshot is the notes at some point: a branch as it is now, a record of the private history, or a commit.
type snapshot struct {
	live   *view
	record *history.Record // it holds one note, and no others
	commit string
	branch string // set if the commit was named as a branch's last
}

func (v *view) noteAsOf(s snapshot, file string) (note, error) {
	switch {
	case s.live != nil:
		return s.live.note(file)
	case s.record != nil && s.record.File == file:
		return v.storedNote(file, s.record.Text)
	}
	return v.noteIn(s.commit, file)
}

// resolve reads a revision: a branch, HEAD or at least four digits of a commit or a record, and then
// perhaps ~N to go N commits back.
func (v *view) resolve(revision string) (s snapshot, err error) {
	unknown := failure.New(failure.InvalidArguments, "%.100q is no branch, and no single revision", revision).WithNext("Pick one from vant_history or vant_list_branches.")
	name, steps, stepped := strings.Cut(revision, "~")
	if _, err := strconv.ParseUint(steps, 10, 31); stepped && err != nil {
		return s, unknown
	}
	if name == "HEAD" {
		s.commit, err = v.tip, v.tipErr
	} else if branch, exists, _ := v.resolveBranch(v.ctx, name); exists {
		s.branch = branch
		s.commit, err = v.repo.Tip(v.ctx, branch)
	} else if name = strings.ToLower(name); len(name) < 4 || len(name) > 64 || !gitrepo.IsHex(name) {
		return s, unknown
	} else if s, err = v.resolveDigits(name); err == nil && s.commit == "" && s.record == nil {
		return s, unknown
	}
	if stepped && err == nil {
		if s.commit != "" {
			s.commit, err = v.repo.Resolve(v.ctx, s.commit+"~"+steps)
		}
		if s.branch = ""; err == nil && s.commit == "" {
			return s, unknown
		}
	}
	return s, err
}

// resolveDigits returns the zero snapshot unless the digits start exactly one revision.
func (v *view) resolveDigits(digits string) (s snapshot, err error) {
	var records []history.Record
	err = v.readHistory(v.ctx, func(tx *history.Tx) error {
		for r := range tx.Records() {
			if strings.HasPrefix(r.Revision, digits) && v.scope.Reaches(r.File) {
				records = append(records, r)
			}
		}
		return nil
	})
	switch {
	case err != nil || len(records) > 1:
	case len(records) == 1:
		s.record = &records[0]
	default:
		s.commit, err = v.repo.Resolve(v.ctx, digits)
	}
	return s, err
}

// short returns as many digits of a revision as stay unique in a very large repository.
func short(revision string) string { return revision[:min(len(revision), 12)] }
