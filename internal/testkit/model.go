package testkit

import (
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// UseModel switches search by meaning on, with the model in the home as after its download. The hub must not have started.
// Other tests go by words, so that they neither download the model nor spend time on vectors.
func (p *Product) UseModel() *Product {
	p.T.Helper()
	path := Need(p.T, "minilm/all-MiniLM-L6-v2.packed")
	packed, err := os.ReadFile(path)
	if err == nil {
		err = home.WriteFile(filepath.Join(p.Home, "search", filepath.Base(path)), packed)
	}
	if err != nil {
		p.T.Fatalf("%v", err)
	}
	p.Env = append(p.Env, "VANTAGE_MEANING=on")
	return p
}

// AwaitVectors waits until all that has been searched is found by meaning too. It is patient while that makes progress.
func (p *Product) AwaitVectors() {
	p.T.Helper()
	for fewest := int64(1 << 62); fewest > 0; {
		Await(p.T, "vectors", func() bool {
			status := gjson.Get(p.Run("call", "vantage_status"), "search")
			if waiting := status.Get("waiting").Int(); status.Get("by").Str == "words and meaning" && waiting < fewest {
				fewest = waiting
				return true
			}
			return false
		})
	}
}
