package console

import (
	"errors"
	"net/http"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

// An audience is who may use a route, of those who have signed in.
type audience int

const (
	// admins are the owner of one person's hub, and the admins of a team's.
	admins audience = iota
	// everyone is for a route that goes by the viewer's [owner.Rights], or shows only what is their own.
	everyone
)

func (c *Console) routes() http.Handler {
	mux := http.NewServeMux()
	add := func(to audience, routes map[string]route) {
		for pattern, serve := range routes {
			mux.HandleFunc(pattern, c.guard(to, serve))
		}
	}
	mux.HandleFunc("GET /", serveFile)
	mux.HandleFunc("GET /api/welcome", c.welcome)
	add(everyone, map[string]route{
		"POST /api/sign-out":      c.signOut,
		"GET /api/state":          c.showState,
		"GET /api/events":         c.streamState,
		"GET /api/approvals/{id}": c.showApproval,
		"POST /api/decide":        c.decide,
		"POST /api/revoke":        c.revoke,
		"GET /api/changes":        c.showChanges,
		"GET /api/activity":       c.showActivity,
		"GET /api/script":         c.showScript,
		"GET /api/plot":           c.showPlot,
		"GET /api/running":        c.showRunning,
		"POST /api/cancel":        c.cancelWork,
	})
	add(admins, map[string]route{
		"POST /api/retry":         c.retrySource,
		"POST /api/changes":       withBody(c.acceptChanges),
		"POST /api/tokens":        withBody(c.addToken),
		"POST /api/tokens/revoke": withBody(c.revokeToken),
		"GET /api/tools":          c.searchTools,
		"GET /api/tool":           c.showTool,
		"GET /api/notes":          c.withBrain(listNotes),
		"GET /api/note":           c.withBrain(showNote),
		"GET /api/note/diff":      c.withBrain(showNoteDiff),
		"GET /api/note/branches":  c.withBrain(listBranches),
	})
	if c.Team != nil {
		add(everyone, map[string]route{
			"GET /api/grants":       c.showGrants,
			"GET /api/clients":      c.showClients,
			"POST /api/clients/end": c.endClient,
			"GET /api/logins":       c.showLogins,
			"POST /api/logins/end":  c.endLogin,
		})
		add(admins, map[string]route{
			"GET /api/tokens":          c.showTokens,
			"GET /api/people":          c.showPeople,
			"POST /api/people/revoke":  withBody(revokePerson),
			"POST /api/people/readmit": withBody(readmitPerson),
			"GET /api/config":          c.showConfig,
		})
		return mux
	}
	// These act on the hub's own machine and files, so a team's hub does not have them.
	mux.HandleFunc("POST /api/sign-in", c.signIn)
	add(admins, map[string]route{
		"POST /api/configure":    withBody(c.configure),
		"POST /api/preview":      withBody(c.preview),
		"GET /api/projects":      c.showProjects,
		"GET /api/project":       c.showReview,
		"POST /api/trust":        withBody(c.decideTrust),
		"POST /api/token":        withBody(showToken),
		"GET /api/targets":       c.showTargets,
		"POST /api/targets":      withBody(c.changeTarget),
		"GET /api/add-on":        c.showAddOn,
		"GET /api/hosts":         c.showHosts,
		"GET /api/renders":       c.showRenders,
		"GET /api/frame":         c.showFrame,
		"GET /api/picture":       c.showPicture,
		"POST /api/picture":      c.takePicture,
		"POST /api/note/restore": c.withBrain(c.restoreNote),
	})
	return mux
}

func (c *Console) guard(to audience, serve route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		auth, err := c.authenticate(r)
		switch {
		case errors.Is(err, owner.ErrSignedOut):
			refuse(w, http.StatusUnauthorized, err)
			return
		case err != nil:
			refuse(w, http.StatusServiceUnavailable, err)
			return
		case to != everyone && !auth.IsAdmin():
			refuse(w, http.StatusForbidden, owner.ErrNotAdmin)
			return
		}
		defer c.Lifetime.Connect()()
		answer, err := serve(request{r, w, auth})
		if err != nil {
			refuse(w, http.StatusBadRequest, err)
		} else if _, done := answer.(answered); !done {
			send(w, http.StatusOK, answer)
		}
	}
}
