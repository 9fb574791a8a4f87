package cli

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

// callTool returns a tool's MCP result, and says meanwhile how to approve what it waits for.
func (a *app) callTool(ctx context.Context, name string, arguments any) (*catalog.Result, error) {
	return a.callAndWait(ctx, name, arguments, false)
}

// callAndWait is callTool. With toTheEnd, it waits again each time the call answers that it has not ended yet.
func (a *app) callAndWait(ctx context.Context, name string, arguments any, toTheEnd bool) (*catalog.Result, error) {
	encoded, err := json.Marshal(arguments, socket.Lenient())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go a.announceApprovals(ctx, name, encoded)
	go a.announceRemoteApprovals(ctx, name, time.Now())
	for call := (socket.ToolCall{Name: name, Arguments: encoded}); ; {
		result := new(catalog.Result)
		err = a.hub().Ask(ctx, socket.MethodTool, call, &result.Wire)
		result.IsError = gjson.GetBytes(result.Wire, "isError").Bool()
		if err != nil || !result.IsError || !toTheEnd {
			return result, err
		}
		cause := gjson.Get(result.Text(), "error")
		if token := failure.Token(cause.Get("token").Str); token != failure.StillRunning && token != failure.AwaitingApproval {
			return result, nil
		}
		call = socket.ToolCall{Name: "read_result", Arguments: fmt.Appendf(nil, `{"id":%s}`, wire.Quote(cause.Get("id").Str))}
	}
}

// announceApprovals tells this command's calls from other commands' by their arguments, or their script.
func (a *app) announceApprovals(ctx context.Context, name string, arguments jsontext.Value) {
	script := gjson.GetBytes(arguments, "code").Str
	announced := map[string]bool{}
	for ctx.Err() == nil {
		time.Sleep(300 * time.Millisecond)
		var waiting owner.Waiting
		a.askIfRunning(ctx, socket.MethodApprovals, nil, &waiting) //nolint:errcheck // only a hint depends on it
		for _, approval := range waiting.Pending {
			own := approval.Script == script && script != "" || strings.HasSuffix(approval.Tool, name) && bytes.Equal(approval.Arguments, arguments)
			own = own || strings.HasPrefix(approval.SavedScript+" ", name+" ") || approval.SavedScript != "" && strings.Contains(script, strings.Fields(approval.SavedScript)[0])
			if approval.Agent == agentID && own && !announced[approval.Tool] {
				announced[approval.Tool] = true
				note("%s waits for approval. In another terminal: vantage-mcp approve %s", display.Line(approval.Tool), approval.ID)
			}
		}
	}
}

// announceRemoteApprovals tells of the approvals that a team's hub waits for. It knows this command's call by its tool and its start.
func (a *app) announceRemoteApprovals(ctx context.Context, name string, began time.Time) {
	announced := map[string]bool{}
	for ctx.Err() == nil {
		time.Sleep(time.Second)
		var running []tools.RunningWork
		a.askIfRunning(ctx, socket.MethodRunning, nil, &running) //nolint:errcheck // only a hint depends on it
		for _, work := range running {
			own := work.Agent == agentID && strings.HasSuffix(work.Tool, name) && !work.Started.Before(began)
			if own && work.RemoteApproval != "" && !announced[work.RemoteApproval] {
				announced[work.RemoteApproval] = true
				note("%s", display.Line(work.RemoteApproval))
			}
		}
	}
}

// callOwnTool calls a tool that answers with one object, and prints that as JSON or through show.
func callOwnTool[Answer any](ctx context.Context, a *app, name string, arguments any, asJSON bool, show func(Answer) error) error {
	result, err := a.callTool(ctx, name, arguments)
	if err != nil {
		return err
	}
	text := result.Text()
	if id := gjson.Get(text, "stored.id").Str; id != "" && !result.IsError {
		if text, err = a.readStored(ctx, id); err != nil {
			return err
		}
	}
	switch {
	case asJSON:
		if sayData(text); result.IsError {
			return errReported
		}
		return nil
	case result.IsError:
		return reportFailure(text)
	}
	var answer Answer
	if err := json.Unmarshal([]byte(text), &answer, socket.Lenient()); err != nil {
		return err
	}
	return show(answer)
}

// readStored reads a stored value whole, as a terminal has no context to protect.
func (a *app) readStored(ctx context.Context, id string) (string, error) {
	var whole strings.Builder
	for offset := int64(0); ; {
		result, err := a.callTool(ctx, "read_result", map[string]any{"id": id, "offset": offset, "length": math.MaxInt32})
		if err != nil {
			return "", err
		}
		if result.IsError {
			return "", reportFailure(result.Text())
		}
		piece := gjson.Parse(result.Text())
		whole.WriteString(piece.Get("text").Str)
		if offset = piece.Get("next_offset").Int(); offset == 0 {
			return whole.String(), nil
		}
	}
}

// reportFailure shows the text of a failed result, which may be our envelope or a server's own words.
func reportFailure(text string) error {
	var envelope struct {
		Error failure.Error `json:"error"`
	}
	json.Unmarshal([]byte(text), &envelope) //nolint:errcheck // without a token it is shown as it is
	cause := envelope.Error
	if cause.Token == "" {
		note("%s", text)
		return errReported
	}
	note("%s: %s", cause.Token, cause.Message)
	if evidence := gjson.Get(text, "error.evidence"); evidence.Exists() {
		note("%s", display.Indented(display.JSON(jsontext.Value(evidence.Raw)), "  "))
	}
	if cause.ID != "" {
		cause.Next = fmt.Sprintf(`It goes on, but a script or an unapproved call ends unless you wait for it within %v: vantage-mcp call read_result '{"id":%q}'`,
			results.Grace, cause.ID)
	}
	if cause.Next != "" {
		note("%s", cause.Next)
	}
	return errReported
}
