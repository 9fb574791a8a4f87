package home

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Only on Windows can this fail, so it also runs under Wine.
func TestAFileIsReplacedThoughItIsBeingRead(t *testing.T) {
	path := filepath.Join(os.TempDir(), "vantage-"+t.Name()+time.Now().Format("150405.000000")) // t.TempDir's cleanup fails under Wine 8
	defer os.Remove(path)
	if err := WriteFile(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(100*time.Millisecond, func() { reader.Close() })
	if err := WriteFile(path, []byte("new")); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); string(text) != "new" {
		t.Errorf("it holds %q", text)
	}
}
