package signin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	maxDocument        = 16 << 10
	maxDocumentAddress = 500
	documentPatience   = 5 * time.Second
	maxFetches         = 16
)

// documents fetches client ID metadata documents. Only a person who has signed in can cause a fetch, and a consent
// takes just one, so none is cached.
type documents struct {
	client   func() *http.Client
	fetching atomic.Int32
}

// documentClient goes through no proxy, since a proxy would look the name up itself, and connect to whatever it finds.
func (s *Server) documentClient() *http.Client {
	return webclient.New(webclient.Options{Network: s.Network().With(network.Settings{Proxy: network.None}), NoReuse: true, PublicOnly: true, NoLoopback: true})
}

func (s *Server) documentsSetting() *bool {
	if settings := s.People.Team().OIDC; settings != nil {
		return settings.ClientDocuments
	}
	return nil
}

func (s *Server) refusesDocuments() bool {
	setting := s.documentsSetting()
	return setting != nil && !*setting
}

// offersDocuments is true by default only for a hub that is on the internet and has no proxy. A client that is offered
// documents does not fall back to registering, so it could not sign in to a hub that cannot fetch them.
func (s *Server) offersDocuments() bool {
	if setting := s.documentsSetting(); setting != nil {
		return *setting
	}
	route, err := s.Network().Route()
	return s.isSecure() && err == nil && route.Proxy.HTTPSProxy == "" && s.isPublic()
}

// hasPublicAddress reports whether the host of an address is on the internet, as far as this machine can tell.
func hasPublicAddress(hub string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	address, _ := url.Parse(hub) // the config has checked it
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", address.Hostname())
	return slices.ContainsFunc(found, func(ip netip.Addr) bool { return ip.IsGlobalUnicast() && !webclient.IsPrivate(ip) })
}

func (d *documents) get(ctx context.Context, id string) (client, error) {
	address, err := parseRedirect(id)
	if err != nil || len(id) > maxDocumentAddress || address.Scheme != "https" || len(address.Path) < 2 || path.Clean(address.Path) != strings.TrimSuffix(address.Path, "/") {
		return client{}, errors.New("the client's id is neither registered nor the https address of a document")
	}
	defer d.fetching.Add(-1)
	if d.fetching.Add(1) > maxFetches {
		return client{}, errors.New("the hub is reading too many clients' documents; try again in a moment")
	}
	text, err := d.fetch(ctx, address)
	if err != nil {
		// The page does not tell one cause from another, so that nobody learns from it which names the hub's network has.
		slog.Warn("cannot read a client's document", "address", id, "error", err)
		return client{}, fmt.Errorf("the hub cannot read the client's document at %s, which must be a public address that answers with up to %d KiB. "+
			"If the hub cannot reach the internet, its operator should set client_documents = false under [team.oidc]", id, maxDocument>>10)
	}
	var found client
	if json.Unmarshal(text, &found) != nil || found.ID != id || found.Name == "" || len(found.RedirectURIs) == 0 {
		return client{}, fmt.Errorf("the document at %s must be JSON with a client_name, redirect_uris, and its own address as the client_id", id)
	}
	return found, nil
}

func (d *documents) fetch(ctx context.Context, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	fetcher := d.client()
	fetcher.Timeout, fetcher.CheckRedirect = documentPatience, func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := fetcher.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered with the status %d", response.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDocument))
}
