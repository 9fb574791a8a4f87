package owner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A machine has a hub whose clocks a test moves. Sleep moves only the wall clock, like setting it.
type machine struct {
	*Service
	offset time.Duration
}

func (m *machine) jump(by time.Duration) { m.offset += by }

func (m *machine) restart() {
	old := m.Passphrase
	m.Service = &Service{Passphrase: &Passphrase{Home: old.Home}}
}

func TestNoClockProlongsATicket(t *testing.T) {
	// Each returns a check that does not use the ticket up.
	for kind, issue := range map[ticketKind]func(*testing.T, *machine) (isValid func() bool){
		sessions: func(t *testing.T, m *machine) func() bool {
			setQuickPassphrase(t, m.Passphrase)
			session, err := (&Authenticated{service: m.Service}).BeginSession()
			if err != nil {
				t.Fatal(err)
			}
			return func() bool { _, err := m.Resume(session); return err == nil }
		},
		invitations: func(t *testing.T, m *machine) func() bool {
			if err := m.Passphrase.tickets.issue(m.Passphrase.Home, invitations, ticketFor("link")); err != nil {
				t.Fatal(err)
			}
			return func() bool {
				_, err := m.Accept("link", "short")
				return err.Error() == "a passphrase needs at least 8 characters"
			}
		},
	} {
		age := kind.age
		for name, c := range map[string]struct {
			happen func(m *machine, look func() bool)
			valid  bool
		}{
			"nearly its age passes":                {func(m *machine, _ func() bool) { time.Sleep(age - time.Second); m.restart() }, true},
			"a small correction":                   {func(m *machine, _ func() bool) { m.jump(-time.Second); m.restart() }, true},
			"its age passes":                       {func(*machine, func() bool) { time.Sleep(age) }, false},
			"a long sleep":                         {func(m *machine, _ func() bool) { m.jump(age) }, false},
			"set back in its life":                 {func(m *machine, _ func() bool) { time.Sleep(age / 2); m.jump(-age / 2); time.Sleep(age / 2) }, false},
			"set back past its start, with no hub": {func(m *machine, _ func() bool) { m.jump(-age); m.restart() }, false},
			"a sleep, then set back":               {func(m *machine, look func() bool) { m.jump(age / 2); look(); m.jump(-age / 2); time.Sleep(age / 2) }, false},
			"set back after its end":               {func(m *machine, look func() bool) { m.jump(age); look(); m.jump(-age); m.restart() }, false},
		} {
			t.Run(kind.file+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					m := &machine{Service: &Service{Passphrase: &Passphrase{Home: home.Dir(t.TempDir())}}}
					defer func(original func() time.Time) { deadline.WallClock = original }(deadline.WallClock)
					deadline.WallClock = func() time.Time { return time.Now().Round(0).Add(m.offset) }
					isValid := issue(t, m)
					if c.happen(m, isValid); isValid() != c.valid {
						t.Errorf("valid should be %t", c.valid)
					}
				})
			})
		}
	}
}
