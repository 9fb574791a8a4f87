package catalog

import (
	"sync/atomic"
	"testing"
)

type listedSource struct {
	Source
	listing atomic.Pointer[Listing]
}

func (s *listedSource) Listing() Listing { return *s.listing.Load() }

func TestToolsAreThereOnceLoadingIsOver(t *testing.T) {
	source, tools := new(listedSource), new(Catalog)
	source.listing.Store(&Listing{Name: "app", State: Loading})
	tools.SetSources([]Source{source})
	tools.Snapshot()
	found := make(chan *Entry, 1)
	tools.Publish(func() {
		source.listing.Store(&Listing{Name: "app", State: Idle, Tools: []*Tool{{Name: "echo"}}})
		if tools.current.Load() != nil {
			t.Error("the old snapshot is given out after the source has loaded")
		}
		go func() {
			tools.AwaitLoading(t.Context(), &Caller{}, func(*SourceTools) bool { return true })
			found <- tools.Snapshot().Named("app__echo")
		}()
	})
	if <-found == nil {
		t.Error("a tool is unknown after its source has loaded")
	}
}
