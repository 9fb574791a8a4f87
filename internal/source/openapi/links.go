package openapi

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
)

// pageLink is the argument in which a script's pages() hands back the link to the next page. No schema lists it.
//
// Only the link's query is used, on the operation's own path, so a link cannot lead a request to another host or
// route. The hub signs that query, so an agent cannot use the argument to set parameters of its own.
const pageLink = "page_link"

// linkKey signs the links that this process has seen.
var linkKey = sync.OnceValue(rand.Text)

func (e *endpoint) followsLinks() bool {
	return e.Method == http.MethodGet && !slices.ContainsFunc(e.Fields, func(field spec.Field) bool { return field.Argument == pageLink })
}

func (e *endpoint) signedLink(path, query string) string {
	mac := hmac.New(sha256.New, []byte(linkKey()))
	fmt.Fprintf(mac, "%q %q %q %q", e.name, e.Name, path, query)
	return fmt.Sprintf("%s#%x", query, mac.Sum(nil)[:16])
}

// linkedQuery returns the query that a page_link holds.
func (e *endpoint) linkedQuery(path, link string) (string, error) {
	query, _, _ := strings.Cut(link, "#")
	if !hmac.Equal([]byte(link), []byte(e.signedLink(path, query))) {
		return "", invalid(pageLink, "is not a link that this operation gave; use pages(name, params) in a script")
	}
	return query, nil
}

// paging returns what a script needs to find the page after this reply.
func (r *reply) paging() *catalog.Paging {
	given := gjson.ParseBytes(r.call.Arguments).Map()
	paging := &catalog.Paging{Headers: r.headers(isPagingOrLocation), EndsWithoutLink: r.DeclaresLink}
	if r.wantsHeaders() {
		paging.BodyMember = "body"
	}
	if !r.followsLinks() {
		return paging
	}
	paging.LinkArgument = pageLink
	paging.Follow = func(link string) (value string, ok bool) {
		ownPath, pathErr := r.path(given)
		target, err := r.Request.URL.Parse(link)
		// Apps write a link in their own terms, such as /repositories/7/issues behind another host name, so only the last step must agree.
		if cmp.Or(pathErr, err) != nil || target.RawQuery == "" || !strings.EqualFold(path.Base(target.Path), path.Base(r.Request.URL.Path)) {
			return "", false
		}
		kept := slices.DeleteFunc(strings.Split(strings.ReplaceAll(target.RawQuery, " ", "%20"), "&"), func(parameter string) bool {
			name, _, _ := strings.Cut(parameter, "=")
			return r.isReservedName(unescape(name)) // the owner's own are added again
		})
		return r.signedLink(ownPath, strings.Join(kept, "&")), true
	}
	return paging
}
