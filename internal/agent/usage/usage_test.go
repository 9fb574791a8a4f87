package usage

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func anyTool(string) bool { return true }

func use(l *Ledger, tool string, times int) {
	for range times {
		l.Use(tool)
	}
}

func TestEvenUseDoesNotFlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	l := Open(home.Dir(t.TempDir()))
	defer l.Close()
	changes := 0
	for call := range 30_000 {
		if l.Use(fmt.Sprint(random.IntN(30))) && l.Review(anyTool) && call > 3000 {
			changes++
		}
		if l.calls%callsPerReview == 0 && l.Review(anyTool) {
			t.Fatal("a second review changed the set again")
		}
	}
	if len(l.HotSet()) != HotTools || changes > 2 {
		t.Errorf("%d tools, and %d changes in 2,700 reviews", len(l.HotSet()), changes)
	}
}

func TestOldUseMakesWayAndIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := home.Dir(t.TempDir())
		l := Open(dir)
		for i := range HotTools {
			use(l, fmt.Sprint("old", i), 16)
		}
		l.Review(anyTool)
		if use(l, "new", 17); l.Review(anyTool) {
			t.Error("a lead of one call changed the set")
		}
		l.AddSavings(100)
		l.Close()

		time.Sleep(2 * halfLife)
		l = Open(dir)
		defer l.Close()
		if len(l.HotSet()) != HotTools || len(l.Savings()) != 1 || l.Review(anyTool) {
			t.Errorf("after a restart: %v, %v", l.HotSet(), l.Savings())
		}
		if use(l, "new", 4); !l.Review(anyTool) || !slices.Contains(l.HotSet(), "new") {
			t.Errorf("recent use lost to old: %v", l.HotSet())
		}
		if l.Review(func(tool string) bool { return tool != "new" }); slices.Contains(l.HotSet(), "new") || len(l.HotSet()) != HotTools {
			t.Errorf("an ineligible tool holds a place: %v", l.HotSet())
		}
		time.Sleep(10 * halfLife)
		if l.Review(anyTool); len(l.HotSet()) != 0 {
			t.Errorf("unused tools stay: %v", l.HotSet())
		}
	})
}

func TestADamagedFileIsNoObstacle(t *testing.T) {
	for _, text := range []string{"", `{"version":1,"tools":null,"saved":null}`, `{"tools":{"a":`} {
		dir := home.Dir(t.TempDir())
		if err := os.WriteFile(dir.Path("usage.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		l := Open(dir)
		l.Use("a")
		if l.AddSavings(1); !l.Review(anyTool) {
			t.Errorf("%q: the call was not counted", text)
		}
		l.Close()
	}
}
