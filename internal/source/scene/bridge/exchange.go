package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// exchange sends a request and reads its answer. It also reports whether the stream can be used again.
func (h *Host) exchange(ctx context.Context, s *stream, request Request) (_ *catalog.Result, reusable bool, _ error) {
	a := &answer{id: h.idPrefix + strconv.FormatInt(h.lastID.Add(1), 10), store: request.Store}
	body, err := rawjson.Marshal(struct {
		ID        string         `json:"id"`
		Method    string         `json:"method"`
		Agent     string         `json:"agent,omitzero"`
		AgentName string         `json:"agent_name,omitzero"`
		Wait      float64        `json:"wait"`
		Inline    int            `json:"inline,omitzero"`
		Params    jsontext.Value `json:"params,omitzero"`
	}{a.id, request.Method, request.Agent, request.AgentName, cmp.Or(request.Wait, h.timeouts.Busy).Seconds(), request.Inline, request.Params})
	if err != nil {
		return nil, true, failure.New(failure.InvalidArguments, "%v", err)
	}
	if len(body) > MaxFrame {
		return nil, true, failure.New(failure.TooLarge, "the request has %d bytes, and the bridge takes %d MiB", len(body), MaxFrame>>20).
			WithNext("Put the data in a file, and have the code read it.")
	}
	if ctx.Err() != nil {
		return nil, true, ctx.Err()
	}

	stop := context.AfterFunc(ctx, func() { s.conn.Close() })
	if err = s.write(frame(body)); err == nil {
		err = h.await(ctx, s, a, request)
	}
	reusable = stop() && err == nil
	if err == nil && a.failed == nil {
		return &a.result, reusable, nil
	}
	a.discard()
	if err == nil {
		return nil, reusable, a.failed
	}
	s.conn.Close() // Once the connection is closed, the host cannot start the request.
	if ctx.Err() != nil {
		h.cancel(request, a.id)
		return nil, false, ctx.Err()
	}
	return nil, false, h.explain(err, a.started)
}

// await reads frames until the answer is whole. A host may be silent for as long as it answers pings.
func (h *Host) await(ctx context.Context, s *stream, a *answer, request Request) error {
	sent := time.Now()
	var started time.Time
	for {
		done, err := a.read(s)
		if a.started && started.IsZero() {
			started = time.Now()
		}
		if !errors.Is(err, errSilent) {
			if done || err != nil {
				return err
			}
			continue
		}
		switch {
		case request.isImmediate() || a.parts > 0:
			return errors.New("it stopped answering")
		case !a.started && time.Since(sent) > cmp.Or(request.Wait, h.timeouts.Busy)+h.timeouts.Silence:
			return errors.New("it neither started nor refused the call")
		case a.started && time.Since(started) < request.MayBlockFor:
			continue
		case a.started && request.Stoppable && time.Since(started) > request.MayBlockFor+stopGrace*h.timeouts.Silence:
			return errors.New("it could not stop the code, which still runs")
		}
		if _, err := h.Ping(ctx); err != nil && !s.hasFrame() {
			return errors.New("it stopped answering")
		}
	}
}

// cancel asks the host to stop a request, without making the caller wait.
func (h *Host) cancel(request Request, id string) {
	if request.isImmediate() {
		return
	}
	h.tasks.Go(panics.Guard(func() {
		_, _ = h.CallUnqueued(context.Background(), Request{Method: "cancel", Params: fmt.Appendf(nil, `{"id":%q}`, id)})
	}, nil))
}

// explain turns the error of a broken exchange into a failure that says whether the call may have run.
func (h *Host) explain(err error, started bool) error {
	if refused, ok := errors.AsType[storeError](err); ok {
		failed := failure.From(refused.error)
		failed.Message += "; the call itself ran to its end"
		return failed
	}
	failed := h.unreachable(err)
	evidence := failed.Evidence.(map[string]any)
	if evidence["outcome"] = "did_not_run"; started {
		evidence["outcome"] = "unknown"
		failed.Message += "; the call may have taken effect"
	}
	return failed
}

// unreachable waits a moment for awaitEnd to notice a host that has died, which gets another message than one that misbehaves.
func (h *Host) unreachable(err error) *failure.Error {
	select {
	case <-h.closed:
		err = io.EOF
	case <-time.After(100 * time.Millisecond):
	}
	return h.Announcement.unreachable(err)
}

// unreachable names the link that an error of the connection points to.
func (a Announcement) unreachable(err error) *failure.Error {
	if errors.Is(err, io.EOF) || !ProcessExists(a.PID) {
		return Unavailable(ProcessLink, "%s has ended", a).
			WithNext("Call vantage_start. After a crash, vantage_checkpoint lists copies of the scene.")
	}
	return Unavailable(PingLink, "%s does not answer: %v", a, err).
		WithNext("The next call connects anew. If that fails too, vantage_start with new=true opens another host.")
}

func (a Announcement) String() string { return fmt.Sprintf("%s (host %d)", a.Host, a.PID) }
