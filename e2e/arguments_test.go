package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestASlipIsRefusedHoweverLongTheArguments(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	fake := p.Fake("app")
	p.Configure("%s", fake.Table)
	c := p.Connect()
	c.Must("vant_set_memory", `{"file":"table","content":"the earlier rows"}`)
	csv := strings.Repeat("1,2,3,4,5,6\n", 110_000)
	wantText(t, c.Fails("invalid_arguments", "vant_set_memory", map[string]any{"file": "table", "content": csv, "apend": true}).Raw, "apend")
	wantText(t, c.Must("vant_get_memory", nil).Text(), "the earlier rows")

	c.Fails("invalid_arguments", "app__echo", `{"text":7,"rows":[`+strings.Repeat("1,", 600_000)+"1]}")
	c.Fails("too_large", "app__echo", `{"text":"a","rows":[`+strings.Repeat("1,", 1_000_000)+"1]}")
	wantEqual(t, "calls that arrived", len(fake.Calls("echo")), 0)
}

func TestCallToolHasOneAnswerOnEveryDoor(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "")
	c, stateless, session := h.Connect(), h.Stdio().Greet("2026-07-28", "test"), h.session()
	const refused = "invalid_arguments"
	for given, want := range map[string]string{
		`{"name":"app__echo","arguments":{"text":"a"}}`:                          "a",
		`{"name":"app__echo","params":{"text":"a"},"confirmed":true}`:            "a",
		`{"name":"app__echo","arguments":" {\"text\":\"a\"}","confirmed":true}`:  "a",
		`{"name":"app__echo","params":"{\"text\":\"a\"}","arguments":null}`:      "a",
		`{"name":"app__arguments","arguments":null,"confirmed":false}`:           "{}",
		`{"name":"app__erase","name":"app__echo","arguments":{"text":"a"}}`:      refused,
		`{"name":"app__erase","n\u0061me":"app__arguments"}`:                     refused,
		`{"name":"app__echo","arguments":{"text":"b"},"arguments":{"text":"a"}}`: refused,
		`{"name":"app__echo","arguments":{"text":"b"},"params":{"text":"a"}}`:    refused,
		`{"name":"app__echo","arguments":"{\"text\":\"b\",\"text\":\"a\"}"}`:     refused,
		`{"name":"app__arguments","confirmed":true,"confirmed":false}`:           refused,
		`{"name":"app__arguments","text":"beside the arguments"}`:                refused,
		`{"name":"app__arguments","arguments":"[]"}`:                             refused,
		`{"Name":"app__arguments"}`:                                              refused,
		`{"name":7}`:                                                             refused,
	} {
		for door, answer := range map[string]testkit.Answer{
			"stdio":        c.Call("call_tool", given),
			"stateless":    stateless.Call("call_tool", given),
			"the SDK":      c.Begin("tools/call", `{"name":"call_tool","arguments":`+given+`,"unusual":true}`).Wait(),
			"HTTP":         httpAnswer(h.post(httpCall("call_tool", given), session)),
			"command line": {Result: gjson.Parse(h.Try("", "call", "--json", "call_tool", given).Stdout)},
		} {
			got := answer.Text()
			if answer.IsError() {
				got = answer.Token()
			}
			wantEqual(t, given+" through "+door, got, want)
		}
	}
}

func TestARequestThatNamesTwoToolsRunsNeither(t *testing.T) {
	t.Parallel()
	h := newWebHub(t, "")
	c, session, vant := h.Connect(), h.session(), h.Vant()
	const note = `{"file":"note","content":"written"}`
	for _, params := range []string{
		`{"name":"vant_get_memory","name":"vant_set_memory","arguments":` + note + "}",
		`{"name":"vant_set_memory","arguments":{},"arguments":` + note + "}",
		`{"name":"vant_get_memory"},"params":{"name":"vant_set_memory","arguments":` + note + "}",
	} {
		request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + "}"
		_, fromVant := vant.Send("POST", "/call", request)
		for _, answer := range []string{c.Request("tools/call", params).Raw, h.post(request, session).JSON().Raw, h.post("["+request+"]", session).JSON().Raw, fromVant} {
			wantText(t, answer, "invalid_arguments", "twice")
		}
	}
	wantAbsent(t, h.Home+"/brain/models/public/note.md")
}

func TestWhatAClientSaysOfItselfIsJudgedAlikeInEveryRequest(t *testing.T) {
	t.Parallel()
	c := testkit.NewProduct(t).Stdio()
	for _, part := range []struct {
		client, capabilities string
		runs                 bool
	}{
		{`{"name":"t","version":"1"}`, `{}`, true},
		{`{"name":"t","version":"1"}`, `{"roots":{},"elicitation":{"form":{}},"new":7}`, true},
		{`{"name":"t","version":"1"}`, `{"sampling":7}`, false},
		{`{"name":"t","version":"1"}`, `{"roots":{"listChanged":"yes"}}`, false},
		{`{"name":"t","version":"1"}`, `{"experimental":[]}`, false},
		{`{"name":"t","version":"1"}`, `null`, false},
		{`{"name":7}`, `{}`, false},
	} {
		for _, unusual := range []string{`,"unusual":true`, ""} { // only the SDK takes a request with an unknown member
			params := fmt.Sprintf(`{"name":"vantage_status","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
				`"io.modelcontextprotocol/clientInfo":%s,"io.modelcontextprotocol/clientCapabilities":%s}%s}`, part.client, part.capabilities, unusual)
			wantEqual(t, params+" runs", c.Request("tools/call", params).Get("result").Exists(), part.runs)
		}
	}
}
