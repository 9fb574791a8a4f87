package catalog

// A GrantOffer is a grant over some of a source's tools, which the approval card of each of them offers first.
// It covers them whatever their category, for one agent, until that agent leaves. It never covers a call that gives up work.
type GrantOffer struct {
	Label   string // as in "Let this agent work in this scene"
	Warning string // a whole sentence
	Tools   []string
	// Scope, if set, names what a call would act on, such as a host, or is "" while there is none yet. The grant is tied
	// to the first name that it sees, and covers no call with another. Scope must not block, or call the gate.
	Scope func(*Call) string
}
