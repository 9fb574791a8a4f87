package catalog

import (
	"testing"
	"testing/synctest"
	"time"
)

// A personalSource gives everybody the same tools, with instructions of their own.
type personalSource struct {
	Source
	PerClient
	tools []*Tool
}

func (*personalSource) Listing() Listing { return Listing{Name: "app"} }

func (s *personalSource) ListingFor(caller *Caller) Listing {
	return Listing{Name: "app", Tools: s.tools, Instructions: "You are " + caller.Agent}
}

func TestASharedVariantOutlastsChangesAndHoldsOnlyTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tools := new(Catalog)
		tools.SetSources([]Source{&personalSource{tools: []*Tool{{Name: "echo"}}}})
		anns := tools.Snapshot().For(&Caller{Agent: "ann"})
		tools.Changed()
		bobs := tools.Snapshot().For(&Caller{Agent: "bob"})
		if bobs != anns {
			t.Error("a change that left the tools as they were made the snapshot anew")
		}
		if told := bobs.Named("app__echo").Source.Info.Instructions; told != "" {
			t.Errorf("bob's snapshot says %q", told)
		}
		time.Sleep(2 * keepUnusedVariant)
		tools.Changed()
		if tools.Snapshot().For(&Caller{Agent: "ann"}) == anns {
			t.Error("an unused snapshot is kept")
		}
	})
}
