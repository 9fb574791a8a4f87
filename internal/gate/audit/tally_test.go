package audit

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func TestTallyCountsEachRecordOnce(t *testing.T) {
	dir := home.Dir(t.TempDir())
	tally := Tally{Home: dir, Period: time.Hour}
	line := func(clock, event string) string {
		return `{"time":"1970-01-01T` + clock + `Z","event":"` + event + `","tool":"a tool with a name of the usual length"}` + "\n"
	}
	check := func(name, text string, want map[int64]Counts) {
		t.Helper()
		if err := os.MkdirAll(folder(dir), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(dir.Path("audit", name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := tally.Counts(); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	first := line("00:59:59", Started) + line("00:59:59", Succeeded) + `{"time":"19` + "\n" + strings.Repeat("x", 200_000) + "\n"
	next := line("01:00:00", "denied_by_owner")
	check("audit.jsonl", first+next[:60], map[int64]Counts{0: {Succeeded: 1}})
	check("audit.jsonl", first+next, map[int64]Counts{0: {Succeeded: 1}, 3600: {Refused: 1}})
	if err := os.Rename(dir.Path("audit", "audit.jsonl"), dir.Path("audit", "audit-1.jsonl")); err != nil {
		t.Fatal(err)
	}
	check("audit.jsonl", line("01:30:00", "busy"), map[int64]Counts{0: {Succeeded: 1}, 3600: {Refused: 1, Failed: 1}})
	check("audit-1.jsonl", "", map[int64]Counts{3600: {Failed: 1}})
}

func FuzzTally(f *testing.F) {
	f.Add(`{"time":"2027-01-02T03:04:05Z","event":"ok"}` + "\n" + `{ "event": "ok", "time": "2027-01-02T3:04:05+01:00"}` + "\n")
	dir := home.Dir(f.TempDir())
	if err := os.Mkdir(folder(dir), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, log string) {
		if err := os.WriteFile(dir.Path("audit", "audit.jsonl"), []byte(log), 0o600); err != nil {
			t.Fatal(err)
		}
		var total Counts
		for _, counts := range (&Tally{Home: dir, Period: time.Hour}).Counts() {
			total.add(counts)
		}
		if total.Succeeded+total.Refused+total.Failed > strings.Count(log, "\n") {
			t.Errorf("%+v calls in %q", total, log)
		}
	})
}
