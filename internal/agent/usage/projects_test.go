package usage

import (
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func TestUseCountsOnlyForItsPrincipalInItsProject(t *testing.T) {
	dir, shop := home.Dir(t.TempDir()), &catalog.Project{ID: "/shop"}
	l := Open(dir)
	l.Succeeded(&catalog.Caller{Project: shop, Agent: "one"}, "git__log")
	l.Close()
	l = Open(dir)
	if calls := l.UsedBy(&catalog.Caller{Project: shop, Agent: "other"})["git__log"]; calls < 0.9 {
		t.Errorf("the project has %v calls after a restart", calls)
	}
	for _, other := range []*catalog.Caller{{}, {Project: &catalog.Project{ID: "/blog"}}, {Project: shop, Principal: catalog.Principal{Name: "bot"}}} {
		if used := l.UsedBy(other); len(used) > 0 {
			t.Errorf("%+v has %v", other, used)
		}
	}
}
