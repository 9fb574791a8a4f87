package gitrepo

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The identity of commits where the person has set none, and of those that are not theirs.
const (
	program      = "vantage-mcp"
	programEmail = program + "@localhost"
)

// AgentTrailer is the key of the line that names the agent at the end of a commit's message.
const AgentTrailer = "Agent"

// commit runs a command that makes a commit, with a message, as the person.
func (r *Repo) commit(ctx context.Context, run func(context.Context, command) (string, error), message string, arguments []string, paths ...string) (string, error) {
	c := command{arguments: slices.Concat(arguments, []string{"-F", "-"}, paths)}
	c.input = strings.ReplaceAll(message, "\x00", "\uFFFD") + "\n" // git allows no NUL here
	output, err := run(ctx, c)
	if err != nil && strings.Contains(err.Error(), "empty ident name") { // the account has no name either
		c.arguments = append([]string{"-c", "user.name=" + program}, c.arguments...)
		output, err = run(ctx, c)
	}
	return strings.TrimSpace(output), err
}

// CommitTree makes a commit that no branch holds yet. Empty parents are left out.
func (r *Repo) CommitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	return r.CommitTreeAs(ctx, "", tree, message, parents...)
}

// CommitTreeAs is CommitTree for an author who is not git's own user: an email address, or a name without an @.
func (r *Repo) CommitTreeAs(ctx context.Context, author, tree, message string, parents ...string) (string, error) {
	arguments := []string{"commit-tree", tree}
	for _, parent := range parents {
		if parent != "" {
			arguments = append(arguments, "-p", parent)
		}
	}
	sign, err := r.query(ctx, "config", "--bool", "commit.gpgSign") // which commit-tree does not read by itself
	if err != nil {
		return "", err
	}
	if slices.Contains(sign, "true") {
		arguments = append(arguments, "--gpg-sign")
	}
	return r.commit(ctx, func(ctx context.Context, c command) (string, error) {
		c.variables = authorVariables(author)
		return r.run(ctx, c)
	}, message, arguments)
}

func authorVariables(author string) []string {
	switch {
	case author == "":
		return nil
	case strings.Contains(author, "@"):
		return []string{"GIT_AUTHOR_NAME=" + author, "GIT_AUTHOR_EMAIL=" + author}
	}
	return []string{"GIT_AUTHOR_NAME=" + author, "GIT_AUTHOR_EMAIL=" + programEmail}
}

// CommitMessage makes a commit that only carries a message: it has no files, no parent and no person.
func (r *Repo) CommitMessage(ctx context.Context, message string) (string, error) {
	tree, err := r.orEmptyTree(ctx, "")
	if err != nil {
		return "", err
	}
	return r.commit(ctx, r.run, message, []string{"-c", "user.name=" + program, "-c", "user.email=" + programEmail, "commit-tree", tree})
}

// Message returns a commit's message, and when the commit was made.
func (r *Repo) Message(ctx context.Context, commit string) (string, time.Time, error) {
	output, err := r.Git(ctx, "log", "-1", "--no-show-signature", "--format=%ct %B", commit, "--")
	seconds, message, _ := strings.Cut(output, " ")
	return message, unixTime(seconds), err
}

func unixTime(digits string) time.Time {
	seconds, _ := strconv.ParseInt(digits, 10, 64)
	return time.Unix(seconds, 0)
}
