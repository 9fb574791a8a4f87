package e2e

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A privateSite is an MCP server whose certificate is from its own authority, and a proxy that leads every request there.
type privateSite struct {
	direct, behindProxy, proxy, authority string
	host                                  atomic.Value // of the last request
}

func newPrivateSite(t *testing.T, p *testkit.Product) *privateSite {
	s, server := &privateSite{}, sdkServer(new(atomic.Int32), nil)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{DisableLocalhostProtection: true})
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.host.Store(r.Host)
		handler.ServeHTTP(w, r)
	}))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		inside, err := net.Dial("tcp", site.Listener.Addr().String())
		if err != nil {
			return
		}
		defer inside.Close()
		outside, _, _ := http.NewResponseController(w).Hijack()
		defer outside.Close()
		io.WriteString(outside, "HTTP/1.1 200 OK\r\n\r\n") //nolint:errcheck // the hub reports it
		go io.Copy(outside, inside)                        //nolint:errcheck // likewise
		io.Copy(inside, outside)                           //nolint:errcheck // likewise
	}))
	t.Cleanup(func() {
		p.Try("", "stop")
		proxy.Close()
		site.Close()
	})
	// The test certificate names example.com. Only the proxy is ever given that name, and it does not look it up.
	s.direct, s.behindProxy, s.proxy = site.URL, "https://example.com/mcp", proxy.URL
	s.authority = p.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
	return s
}

const repeatOnce = `{"word":"x","times":1}`

func TestNetworkSettingsReachHostedServersAndProcesses(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	site := newPrivateSite(t, p)
	p.Configure("[servers.direct]\nurl = %q", site.direct)
	c := p.Connect()
	wantText(t, c.Fails("source_unavailable", "direct__repeat", repeatOnce).Raw, "ca_file")

	p.Configure("[network]\nca_file = %q\nssh_agent = '/run/agent'\n[servers.direct]\nurl = %q\nheaders = { Host = 'virtual.test' }\n"+
		"[servers.far]\nurl = %q\nnetwork.proxy = %q\n%snetwork.proxy = %[4]q\n", site.authority, site.direct, site.behindProxy, site.proxy, p.Fake("app").Table)
	p.Run("status")
	c.Must("far__repeat", repeatOnce)
	testkit.Await(t, "the owner's Host header", func() bool {
		return c.Must("direct__repeat", repeatOnce).Text() == "x" && site.host.Load() == "virtual.test"
	})
	variables := c.Must("app__environment", nil).Text()
	wantText(t, variables, "HTTPS_PROXY="+site.proxy, "NO_PROXY=localhost", "SSH_AUTH_SOCK=/run/agent")
	bundle, _ := os.ReadFile(regexp.MustCompile(`NODE_EXTRA_CA_CERTS=(.*)`).FindStringSubmatch(variables)[1])
	wantEqual(t, "the server's authorities hold the owner's", strings.Contains(string(bundle), readUserFile(p, "ca.pem")), true)
}

func TestTheNetworkIsTheSameWhoeverStartsTheHub(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	site := newPrivateSite(t, p)
	bare := p.Env
	p.Env = append(bare, "HTTPS_PROXY="+site.proxy, "NODE_EXTRA_CA_CERTS="+site.authority) //nolint:gocritic // bare is used again
	p.Run("add", "far", "--url", site.behindProxy)
	p.Run("stop")
	p.Env = bare
	p.Connect().Must("far__repeat", repeatOnce)
}
