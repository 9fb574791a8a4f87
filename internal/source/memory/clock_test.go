package memory

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// shiftLease makes the lock what a clock that was off by shift would have made it, and returns that.
func (m *machine) shiftLease(shift, ttl time.Duration) string {
	path, taken := filepath.Join(m.folder, ".git", "vantage", "lease.json"), time.Now().Add(shift)
	lease, err := os.ReadFile(path)
	m.must(err)
	lease, _ = sjson.SetBytes(lease, "taken", taken)
	lease, _ = sjson.SetBytes(lease, "expires", taken.Add(ttl))
	m.must(os.WriteFile(path, lease, 0o600))
	return string(lease)
}

func TestALockFromTheFutureLastsOnlyItsTime(t *testing.T) {
	const decade = 10 * 365 * 24 * time.Hour
	m := newMachine(t, Settings{})
	acquire, status := args{"action": "acquire"}, args{"action": "status"}
	m.call("a", "lock", acquire)
	m.shiftLease(decade, time.Hour)
	m.refused(failure.Locked, "holds", "b", "set_memory", args{"file": "n", "content": "x"})
	expires := m.call("b", "lock", status).Get("expires")
	if left := time.Until(expires.Time()); left > time.Hour || left < 50*time.Minute {
		t.Errorf("the lock expires at %s", expires.Str)
	}
	m.restart()
	m.equal(m.call("b", "lock", status).Get("expires").Str, expires.Str)

	m.shiftLease(decade, time.Second)
	m.await("the lock lapses", func() bool { return m.call("b", "lock", acquire).Get("acquired").Bool() })
	m.refused(failure.Locked, "holds", "a", "set_memory", args{"file": "n", "content": "x"})
}

func TestAHolderThatSleptPastItsLockIsKeptOut(t *testing.T) {
	remote := bareRemote(t, "main")
	sleeper, other := newMachine(t, Settings{Remote: remote}), newMachine(t, Settings{Remote: remote})
	acquire := args{"action": "acquire"}
	sleeper.call("a", "lock", acquire)
	lapsed := sleeper.git("commit-tree", "-m", sleeper.shiftLease(-2*time.Hour, time.Hour), sleeper.git("mktree"))
	sleeper.git("push", "-qf", remote, lapsed+":refs/leases/brain")
	other.equal(other.call("b", "lock", acquire).Get("acquired").Raw, "true")
	sleeper.equal(sleeper.call("a", "lock", acquire).Get("acquired").Raw, "false")
	sleeper.refused(failure.Locked, "holds", "a", "set_memory", args{"file": "n", "content": "x"})
}
