package audit

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func testLog(t testing.TB) *Log {
	return Open(home.Dir(t.TempDir()), strings.NewReplacer("stored-value", "[secret]").Replace)
}

func TestWhatIsKeptOfAWritesArguments(t *testing.T) {
	fits, long := strings.Repeat("é", 1024), strings.Repeat("é", 1024)+"x"
	hashed := fmt.Sprintf(`"<2049 bytes, sha256 %x>"`, sha256.Sum256([]byte(long)))
	key := "ghp_" + "Zq8Lr2Vn5Xc7Bm1Kd4Hs9Tw3Yp6Gf0Ja2Ue5"
	for _, test := range [][3]string{
		{"db__query", `{"sql":"DELETE FROM t WHERE id = 7","n":12345678901234567890,"dry":false}`, ""},
		{"kv__set", `{"key":"colour","value":"red","page_token":"a","author":"b"}`, ""},
		{"gitea__issueAddLabel", `{"body":{"labels":[1,2]},"type":"bug","text":"a"}`, ""},
		{"files__write_file", `{"content":"` + fits + `"}`, ""},
		{"files__write_file", `{"content":"` + long + `"}`, `{"content":` + hashed + `}`},
		{"git__push_files", `{"files":[{"path":"a","content":"` + long + `"}]}`, `{"files":[{"path":"a","content":` + hashed + `}]}`},
		{"memory__vant_set_memory", `{"file":"plan","content":"` + long + `","append":true}`, `{"file":"plan","content":"<note text>","append":true}`},
		{"web__browser_type", `{"element":"Login","ref":"e3","text":"hunter2"}`, `{"element":"Login","ref":"e3","text":"<typed text>"}`},
		{"web__browser_fill_form", `{"fields":[{"name":"Kennwort","value":"hunter2"}]}`, `{"fields":[{"name":"Kennwort","value":"<typed text>"}]}`},
		{"web__browser_press_key", `{"key":"h"}`, `{"key":"<typed text>"}`},
		{"web__browser_handle_dialog", `{"accept":true,"promptText":"hunter2"}`, `{"accept":true,"promptText":"<typed text>"}`},
		{"chrome__fill", `{"uid":"1","value":1234}`, `{"uid":"1","value":"<typed text>"}`},
		{"desk__computer", `{"action":"type","text":"hunter2"}`, `{"action":"type","text":"<typed text>"}`},
		{
			"web__batch", `{"steps":[{"action":"fill","value":"hunter2"},{"tool":"browser_type","args":{"text":"hunter2"}},{"action":"click","text":"OK"}]}`,
			`{"steps":[{"action":"fill","value":"<typed text>"},{"tool":"browser_type","args":{"text":"<typed text>"}},{"action":"click","text":"OK"}]}`,
		},
		{"desk__typeText", `{"text":"hunter2"}`, `{"text":"<typed text>"}`},
		{"web__browser_run_code", `{"code":"await page.locator('#p').fill('hunter2')"}`, `{"code":"await page.locator(\"…\").fill(\"…\")"}`},
		{"app__createUser", `{"body":{"login":"a","password":"hunter2","apiKey":["b"]}}`, `{"body":{"login":"a","password":"<secret>","apiKey":"<secret>"}}`},
		{"app__setVariable", `{"value":"hunter2","name":"DB_PASSWORD"}`, `{"value":"<secret>","name":"DB_PASSWORD"}`},
		{"sh__run", `{"c":"x stored-value ` + key + ` --password hunter2 -v"}`, `{"c":"x [secret] [hidden] --password [hidden] -v"}`},
		{"sh__run", `{"c":"curl https://a:hunter2@b/c?q=1&token=hunter2"}`, `{"c":"curl https://a:[hidden]@b/c?q=1&token=[hidden]"}`},
		{"sh__run", `{"c":"A=1\nDB_PASSWORD=\"hunter 2\"\nAuthorization: Basic aGk="}`, `{"c":"A=1\nDB_PASSWORD=[hidden]\nAuthorization: [hidden]"}`},
		{"db__query", `{"sql":"ALTER USER a PASSWORD 'hunter2'"}`, `{"sql":"ALTER USER a PASSWORD [hidden]"}`},
	} {
		want := test[2]
		if want == "" {
			want = test[1]
		}
		if got := testLog(t).CleanArguments(test[0], catalog.Writes, jsontext.Value(test[1])); string(got) != want {
			t.Errorf("%s: got %.300s, want %.300s", test[0], got, want)
		}
	}
}

func FuzzCleanArguments(f *testing.F) {
	f.Add(`{"a":[{"b":"c"},1,null]}`, "x = 'a' # it's\n\"\"\"b")
	f.Add(`[`+strings.Repeat(`"token=a",`, 500)+`1]`, `f"{a}\`)
	log := testLog(f)
	f.Fuzz(func(t *testing.T, value, code string) {
		if log.CleanCode(code+".fill(", 100); !jsontext.Value(value).IsValid() {
			return
		}
		clean := log.CleanArguments("web__browser_type", catalog.Writes, jsontext.Value(`{"other":`+value+`,"text":`+value+`}`))
		if !clean.IsValid() || len(clean) > 8*maxValue {
			t.Errorf("%d bytes: %s", len(clean), clean)
		}
	})
}

func TestAScriptsTextIsLoggedWithoutWhatItKeptPrivate(t *testing.T) {
	for _, test := range []struct{ code, tool, arguments, want string }{
		{`await call_tool("app__write", {"n": "a"})  # why`, "app__write", `{"n":"a"}`, `await call_tool("app__write", {"n": "a"})  # why`},
		{`token = "hunter2"`, "app__write", `{}`, `token = [hidden]`},
		{"note = '''dear\n\"diary''' # it's mine\nawait call_tool(name, {\"content\": note, 'file': f\"a\"})", "memory__vant_set_memory", `{"content":"x"}`,
			"note = \"…\" # …\nawait call_tool(name, {\"content\": note, 'file': f\"…\"})"},
		// This one failed before it came to type.
		{`await call_tool("web__browser_type", {"text": "hunter2"})`, "web__browser_navigate", `{}`, `await call_tool("web__browser_type", {"text": "…"})`},
	} {
		dir := home.Dir(t.TempDir())
		log, caller := Open(dir, func(text string) string { return text }), &catalog.Caller{Script: &catalog.Script{ID: "s", Code: test.code}}
		record := ForCall("c", caller)
		record.Tool, record.Category = test.tool, catalog.Writes
		log.SetArguments(&record, jsontext.Value(test.arguments))
		log.EndScript(caller)
		log.Close()
		found, _ := log.CodeOf(t.Context(), map[string]bool{"s": true}, time.Time{})
		if got := found["s"].Code; got != test.want {
			t.Errorf("got %s\nwant %s", got, test.want)
		}
	}
}

func TestMoments(t *testing.T) {
	now := time.Date(2026, 3, 1, 10, 30, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"today": "03-01 00:00", "Yesterday": "02-28 00:00", "90m": "03-01 09:00", "2d": "02-27 10:30", "2026-01-05": "01-05 00:00",
		"2026-01-05 14:00": "01-05 14:00", "2026-01-05T14:00:00Z": "01-05 15:00", "-1h": "", "7": "", "d": "", "soon": "",
	} {
		moment, err := ParseMoment(text, now)
		if got := moment.In(now.Location()).Format("01-02 15:04"); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}
