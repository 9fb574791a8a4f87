package owner

import (
	"crypto/rand"
	"errors"
	"time"
)

// SessionAge is how long a browser stays signed in. Sessions outlive the hub, which exits when idle.
const SessionAge = 7 * 24 * time.Hour

var sessions = ticketKind{"sessions.json", SessionAge}

// ErrSignedOut means that a session has ended, or never began.
var ErrSignedOut = errors.New("sign in first")

// A Session is a browser's proof that it gave the passphrase. It takes both halves: browsers send a
// cookie to every port of a host, so the other is kept where only the console's own page can read it.
type Session struct{ Cookie, Key string }

// ticketOf depends on the passphrase's salt, so that a new passphrase ends every session.
func (p *Passphrase) ticketOf(session Session) (string, error) {
	stored, err := p.read()
	return ticketFor(session.Cookie, session.Key, stored.Salt), err
}

// BeginSession returns a session, with which a browser signs in again without the passphrase.
func (a *Authenticated) BeginSession() (Session, error) {
	p, session := a.service.Passphrase, Session{rand.Text(), rand.Text()}
	ticket, err := p.ticketOf(session)
	if err != nil {
		return Session{}, err
	}
	return session, p.tickets.issue(p.Home, sessions, ticket)
}

// EndSession signs a browser out.
func (a *Authenticated) EndSession(session Session) error {
	p := a.service.Passphrase
	ticket, err := p.ticketOf(session)
	if err != nil {
		return err
	}
	return p.tickets.withdraw(p.Home, sessions, ticket)
}

// Resume checks a session, and returns the owner's actions.
func (s *Service) Resume(session Session) (*Authenticated, error) {
	p := s.Passphrase
	if ticket, err := p.ticketOf(session); err != nil || !p.tickets.isValid(p.Home, sessions, ticket) {
		return nil, ErrSignedOut
	}
	return &Authenticated{service: s}, nil
}
