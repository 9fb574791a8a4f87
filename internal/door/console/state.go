package console

import (
	"bytes"
	"net/http"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

const (
	// recheckEvery catches what changes with time alone, such as the end of a grant or a session.
	recheckEvery = 2 * time.Second
	// betweenStates keeps a burst of changes from costing a state each.
	betweenStates = 10 * time.Millisecond
)

// state is what every page needs, and is small. A page asks for what is large.
type state struct {
	Version string       `json:"version"`
	URL     string       `json:"url"`
	Config  string       `json:"config"`
	Problem string       `json:"problem"`
	Pending []string     `json:"pending"`
	Grants  []grantView  `json:"grants"`
	Sources []sourceView `json:"sources"`
	Picture time.Time    `json:"picture,omitzero"`
	// Behind counts, by the id of a waiting call, those of its script that follow it.
	Behind map[string]int `json:"behind"`

	Policy *policyView `json:"policy"`
	Tokens tokensView  `json:"tokens"`

	Surface     config.Surface `json:"surface"`
	HotSet      bool           `json:"hot_set"`
	Hot         []string       `json:"hot"`
	Notify      bool           `json:"notify"`
	OpenConsole bool           `json:"open_console"`
	Elicitation bool           `json:"elicitation"`
}

func (c *Console) state() state {
	settings, snapshot, view := c.Tools.Settings(), c.Tools.Catalog.Snapshot(), c.Tools.Gate.View(caller())
	s := state{
		Version: buildinfo.Version(), URL: c.Tools.Console(), Config: c.Home.Path(config.FileName), Problem: c.Tools.Problem(),
		Behind: map[string]int{}, Grants: c.grants(), Policy: c.policy(), Tokens: c.tokens(settings),
		Surface: settings.Surface, HotSet: settings.HotSet,
		Notify: settings.Approvals.Notify, OpenConsole: settings.Approvals.OpenConsole, Elicitation: settings.Approvals.Elicitation,
	}
	for _, approval := range c.Owner.Approvals.Pending() {
		s.Pending = append(s.Pending, approval.ID)
		if approval.Behind > 0 {
			s.Behind[approval.ID] = approval.Behind
		}
	}
	if picture := c.Tools.LatestPicture(); picture != nil {
		s.Picture = picture.Taken
	}
	for _, src := range snapshot.Sources {
		s.Sources = append(s.Sources, c.viewSource(src, settings, settings.AccessOf("")))
	}
	for _, name := range c.Tools.Usage.HotSet() {
		if entry, err := view.Resolve(name); err == nil && settings.HotSet {
			s.Hot = append(s.Hot, entry.Public)
		}
	}
	return s
}

func (c *Console) showState(request) (any, error) {
	c.loaded.Store(new(time.Now()))
	return c.state(), nil
}

// isOpen reports whether a signed-in page is watching, or is still loading.
func (c *Console) isOpen() bool {
	loaded := c.loaded.Load()
	return c.watchers.Load() > 0 || loaded != nil && time.Since(*loaded) < 10*time.Second
}

// streamState sends the state as a line of JSON whenever it has changed, for as long as the session lasts.
func (c *Console) streamState(r request) (any, error) {
	c.watched.Store(true)
	c.watchers.Add(1)
	c.loaded.Store(nil)
	defer c.watchers.Add(-1)
	r.response.Header().Set("Content-Type", "application/x-ndjson")
	var last []byte
	for {
		approvals, tools := c.Owner.Approvals.NextChange(), c.Tools.Catalog.NextChange()
		if _, err := c.Owner.Resume(c.sessionOf(r.Request)); err != nil {
			return answered{}, nil
		}
		if now, _ := rawjson.Marshal(c.state()); !bytes.Equal(now, last) {
			last = now
			r.response.Write(append(now, '\n')) //nolint:errcheck // the request's context tells
			http.NewResponseController(r.response).Flush()
		}
		time.Sleep(betweenStates)
		select {
		case <-approvals:
		case <-tools:
		case <-time.After(recheckEvery):
		case <-r.Context().Done():
			return answered{}, nil
		case <-c.Life.Done():
			return answered{}, nil
		}
	}
}

func showToken(auth *owner.Authenticated, form struct {
	Rotate bool `json:"rotate"`
}) (any, error) {
	return auth.Token(form.Rotate)
}
