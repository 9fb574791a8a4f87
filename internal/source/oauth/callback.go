package oauth

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A callback is the loopback address to which the browser returns.
type callback struct {
	address  string
	listener net.Listener
	answers  chan url.Values
}

func listenForCallback(port uint16) (*callback, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w; free the port, or change oauth.callback_port", err)
	}
	return &callback{address: "http://" + listener.Addr().String() + "/callback", listener: listener, answers: make(chan url.Values, 1)}, nil
}

// expect takes the first answer with that state, from the browser or pasted. Any other cannot end the login.
func (c *callback) expect(state string, pasted io.Reader, mispasted func(callback string)) {
	offer := func(answer url.Values) {
		select {
		case c.answers <- answer:
		default:
		}
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query()
		if answer.Get("state") != state {
			http.Error(w, "This is not the login that vantage-mcp is waiting for.", http.StatusBadRequest)
			return
		}
		const text = "You can close this page. The terminal shows how the login went.\n"
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("Content-Length", fmt.Sprint(len(text))) // so that the page is whole before the program ends
		fmt.Fprint(w, text)
		http.NewResponseController(w).Flush()
		offer(answer)
	})}
	go server.Serve(c.listener) //nolint:errcheck // it ends with the listener
	if pasted == nil {
		return
	}
	go func() {
		for lines := bufio.NewScanner(pasted); lines.Scan(); {
			line := strings.Trim(lines.Text(), " \t\"'")
			_, query, _ := strings.Cut(line, "?")
			query, _, _ = strings.Cut(query, "#")
			// The authorization page's own address has the state too.
			if answer, _ := url.ParseQuery(query); answer.Get("state") == state && (answer.Has("code") || answer.Has("error")) {
				offer(answer)
			} else if line != "" {
				mispasted(c.address)
			}
		}
	}()
}

func (c *callback) close() { c.listener.Close() }
