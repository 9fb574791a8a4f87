package minilm

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func load(t testing.TB) *Model {
	return Load(Pack(read(t, testkit.Need(t, "minilm/model.safetensors")), read(t, testkit.Need(t, "minilm/vocab.txt"))))
}

// The reference is what Hugging Face's tokenizers and ONNX Runtime make of the published model, in thousandths.
func TestAgreesWithThePublishedModel(t *testing.T) {
	model := load(t)
	for line := range strings.Lines(string(read(t, "testdata/reference.jsonl"))) {
		var want struct {
			Text   string    `json:"text"`
			Tokens []int     `json:"tokens"`
			Vector []float32 `json:"vector"`
		}
		if err := json.Unmarshal([]byte(line), &want); err != nil {
			t.Fatal(err)
		}
		if got := model.tokenizer.split(want.Text); !slices.Equal(got, want.Tokens) {
			t.Errorf("%q has the tokens %v, want %v", want.Text, got, want.Tokens)
		}
		got, wanted := model.Embed(want.Text), newVector(want.Vector)
		similarity := got.Query().Similarity(&wanted)
		if t.Log(similarity); similarity < 0.995 || similarity > 1.0001 {
			t.Errorf("%q has a similarity of %v with its reference", want.Text, similarity)
		}
	}
}

func TestAssemblyAgreesWithGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 100 {
		rows, length := 1+random.IntN(9), step*(1+random.IntN(innerWidth/step))
		inputs, weights := make([]int16, batch*length), make([]byte, rows*length)
		for i := range inputs {
			inputs[i] = int16(random.IntN(2*maxInput+1) - maxInput)
		}
		for i := range weights {
			weights[i] = byte(random.Uint32())
		}
		got, want := make([][batch]int32, rows), make([][batch]int32, rows)
		products(got, inputs, weights)
		if plainProducts(want, inputs, weights); !slices.Equal(got, want) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
}

func FuzzTokenizer(f *testing.F) {
	pieces := newTokenizer("[PAD]\na\n##a\n##é\n删\n#\n")
	f.Add("aa Aé ## 删删 \xff\x00[PAD]")
	f.Add(strings.Repeat("aaa ", 2000))
	f.Fuzz(func(t *testing.T, text string) {
		tokens := pieces.split(text)
		if len(tokens) > maxTokens || tokens[0] != startToken || tokens[len(tokens)-1] != endToken || slices.Contains(tokens, 0) {
			t.Errorf("%q has the tokens %v", text, tokens)
		}
	})
}

func BenchmarkEmbed(b *testing.B) {
	model := load(b)
	for name, count := range map[string]int{"query": 1, "passage": 6} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				model.Embed(strings.Repeat("how long does a user stay logged in for? ", count))
			}
		})
	}
}
