package openapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAFailedAPISaysWhatToDoAndRecovers(t *testing.T) {
	var mended atomic.Bool
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, `{"openapi":"3.0.0","paths":{"/me":{"get":{}}}}`)
	}))
	defer app.Close()
	dir := home.Dir(t.TempDir())
	api := New("app", config.API{Spec: app.URL + "/spec?key=hunter2"}, source.Options{Life: t.Context(), Home: dir, Secrets: secrets.New(dir), Catalog: new(catalog.Catalog)})
	defer api.Close()
	testkit.Await(t, "the failure", func() bool { return api.Listing().State == catalog.Failed })
	if listing := api.Listing(); listing.Command != app.URL+"/spec?key=[secret]" || !strings.Contains(listing.Next, "[apis.app]") {
		t.Errorf("got %q and %q", listing.Command, listing.Next)
	}
	mended.Store(true)
	api.Retry()
	testkit.Await(t, "the tools", func() bool { return api.Listing().State == catalog.Running })
}
