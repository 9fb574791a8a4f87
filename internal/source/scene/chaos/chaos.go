// Package chaos is a client of the undocumented HTTP server in Chaos Vantage.
//
// Its shapes come from other programs that use that server. It has been tested only against a stand-in.
package chaos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

const (
	defaultPort = 20702
	quickWait   = 5 * time.Second
	loadWait    = 10 * time.Minute
	pollEvery   = 100 * time.Millisecond
	// startOfLoad is how long a load may take to show in the status.
	startOfLoad = 5 * time.Second
	maxReply    = 256 << 20
)

// A Client talks to the Vantage on this machine.
type Client struct {
	URL       string
	transport *http.Transport
	turn      chan struct{} // Vantage serves one command at a time
}

// New returns a client for the port, or for Vantage's usual one if that is 0.
func New(port uint16) *Client {
	number := strconv.Itoa(int(cmp.Or(port, defaultPort)))
	// Some versions listen on IPv6 alone, which "localhost" does not name everywhere.
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", "[::1]:"+number)
		if err != nil {
			return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+number)
		}
		return conn, nil
	}
	return &Client{URL: "http://localhost:" + number, transport: &http.Transport{DialContext: dial}, turn: make(chan struct{}, 1)}
}

// Close ends idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Status is the reply to getStatus.
type Status struct {
	State      string `json:"state"`
	AppVersion string `json:"appVersion"`
	LastTask   string `json:"lastProcessedTaskID"`
}

// Loading reports whether Vantage is starting or loading a scene.
func (s Status) Loading() bool { return s.State == "Startup" || s.State == "LoadingScene" }

// Listens reports whether Vantage's server is there at all, ready or not.
func (c *Client) Listens(ctx context.Context) bool {
	conn, err := c.transport.DialContext(ctx, "", "")
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// Ping returns nil if Vantage has started up.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.send(ctx, quickWait, http.MethodGet, "/ping", nil)
	return err
}

// Status asks what Vantage is doing.
func (c *Client) Status(ctx context.Context) (Status, error) {
	reply, err := c.command(ctx, quickWait, map[string]any{"command": "getStatus"})
	if err != nil {
		return Status{}, err
	}
	members := gjson.GetManyBytes(reply, "state", "appVersion", "lastProcessedTaskID")
	if members[0].Str == "" {
		return Status{}, bridge.Unavailable(bridge.PingLink, "the server at %s gave no state: %.200q", c.URL, reply)
	}
	return Status{members[0].Str, members[1].String(), members[2].String()}, nil
}

// Await returns the first status that shows no loading and meets the condition.
func (c *Client) Await(ctx context.Context, condition func(Status) bool) (Status, error) {
	for began := time.Now(); time.Since(began) < loadWait; {
		status, err := c.Status(ctx)
		if err != nil && !c.Listens(ctx) { // while it loads, it may not answer
			return status, cmp.Or(ctx.Err(), err)
		}
		if err == nil && condition(status) && !status.Loading() {
			return status, nil
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return status, ctx.Err()
		}
	}
	return Status{}, failure.New(failure.BridgePipeBusy, "Chaos Vantage is still loading after %v", loadWait).WithNext("See vantage_status.")
}

// Open loads a scene. Vantage answers at once and loads afterwards, so this watches its status.
func (c *Client) Open(ctx context.Context, path string) (Status, error) {
	before, err := c.Status(ctx)
	if err != nil {
		return before, err
	}
	if _, err := c.command(ctx, quickWait, map[string]any{"command": "openFile", "path": path}); err != nil {
		return before, err
	}
	sent, hasMoved := time.Now(), false
	after, err := c.Await(ctx, func(status Status) bool {
		hasMoved = hasMoved || status != before
		return hasMoved || time.Since(sent) > startOfLoad
	})
	if err == nil && !hasMoved {
		err = failure.New(failure.OutcomeUnknown, "Chaos Vantage took the command, but showed no sign of loading %s", path).
			WithNext("Look with vantage_snapshot; Vantage may be showing a dialog.")
	}
	return after, err
}

func (c *Client) command(ctx context.Context, wait time.Duration, command map[string]any) ([]byte, error) {
	body, err := rawjson.Marshal(command)
	if err != nil {
		return nil, err
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-time.After(wait):
		return nil, failure.New(failure.BridgePipeBusy, "Chaos Vantage is busy with a picture; the call did not run").WithNext("Try again shortly.")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	reply, err := c.send(ctx, wait, http.MethodPost, "/command", body)
	if problem := gjson.GetBytes(reply, "error"); err == nil && bytes.HasPrefix(reply, []byte("{")) && problem.Str != "" {
		return nil, failure.New(failure.ToolFailed, "Chaos Vantage refused %s: %.500s", command["command"], problem.Str)
	}
	return reply, err
}

func (c *Client) send(ctx context.Context, wait time.Duration, method, path string, body []byte) ([]byte, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	request, err := http.NewRequestWithContext(waiting, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	var reply []byte
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		reply, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
	}
	dialing, _ := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case dialing != nil && dialing.Op == "dial":
		return nil, bridge.Unavailable(bridge.ProcessLink, "Chaos Vantage is not open: nothing listens at %s", c.URL).WithNext("Call vantage_start.")
	case err != nil:
		return nil, bridge.Unavailable(bridge.PingLink, "Chaos Vantage does not answer: %v", err).WithNext("The next call connects anew.")
	case response.StatusCode == http.StatusServiceUnavailable:
		return nil, bridge.Unavailable(bridge.SignalLink, "Chaos Vantage is still starting").WithNext("vantage_start waits for it.")
	case response.StatusCode != http.StatusOK:
		return nil, failure.New(failure.ToolFailed, "Chaos Vantage answered %s: %.500s", response.Status, reply)
	}
	return bytes.TrimRight(reply, "\x00"), nil
}
