package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// forUnnamedClients runs a test at each door where clients can leave out X-Agent-Id, and so count as one agent.
// Its call returns a tool's answer, and the token of a failure.
func forUnnamedClients(t *testing.T, test func(t *testing.T, call func(tool string, arguments any) (gjson.Result, string))) {
	t.Parallel()
	t.Run("MCP", func(t *testing.T) {
		h := newWebHub(t, "")
		test(t, func(tool string, arguments any) (gjson.Result, string) {
			answer := httpAnswer(h.post(httpCall(tool, testkit.JSON(arguments))))
			return answer.Get("@this"), answer.Token()
		})
	})
	t.Run("Vant", func(t *testing.T) {
		server := testkit.NewProduct(t).Vant()
		test(t, func(tool string, arguments any) (gjson.Result, string) {
			answer := server.Call(tool, arguments)
			return answer, answer.Get("token").Str
		})
	})
}

func TestUnnamedClientsEraseNoLineOfEachOther(t *testing.T) {
	forUnnamedClients(t, func(t *testing.T, call func(string, any) (gjson.Result, string)) {
		for seed := range uint64(12) {
			random, name := rand.New(rand.NewPCG(seed, 1)), fmt.Sprint("log", seed)
			read := func() *string {
				answer, _ := call("vant_get_memory", map[string]any{"files": []string{name}})
				text := answer.Get(name).Str
				return &text
			}
			var held [3]*string // what each client has read, until it writes
			var acknowledged []string
			for step := range 40 {
				client, entry := random.IntN(len(held)), fmt.Sprintf("## Entry\n\nStep %d.\n", step)
				if held[client] == nil || random.IntN(5) == 0 {
					held[client] = read()
					continue
				}
				switch answer, token := call("vant_set_memory", map[string]string{"file": name, "content": *held[client] + entry}); token {
				case "":
					acknowledged = append(acknowledged, entry)
				case "conflict":
				default:
					t.Fatal(answer.Raw)
				}
				held[client] = nil
			}
			text := *read()
			for _, entry := range acknowledged {
				wantEqual(t, fmt.Sprintf("seed %d, copies of %q", seed, entry), strings.Count(text, entry), 1)
			}
			wantEqual(t, "some writes went through", len(acknowledged) > 2, true)
		}
	})
}

func TestUnnamedClientsAreRefusedOnlyInDoubt(t *testing.T) {
	forUnnamedClients(t, func(t *testing.T, call func(string, any) (gjson.Result, string)) {
		// Each step is "get", "all", or a text to set, with "!" before it if that is refused.
		for i, steps := range [][]string{
			{"a\n", "get", "get", "a\nb\n", "!a\nc\n", "a\nb\nc\n"},
			{"a\n", "get", "get", "b\n", "!c\n", "c\n", "d\n"},
			{"a\n", "get", "get", "a\nb\n", "!a\n", "a\n"},
			{"a\n", "get", "get", "a\nb\n", "get", "!a\nc\n", "a\nc\n"},
			{"all", "all", "a\n", "!b\n", "a\nb\n"},
			{"a\n", "get", "a\nb\n", "a\nc\n", "get", "a\n", "get", "d\n"},
			{"a\n", "get", "get", "a\nb\n", "a\nb\nc\n", "get", "a\n"},
			{"all", "all", "1\n", "get", "get", "2\n", "all", "3\n"},
		} {
			name, want := fmt.Sprint("note", i), ""
			named := map[string]any{"files": []string{name}}
			for _, step := range steps {
				switch text, refused := strings.CutPrefix(step, "!"); text {
				case "get":
					call("vant_get_memory", named)
				case "all":
					call("vant_get_memory", nil)
				default:
					_, token := call("vant_set_memory", map[string]string{"file": name, "content": text})
					wantEqual(t, fmt.Sprintf("%q in %q", step, steps), token, map[bool]string{true: "conflict"}[refused])
					want = text
				}
			}
			answer, _ := call("vant_get_memory", named)
			wantEqual(t, fmt.Sprintf("after %q", steps), answer.Get(name).Str, want)
		}
	})
}
