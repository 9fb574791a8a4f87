package gitrepo

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"
)

// A Commit is one entry of the log.
type Commit struct {
	ID      string
	Parent  string // the first
	Time    time.Time
	Author  string // the agent that its message names, or else the person
	Subject string
	// Files has all paths that differ from every parent, and for each whether it is gone.
	Files map[string]bool
}

// Log yields the commits that changed some paths, newest first. It may yield others too.
func (r *Repo) Log(ctx context.Context, tip string, paths []string) iter.Seq2[Commit, error] {
	const format = "--format=%x01%H%x00%P%x00%ct%x00%an%x00%(trailers:key=" + AgentTrailer + ",valueonly)%x00%B"
	return func(yield func(Commit, error) bool) {
		// Most callers want only the first few, so each run of git reads more than the last.
		for skip, count := 0, 32; tip != ""; skip, count = skip+count, 8*count {
			output, err := r.Git(ctx, append([]string{
				"--literal-pathspecs", "-c", "log.follow=false", "log", "-z", format, "--no-show-signature", "--encoding=UTF-8", "--full-history", "--full-diff", "--root", "-c",
				"--name-status", "--no-renames", "--skip=" + strconv.Itoa(skip), "--max-count=" + strconv.Itoa(count), tip, "--",
			}, paths...)...)
			commits := parseLog(output)
			last := len(commits) < count
			if errors.Is(err, ErrNoGit) {
				commits, err = withoutGit(r, func(o Objects) ([]Commit, error) { return o.log(tip) })
			}
			if err != nil {
				yield(Commit{}, err)
				return
			}
			for _, commit := range commits {
				if !yield(commit, nil) {
					return
				}
			}
			if last {
				return
			}
		}
	}
}

func parseLog(output string) (commits []Commit) {
	for rest := strings.Split(output, "\x00"); len(rest) >= 2; {
		switch first := strings.TrimSpace(rest[0]); {
		case strings.HasPrefix(first, "\x01") && len(rest) >= 6:
			commit := Commit{ID: first[1:], Time: unixTime(rest[2]), Author: rest[3], Files: map[string]bool{}}
			commit.Parent, _, _ = strings.Cut(rest[1], " ")
			commit.Subject, _, _ = strings.Cut(rest[5], "\n")
			if agents := strings.TrimSpace(rest[4]); agents != "" {
				commit.Author = strings.ReplaceAll(agents, "\n", ", ")
			}
			commits, rest = append(commits, commit), rest[6:]
		case first != "" && len(commits) > 0: // a status, and then a path
			commits[len(commits)-1].Files[rest[1]] = first[0] == 'D'
			rest = rest[2:]
		default:
			rest = rest[1:]
		}
	}
	return commits
}
