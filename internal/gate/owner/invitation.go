package owner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/desktop"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const welcomeFile = "welcome.html"

const welcomePage = `<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url=%[1]s">
<title>Vantage</title>
<p>Open this file in a browser to <a href="%[1]s">set your passphrase</a>, or run: vantage-mcp passphrase</p>
`

var invitations = ticketKind{"invitations.json", 30 * time.Minute}

// OpenConsole opens the console in the owner's browser. While there is no passphrase, the link holds an invitation
// to set one. That goes through a file that only the owner can read, as anyone can read a program's arguments.
func (p *Passphrase) OpenConsole(url string) error {
	if p.IsSet() || !CanInvite() {
		return desktop.Open(url + "/")
	}
	invitation, page := rand.Text(), p.Home.Path(welcomeFile)
	if err := p.tickets.issue(p.Home, invitations, ticketFor(invitation)); err != nil {
		return err
	}
	os.Remove(page) // a file that is replaced keeps its mode
	if err := home.WriteFile(page, fmt.Appendf(nil, welcomePage, html.EscapeString(url+"/#setup="+invitation))); err != nil {
		return err
	}
	err := desktop.Open(page)
	if err != nil {
		os.Remove(page)
	}
	return err
}

// CanInvite reports whether the browser can be expected to read the file with the invitation. One that is a snap, as on Ubuntu,
// cannot read hidden folders. The file is never put elsewhere, since a tool that searches the user's folder could find it there.
func CanInvite() bool {
	user, _ := os.UserHomeDir()
	_, err := os.Stat(filepath.Join(user, "snap"))
	return err != nil
}

// endInvitations keeps one from working again if the passphrase is deleted.
func (p *Passphrase) endInvitations() {
	if os.Remove(p.Home.Path(invitations.file)) == nil {
		os.Remove(p.Home.Path(welcomeFile))
	}
}

// Accept sets the first passphrase, for an invitation of [Passphrase.OpenConsole].
func (s *Service) Accept(invitation, passphrase string) (*Authenticated, error) {
	s.accepting.Lock()
	defer s.accepting.Unlock()
	p := s.Passphrase
	if p.IsSet() || !p.tickets.isValid(p.Home, invitations, ticketFor(invitation)) {
		return nil, errors.New("this link has been used, or has expired; run `vantage-mcp console` for a new one")
	}
	if err := p.Set("", passphrase); err != nil {
		return nil, err
	}
	return &Authenticated{service: s}, nil
}
