package mcphttp

// A Replica is what the door needs to be one of several.
type Replica struct {
	// URL is the address of the team's hub.
	URL string
}
