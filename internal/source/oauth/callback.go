package oauth

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

// A callback is the loopback address to which the browser returns.
type callback struct {
	address *url.URL
	server  *http.Server
	state   atomic.Pointer[string] // of the request that is under way; an answer with another cannot end the login
	answers chan answer
	closing chan struct{}
}

// An answer is what the authorization server sent back through the browser.
type answer struct {
	url.Values
	// next takes the page to which the browser should go on. It is nil if the answer was pasted.
	next chan string
}

func listenForCallback(settings config.OAuth) (*callback, error) {
	address, _ := url.Parse(cmp.Or(settings.CallbackURL, fmt.Sprintf("http://127.0.0.1:%d/callback", settings.CallbackPort))) // the config has checked it
	host := strings.Replace(address.Hostname(), "localhost", "127.0.0.1", 1)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, cmp.Or(address.Port(), "0")))
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w; free the port, or change oauth.callback_port or oauth.callback_url", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	address.Host = net.JoinHostPort(address.Hostname(), port)
	c := &callback{address: address, answers: make(chan answer, 1), closing: make(chan struct{})}
	c.server = &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: c}
	go c.server.Serve(listener) //nolint:errcheck // it ends with close
	return c, nil
}

// take passes on the first answer to the request that is under way, and reports whether this was it.
func (c *callback) take(given answer) bool {
	state := c.state.Load()
	// The authorization page's own address has the state too.
	if state == nil || given.Get("state") != *state || !given.Has("code") && !given.Has("error") || !c.state.CompareAndSwap(state, nil) {
		return false
	}
	c.answers <- given
	return true
}

func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	next := make(chan string, 1)
	if !c.take(answer{r.URL.Query(), next}) {
		http.Error(w, "This is not the login that vantage-mcp is waiting for.", http.StatusBadRequest)
		return
	}
	select {
	case page := <-next:
		http.Redirect(w, r, page, http.StatusFound)
	case <-c.closing:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, "You can close this page. The terminal shows how the login went.")
	}
}

// readPasted takes the address at which a browser on another machine ended.
func (c *callback) readPasted(pasted io.Reader, mispasted func(callback string)) {
	for lines := bufio.NewScanner(pasted); lines.Scan(); {
		line := strings.Trim(lines.Text(), " \t\"'")
		_, query, _ := strings.Cut(line, "?")
		query, _, _ = strings.Cut(query, "#")
		if values, _ := url.ParseQuery(query); !c.take(answer{Values: values}) && line != "" {
			mispasted(c.address.String())
		}
	}
}

// close lets a browser that waits have its last page.
func (c *callback) close() {
	close(c.closing)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	c.server.Shutdown(ctx) //nolint:errcheck // a browser may keep a spare connection open
}
