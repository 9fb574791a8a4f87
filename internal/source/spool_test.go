package source

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

func FuzzSpoolResultLosesNothing(f *testing.F) {
	const result = `{"isError":false,"content":[{"text":"one\n\u00e9","type":"text"},{"type":"image","data":"AA"},7,` +
		`{"type":"resource","resource":{"uri":"u","text":"two"}}],"structuredContent":{"n":[1,2,3]},"_meta":{}}`
	for _, limit := range []uint8{0, 6, 11, 200} {
		f.Add([]byte(result), limit)
		f.Add([]byte(result[:70]), limit)
	}
	path := f.TempDir()
	dir, err := spool.Open(path)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte, limit uint8) {
		spooled, err := SpoolResult(wire.ScanStream(iotest.OneByteReader(bytes.NewReader(data)), MaxResultDepth), dir, int(limit))
		defer func() {
			spooled.Release()
			if left, _ := os.ReadDir(path); len(left) > 0 {
				t.Fatalf("%d files are left", len(left))
			}
		}()
		var want, got any
		if !jsontext.Value(data).IsValid() || json.Unmarshal(data, &want) != nil || bytes.Count(data, []byte("[")) > 100 {
			return
		}
		if err != nil || json.Unmarshal(spooled.Wire, &got) != nil {
			t.Fatalf("%s: %v", data, err)
		}
		if len(spooled.Files) == 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s", data, spooled.Wire)
		}
		for name, whole := range map[string]string{
			catalog.TextPart: (&catalog.Result{Wire: data}).Text(), catalog.StructuredPart: gjson.GetBytes(data, catalog.StructuredPart).Raw,
		} {
			if file := spooled.Files[name]; file != nil {
				if stored, _ := os.ReadFile(file.Path); string(stored) != whole || len(stored) <= int(limit) {
					t.Fatalf("the %s of %s was stored as %q", name, data, stored)
				}
			}
		}
	})
}
