//go:build linux

package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A soakClient is one agent, which comes and goes.
type soakClient struct {
	*soak
	place  *soakPlace
	client *testkit.Client
}

func (s *soak) newMark(place string) string { return fmt.Sprintf("mark-%s-%d.", place, s.marks.Add(1)) }

func (s *soak) count(outcome string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outcomes[strings.TrimSpace(outcome)]++
}

func (c *soakClient) arrive(random *rand.Rand) {
	if c.client == nil {
		c.client = c.place.Stdio().Greet([]string{"2025-11-25", "2026-07-28"}[random.IntN(2)], "soak")
	}
}

func (c *soakClient) leave() {
	if c.client != nil {
		c.client.Close()
		c.client = nil
	}
}

func (c *soakClient) step(random *rand.Rand) {
	c.arrive(random)
	mark := c.newMark(c.place.project)
	marked := map[string]string{"text": mark}
	written := func() { c.written.Store(mark, true) }
	switch roll := random.IntN(100); {
	case roll < 10 && c.place.project != "":
		c.call("project's read", mark, c.place.project+"__echo", marked)
	case roll < 14 && c.place.project != "":
		c.eraseByRule(random, mark)
	case roll < 50:
		c.call("read", mark, "app__echo", marked)
	case roll < 68:
		c.call("write", mark, "app__write", marked, written)
	case roll < 72:
		c.call("approved write", mark, "app__erase", marked, written)
	case roll < 84:
		// The projects use the same names, each for notes of its own.
		file := fmt.Sprint(map[bool]string{true: "shared/", false: "soak/"}[c.place.project == ""], random.IntN(100))
		c.call("note", "", "vant_set_memory", map[string]any{"file": file, "content": mark + "\n", "append": true}, func() { c.place.noted.Store(mark, file) })
	case roll < 92:
		c.call("script", mark, "execute", map[string]string{"code": fmt.Sprintf("await call_tool('app__write', {'text': %q})", mark)}, written)
	case roll < 98:
		if c.call("eval", mark, "vantage_eval", map[string]string{"code": strconv.Quote(mark)}) == "BridgeUnavailable" && random.IntN(4) == 0 {
			c.call("start", "", "vantage_start", map[string]bool{"headless": true})
		}
	default: // the forwarder is killed with a call in flight
		c.client.BeginCall([]string{"app__write", "app__erase"}[random.IntN(2)], marked)
		c.leave()
	}
}

// eraseByRule names a path that a rule allows, one that a rule denies, or one in the other project, about which the owner is asked.
func (c *soakClient) eraseByRule(random *rand.Rand, mark string) {
	kind, path := "write by a rule", filepath.Join(c.place.User, "scratch", "file")
	switch random.IntN(4) {
	case 0:
		kind, path = "write that a rule denies", filepath.Join(c.place.User, "keep", "file")
	case 1:
		kind, path = "write in the other project", filepath.Join(c.User, map[string]string{"shop": "site", "site": "shop"}[c.place.project], "scratch", "file")
	default:
		c.allowed.Store(mark, true)
	}
	c.call(kind, mark, "app__erase", map[string]string{"text": mark, "path": path}, func() { c.written.Store(mark, true) })
}

// render makes three tiny frames, and repeats a failed call once, which resumes it.
func (c *soakClient) render(random *rand.Rand) {
	c.arrive(random)
	if c.call("eval", "", "vantage_eval", map[string]string{"code": "mcpSceneObj.render.engine = 'CYCLES'"}) != "" {
		return
	}
	folder := filepath.Join(c.place.User, "frames", fmt.Sprint(c.marks.Add(1)))
	for range 2 {
		if c.call("render", "", "vantage_render", map[string]any{"path": folder, "frames": "1-3", "percent": 2, "samples": 1}) == "" {
			if frames, _ := filepath.Glob(filepath.Join(folder, "*.png")); len(frames) != 3 {
				c.t.Errorf("a render was acknowledged with the frames %q", frames)
			}
			return
		}
	}
}

// call follows a call to its end, and returns the token of its failure. A success must hold the mark.
func (c *soakClient) call(kind, mark, tool string, arguments any, succeeded ...func()) (token string) {
	answer := c.client.Call(tool, arguments)
	for start := time.Now(); answer.Token() == "still_running" || answer.Token() == "awaiting_approval"; {
		if time.Since(start) > testkit.Patience {
			c.t.Errorf("a %s hangs: %s", kind, answer.Text())
			break
		}
		answer = c.client.Call("read_result", map[string]string{"id": answer.Get("error.id").Str})
	}
	c.count(kind + " " + answer.Token())
	if answer.IsError() {
		return answer.Token()
	}
	if !strings.Contains(answer.Text(), mark) {
		c.t.Errorf("the %s with %s got another's answer: %s", kind, mark, answer.Text())
	}
	for _, do := range succeeded {
		do()
	}
	return ""
}

var doorAddress = regexp.MustCompile(`(?s).*door is open.*?(127\.0\.0\.1:\d+)`)

// callAsBot calls by HTTP with a named token, whose role may write but not erase. The hub may be gone at any moment.
func (s *soak) callAsBot(random *rand.Rand) {
	log, _ := os.ReadFile(filepath.Join(s.Home, "logs", "hub.log"))
	door := doorAddress.FindSubmatch(log[max(0, len(log)-1<<16):])
	if door == nil {
		return
	}
	mark, tool := s.newMark("bot"), []string{"write", "erase"}[random.IntN(2)]
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"app__%s","arguments":{"text":%q}}}`, tool, mark)
	request, _ := http.NewRequest(http.MethodPost, "http://"+string(door[1])+"/mcp", strings.NewReader(message))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := (&http.Client{Transport: testkit.Bearer(s.token), Timeout: testkit.Patience}).Do(request)
	if err != nil {
		s.count("bot's " + tool + " with no hub")
		return
	}
	defer response.Body.Close()
	switch answer, _ := io.ReadAll(response.Body); {
	case !strings.Contains(string(answer), `"result"`) || strings.Contains(string(answer), `"isError":true`):
		s.count("bot's " + tool + " refused")
	case !strings.Contains(string(answer), mark):
		s.t.Errorf("the bot's %s got another's answer: %s", mark, answer)
	default:
		s.count("bot's " + tool)
		s.written.Store(mark, true)
	}
}
