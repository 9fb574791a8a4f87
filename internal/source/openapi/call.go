package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	defaultStallTimeout = 30 * time.Second
	// A read that gets Retry-After is sent again up to maxRetries times, and waits at most maxRetryWait in all.
	maxRetryWait = time.Minute
	maxRetries   = 3
	maxErrorBody = 8 << 10
)

// run makes a call. A read is sent again when the app answers with Retry-After. Anything else is sent exactly once.
func (e *endpoint) run(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
	waitLeft := maxRetryWait
	for retries := 0; ; retries++ {
		result, err := e.attempt(ctx, call)
		later, ok := errors.AsType[*retryLaterError](err)
		switch {
		case !ok:
			return result, err
		case call.Category != catalog.Reads || retries == maxRetries || later.pause > waitLeft:
			return nil, later.failure
		}
		if waitLeft -= later.pause; call.Progress != nil {
			call.Progress(float64(retries+1), 0, fmt.Sprintf("%s asks to wait %v", e.name, later.pause))
		}
		select {
		case <-time.After(later.pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// A retryLaterError is an error response that has a Retry-After header.
type retryLaterError struct {
	failure *failure.Error
	pause   time.Duration
}

func (p *retryLaterError) Error() string { return p.failure.Error() }

func (e *endpoint) attempt(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
	exchange, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request, err := e.request(httptrace.WithClientTrace(exchange, trace), call.Arguments)
	if err != nil {
		return nil, err
	}
	reads, client := call.Category == catalog.Reads, e.client
	if !reads && looksRepeatable(request) {
		client = e.noReuseClient
	}
	login := e.loginFor(call.Caller.Principal, e.toolSet.loginResource)
	response, token, err := login.send(client, request)
	if noToken, ok := errors.AsType[oauth.NoTokenError](err); ok {
		return nil, e.loginFailure(ctx, login, noToken.Err)
	} else if err != nil {
		return nil, e.transportFailure(ctx, webclient.Cause(err), !reads && connected.Load())
	}
	defer response.Body.Close()
	e.setProblem(&e.callProblem, nil)
	if login != nil {
		if problem := login.Explain(ctx, login.resource, response); problem != nil {
			return nil, e.loginFailure(ctx, login, problem)
		} else if token != "" {
			e.setProblem(&e.loginProblem, nil)
		}
	}

	timeout := cmp.Or(e.settings.StallTimeout.Duration, defaultStallTimeout)
	guarded := &stallReader{response.Body, timeout, time.AfterFunc(timeout, func() {
		cancel(fmt.Errorf("its reply stopped coming for %v (stall_timeout)", timeout))
	})}
	defer guarded.timer.Stop()
	r := reply{endpoint: e, call: call, Response: response, body: e.toolSet.redactor.with(token).readable(guarded, response.Header.Get("Content-Type"))}
	// After a write, 302 and 303 are successes: they say that it is done, and where the result is.
	if status := response.StatusCode; status >= http.StatusMultipleChoices && status != http.StatusNotModified &&
		(reads || status != http.StatusSeeOther && status != http.StatusFound) {
		return nil, r.asFailure()
	}
	result, err := r.result()
	if err == nil && call.Caller.Script != nil {
		result.Paging = r.paging()
	}
	if limit, ok := errors.AsType[*failure.Error](err); ok {
		return nil, failure.New(limit.Token, "%s of the API %s ran, but %s", e.Name, e.name, limit.Message).WithNext("%s", limit.Next)
	} else if err != nil {
		return nil, e.transportFailure(ctx, fmt.Errorf("after HTTP %s, %w", response.Status, cmp.Or(context.Cause(exchange), err)), !reads)
	}
	return result, nil
}

// looksRepeatable reports whether net/http would send the request again if a used connection broke under it.
func looksRepeatable(request *http.Request) bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, spec.MethodQuery}, request.Method) ||
		request.Header["Idempotency-Key"] != nil || request.Header["X-Idempotency-Key"] != nil
}

// A stallReader restarts a timer at each read, so the timer fires only when the stream stalls.
type stallReader struct {
	stream  io.Reader
	timeout time.Duration
	timer   *time.Timer
}

func (w *stallReader) Read(into []byte) (int, error) {
	w.timer.Reset(w.timeout)
	return w.stream.Read(into)
}

// transportFailure returns the error for a call that got no complete response.
func (e *endpoint) transportFailure(ctx context.Context, cause error, mayHaveRun bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	e.setProblem(&e.callProblem, cause)
	text := e.Secrets.Redact(cause.Error())
	if !mayHaveRun {
		return e.unavailable(text).AsSourceFault()
	}
	return failure.New(failure.OutcomeUnknown, "the API %s gave no whole answer to %s: %s", e.name, e.Name, text).WithNext(checkFirst).AsSourceFault()
}

const checkFirst = "The call may or may not have taken effect. Check before you repeat it."

// asFailure turns an error response into a failure that quotes the app's own message.
func (r *reply) asFailure() error {
	start, _ := io.ReadAll(io.LimitReader(r.body, maxErrorBody))
	text := strings.TrimSpace(r.Secrets.Redact(string(start)))
	evidence := envelope{Status: r.StatusCode, Headers: r.headers(func(name string) bool { return isPagingOrLocation(name) || name == "retry-after" })}
	if evidence.Body = jsontext.Value(text); !evidence.Body.IsValid() {
		evidence.Body = nil
	}
	problem := failure.New(failure.ToolFailed, "%s answered %s with HTTP %s", r.name, r.Name, r.Secrets.Redact(r.Status)).WithEvidence(evidence)
	if text != "" {
		problem.Message += ": " + display.Shorten(strings.Join(strings.Fields(text), " "), 2000)
	}
	pause, asksToWait := retryAfter(r.Header)
	switch status := r.StatusCode; {
	case status < http.StatusBadRequest:
		problem.Next = "It redirects to evidence.headers.location. A redirect to another host or method is not followed, so that the credentials stay with the app."
	case status == http.StatusUnauthorized:
		problem.Next = "The app did not accept the credentials. Tell the user to check those of [apis." + r.name + "] in " + r.SettingsFile() + "."
		if r.toolSet.offersLogin && !r.toolSet.hasCredentials() {
			problem.Next = "The app needs a login. Tell the user to set the oauth keys of [apis." + r.name + "] in " + r.SettingsFile() + ". Then: " + r.oauthClient().Advice()
		}
	case asksToWait && slices.Contains([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusForbidden}, status):
		problem.Token = failure.Busy
		return &retryLaterError{problem.WithNext("Try again in %v.", pause), pause}
	case status == http.StatusTooManyRequests:
		problem.Token, problem.Next = failure.Busy, "Wait before you try again."
	case status == http.StatusBadGateway || status == http.StatusGatewayTimeout:
		if r.call.Category != catalog.Reads {
			problem.Token, problem.Next = failure.OutcomeUnknown, checkFirst
		}
	}
	return problem
}

// retryAfter reads the Retry-After header. A date is measured against the response's Date, since the app's clock may
// differ from ours.
func retryAfter(header http.Header) (pause time.Duration, given bool) {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second)), true
	}
	date, err := http.ParseTime(text)
	now, noClock := http.ParseTime(header.Get("Date"))
	if noClock != nil {
		now = time.Now()
	}
	return max(0, date.Sub(now)), err == nil
}
