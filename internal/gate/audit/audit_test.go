package audit

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func TestTheLogIsBoundedAndReadNewestFirst(t *testing.T) {
	dir := home.Dir(t.TempDir())
	log := Open(dir, func(text string) string { return text })
	log.file.MaxSize, log.file.MaxBackups = 1, 1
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

func TestALineHoldsEveryFieldOfItsRecord(t *testing.T) {
	var record Record
	for field, value := range reflect.ValueOf(&record).Elem().Fields() {
		if value.Kind() == reflect.String {
			value.SetString(field.Name + " \"é\n")
		} else if value.CanInt() {
			value.SetInt(7)
		}
	}
	record.Arguments = []byte(`{"path":"a/b"}`)
	line := Open(home.Dir(t.TempDir()), strings.Clone).appendLine(nil, &record)
	var read Record
	if err := json.Unmarshal(line, &read); err != nil || time.Since(read.Time).Abs() > time.Hour {
		t.Fatalf("%s: %v", line, err)
	}
	record.Time = read.Time
	if want, _ := json.Marshal(record); string(line) != string(want)+"\n" {
		t.Errorf("got  %swant %s", line, want)
	}
}
