package audit

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func TestTheLogIsBoundedAndReadNewestFirst(t *testing.T) {
	dir := home.Dir(t.TempDir())
	log := Open(dir, func(text string) string { return text })
	file := log.store.(*files).file
	file.MaxSize, file.MaxBackups = 1, 1
	const records = 6000
	long := strings.Repeat("x", 1000)
	for i := range records {
		log.WriteLater(Record{ID: fmt.Sprint(i), Tool: long, Client: long, Agent: long})
	}
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if files, _ := os.ReadDir(folder(dir)); len(files) == 2 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("%d files", len(files))
		}
	}
	next := records - 1
	for record := range Newest(dir) {
		if record.ID != fmt.Sprint(next) {
			t.Fatalf("got %s, want %d", record.ID, next)
		}
		next--
	}
	if kept := records - 1 - next; kept < 1400 || kept > 3200 {
		t.Errorf("%d records are kept", kept)
	}
}

func TestOnlyArgumentsAreRedacted(t *testing.T) {
	log := Open(home.Dir(t.TempDir()), strings.NewReplacer("github", "[secret]").Replace)
	line := log.encode(Record{
		Event: Succeeded, Tool: "github__search", Agent: "ci:github", Client: "github-copilot", Folder: "/src/github",
		Arguments: []byte(`{"repo":"github/docs","github":1,"path":"https://a:b@c","text":"\u00e9"}`),
	}).line
	const want = `"event":"ok","tool":"github__search","agent":"ci:github","client":"github-copilot","folder":"/src/github",` +
		`"arguments":{"repo":"[secret]/docs","[secret]":"<1 bytes>","path":"<15 bytes>","text":"<8 bytes>"}}`
	if _, got, _ := strings.Cut(string(line), `Z",`); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}
