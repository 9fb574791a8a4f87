package memory

import (
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
)

// notOnTeams are the tools that a team's hub lacks. With the lock, one member could stop all others. A branch's
// uncommitted notes would be on one replica only. And every write there is committed and pushed by itself.
var notOnTeams = []string{"vant_list_branches", "vant_create_branch", "vant_switch_branch", "vant_merge", "vant_commit", "vant_sync", "vant_lock"}

func (s *Source) offeredTools() []*catalog.Tool {
	return slices.DeleteFunc(s.defineTools(), func(tool *catalog.Tool) bool { return s.team != nil && slices.Contains(notOnTeams, tool.Name) })
}

// problem is shown in status.
func (s *Source) problem() string {
	if s.team != nil && s.settings.Remote == "" {
		return "it takes no writes until the hub's operator sets remote under [memory]"
	}
	return ""
}

// hidesPlaces reports whether the replica's folders and the remote's address are none of the caller's business.
func (s *Source) hidesPlaces(caller *catalog.Caller) bool {
	return s.team != nil && !caller.Principal.IsOwner() && !strings.EqualFold(caller.Principal.Role, config.AdminRole)
}

func (s *Source) withoutPlaces(text string) string {
	places := []string{s.Folder(&catalog.Caller{}), "the brain", string(s.home), "the hub's home"}
	if s.settings.Remote != "" {
		places = append([]string{gitrepo.Redact(s.settings.Remote), "the remote"}, places...)
	}
	return strings.NewReplacer(places...).Replace(text)
}

// failureFor returns err as the caller may see it.
func (s *Source) failureFor(caller *catalog.Caller, err error) error {
	if err == nil || !s.hidesPlaces(caller) || s.withoutPlaces(err.Error()) == err.Error() {
		return err
	}
	s.log.Warn("memory failed", "error", err)
	return failure.New(failure.From(err).Token, "%s", s.withoutPlaces(err.Error())).WithNext("If it keeps failing, the user should tell the hub's operator.")
}

func (s *Source) reportFor(caller *catalog.Caller, r report) report {
	if s.hidesPlaces(caller) {
		r.Path, r.Sync.Remote, r.Error = "", "", s.withoutPlaces(r.Error)
		if r.Sync.Error != "" {
			r.Sync.Error = "the remote cannot be reached, so notes may be out of date"
		}
	}
	return r
}
