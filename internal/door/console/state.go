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
	// repeatState keeps a proxy from closing a stream on which nothing happens.
	repeatState = 25 * time.Second
)

// state is what every page needs, and is small. A page asks for what is large.
// Someone who is no admin gets only the viewer, the version, the URL and their waiting calls.
type state struct {
	// Viewer is set on a team's hub.
	Viewer  *viewerView  `json:"viewer,omitzero"`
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

func (c *Console) state(rights owner.Rights) state {
	s := state{Version: buildinfo.Version(), URL: c.Tools.Console(), Behind: map[string]int{}}
	var waiting []waitingCall
	if c.Team == nil {
		waiting = c.waitingHere()
	} else {
		waiting, s.Viewer = c.board.seenWith(rights), c.viewViewer(rights)
	}
	for _, call := range waiting {
		s.Pending = append(s.Pending, call.ID)
		if call.Behind > 0 {
			s.Behind[call.ID] = call.Behind
		}
	}
	if rights.IsAdmin() {
		c.describeHub(&s)
	}
	return s
}

func (c *Console) describeHub(s *state) {
	settings, snapshot, view := c.Tools.Settings(), c.Tools.Catalog.Snapshot(), c.Tools.Gate.View(caller())
	s.Config, s.Problem, s.Policy, s.Surface, s.HotSet = c.Home.Path(config.FileName), c.Tools.Problem(), c.policy(), settings.Surface, settings.HotSet
	s.Notify, s.OpenConsole, s.Elicitation = settings.Approvals.Notify, settings.Approvals.OpenConsole, settings.Approvals.Elicitation
	if c.Team == nil {
		s.Grants, s.Tokens = c.viewGrants(c.Owner.Approvals.Grants()), c.tokens(settings)
	} else { // there may be thousands of grants, and the tokens are in the database
		s.Tokens.Roles = viewRoles(settings)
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
}

func (c *Console) showState(r request) (any, error) {
	c.loaded.Store(new(time.Now()))
	return c.state(r.auth.Rights()), nil
}

func (c *Console) hasWatchers() bool {
	return c.board.isWatched(func(owner.Rights) bool { return true })
}

// isOpen reports whether a signed-in page is watching, or is still loading.
func (c *Console) isOpen() bool {
	loaded := c.loaded.Load()
	return c.hasWatchers() || loaded != nil && time.Since(*loaded) < 10*time.Second
}

// streamState sends the state as a line of JSON whenever it has changed, for as long as the session lasts.
func (c *Console) streamState(r request) (any, error) {
	c.watched.Store(true)
	c.loaded.Store(nil)
	self := &watcher{woken: make(chan struct{}, 1)}
	defer c.board.leave(self)
	r.response.Header().Set("Content-Type", "application/x-ndjson")
	r.response.Header().Set("X-Accel-Buffering", "no") // nginx would hold the lines back
	var last []byte
	for sent := time.Now(); ; {
		auth, err := c.authenticate(r.Request)
		if err != nil {
			return answered{}, nil
		}
		// On a team's hub the board wakes the stream, so that one person's call costs the others nothing.
		var approvals, tools <-chan struct{}
		if auth.IsOwner() {
			approvals = c.Owner.Approvals.NextChange()
		}
		if auth.IsAdmin() {
			tools = c.Tools.Catalog.NextChange()
		}
		rights := auth.Rights()
		c.board.watch(self, rights)
		if now, _ := rawjson.Marshal(c.state(rights)); !bytes.Equal(now, last) || c.Team != nil && time.Since(sent) > repeatState {
			last, sent = now, time.Now()
			r.response.Write(append(now, '\n')) //nolint:errcheck // the request's context tells
			http.NewResponseController(r.response).Flush()
		}
		time.Sleep(betweenStates)
		select {
		case <-self.woken:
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
