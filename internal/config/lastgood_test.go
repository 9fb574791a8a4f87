package config

import (
	"errors"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func save(t *testing.T, dir home.Dir, text string) {
	t.Helper()
	if err := os.WriteFile(dir.Path(FileName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// loadAfter saves each text and loads it as a new hub would. It returns what the last load gave.
func loadAfter(t *testing.T, dir home.Dir, texts ...string) (settings *Config, err error) {
	t.Helper()
	for _, text := range texts {
		save(t, dir, text)
		settings, err = (&Follower{Home: dir}).Load()
	}
	return settings, err
}

const (
	strictPolicy = "[policy]\npreset = 'read-only'\nmoney = 'deny'\nblocked = [\n'drop',\n]\n[policy.tools]\n'a__x' = 'deny'\n"
	twoServers   = "[servers.a]\ncommand = 'a'\nargs = ['--read-only']\n[servers.b]\ncommand = 'b'\nconsent_flag = 'ok'\n[servers.b.categories]\n'*' = 'writes'\n"
)

func TestNoStartOfASaveLoosensAnything(t *testing.T) {
	for _, whole := range []string{"# Mine.\nhot_set = true\n" + strictPolicy + twoServers, twoServers + strictPolicy} {
		for _, saved := range []string{whole, "# An edit near the top.\n" + strings.ReplaceAll(whole, "\n", "\r\n")} {
			dir := home.Dir(t.TempDir())
			want, _ := loadAfter(t, dir, whole)
			for length := range len(saved) + 1 {
				got, err := loadAfter(t, dir, saved[:length])
				if length == len(saved) && err != nil {
					t.Fatalf("the whole save is not taken: %v", err)
				}
				if got == nil {
					continue // it is broken, so no hub starts
				}
				if !reflect.DeepEqual(got.Policy, want.Policy) {
					t.Fatalf("%q gives %+v", saved[:length], got.Policy)
				}
				for name, server := range got.Servers {
					if !reflect.DeepEqual(server, want.Servers[name]) {
						t.Fatalf("%q gives %+v", saved[:length], server)
					}
				}
			}
		}
	}
}

func TestWhatTheOwnerPlainlyMeansIsTakenAtOnce(t *testing.T) {
	const server = "[servers.a]\ncommand = 'a'\n"
	for name, c := range map[string][2]string{
		"a looser value":               {server + "[policy]\npreset = 'read-only'\n", server + "[Policy]\nPRESET = 'trusted'\n"},
		"a line made a comment":        {server + "[policy]\nmoney = 'deny'\n", server + "[policy]\n# money = 'deny'\n"},
		"a line before one that stays": {strictPolicy + server, server},
		"the last server":              {strictPolicy + twoServers, strictPolicy},
		"a last line that allowed":     {server + "[policy]\npreset = 'trusted'\ntools.a__x = 'allow'\n", server},
		"a file that never had any":    {"# Nothing yet.\n", ""},
	} {
		dir := home.Dir(t.TempDir())
		want, _ := Parse(dir, []byte(c[1]))
		if got, err := loadAfter(t, dir, c[0], c[1]); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestEditsBuildOnlyOnAWholeFileAndAreMeant(t *testing.T) {
	dir := home.Dir(t.TempDir())
	removePolicy := func(_ *Config, draft *Draft) error {
		draft.Remove([]string{"policy"})
		return nil
	}
	loadAfter(t, dir, twoServers+strictPolicy, twoServers) //nolint:errcheck // the edit tells
	if err := Edit(dir, removePolicy); !errors.Is(err, ErrUnfinished) {
		t.Errorf("editing the start of a file: %v", err)
	}
	save(t, dir, twoServers+strictPolicy)
	if err := Edit(dir, removePolicy); err != nil {
		t.Fatal(err)
	}
	if got, err := (&Follower{Home: dir}).Load(); err != nil || got.Policy.Preset != Standard {
		t.Errorf("after an edit that removed the end: %+v, %v", got, err)
	}
}

func TestAnEmptyFileIsNotTakenOnTheWordOfADamagedRecord(t *testing.T) {
	dir := home.Dir(t.TempDir())
	if err := os.WriteFile(dir.Path(lastGoodFile), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := loadAfter(t, dir, ""); got != nil || !errors.Is(err, ErrUnfinished) {
		t.Errorf("an empty file: %+v, %v", got, err)
	}
	if got, err := loadAfter(t, dir, strictPolicy, ""); got == nil || got.Policy.Preset != ReadOnly {
		t.Errorf("the record was not made again: %+v, %v", got, err)
	}
}

func TestAFileThatIsStillOpenIsNotTaken(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "windows" {
		t.Skip("this system does not tell who has a file open")
	}
	dir := home.Dir(t.TempDir())
	loadAfter(t, dir, strictPolicy) //nolint:errcheck // the next load tells
	file, err := os.Create(dir.Path(FileName))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(strings.Replace(strictPolicy, "read-only", "trusted", 1)); err != nil {
		t.Fatal(err)
	}
	follower := &Follower{Home: dir}
	if got, err := follower.Load(); !errors.Is(err, ErrUnfinished) || got.Policy.Preset != ReadOnly {
		t.Errorf("while it is open: %+v, %v", got, err)
	}
	file.Close()
	if got, err := follower.Load(); err != nil || got.Policy.Preset != Trusted {
		t.Errorf("once it is closed: %+v, %v", got, err)
	}
}
