package meaning

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAnIdleModelIsFreedAndComesBack(t *testing.T) {
	model := NewModel(t.Context(), filepath.Dir(testkit.Need(t, "minilm/"+packedFile.Name)))
	model.Configure(Settings{Enabled: true})
	c := model.Collection(filepath.Join(t.TempDir(), "vectors"))
	defer c.Close()
	var searches sync.WaitGroup
	for i := range 3 {
		searches.Go(func() {
			c.Release(c.Add(fmt.Sprint("gone ", i)))
			c.Add(fmt.Sprint("kept ", i))
			c.Query(t.Context(), "anything")
			c.Sweep(0)
		})
	}
	searches.Wait()
	testkit.Await(t, "the vectors", func() bool { return model.Status().Waiting == 0 })

	loaded := weak.Make(model.loaded)
	model.idle.Reset(0)
	testkit.Await(t, "the model to be freed", func() bool { runtime.GC(); return loaded.Value() == nil })
	if similarity, _ := c.Query(t.Context(), "kept 1").Similarity(c.Add("kept 1")); similarity < 0.999 || len(c.texts) != 3 {
		t.Errorf("a text has a similarity of %v with itself, among %d", similarity, len(c.texts))
	}
}

func FuzzFileOfVectors(f *testing.F) {
	f.Add(make([]byte, 2*recordBytes), true)
	f.Add(make([]byte, recordBytes+32), false)
	f.Fuzz(func(t *testing.T, records []byte, sealed bool) {
		c := NewModel(t.Context(), "").Collection(filepath.Join(t.TempDir(), "vectors"))
		defer c.Close()
		whole := sealed && len(records) > 0 && len(records)%recordBytes == 0
		if sealed {
			records = append(records, checksum(records)...)
		}
		if err := os.WriteFile(c.path, records, 0o600); err != nil {
			t.Fatal(err)
		}
		if c.Sweep(len(records)); whole != (len(c.texts) > 0) {
			t.Errorf("%d vectors were read from %d bytes", len(c.texts), len(records))
		}
	})
}
