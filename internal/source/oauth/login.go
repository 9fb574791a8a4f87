package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// A Login is the owner's visit to an authorization server, led from a terminal.
type Login struct {
	Client
	Resource Resource
	// Show gets a page that the owner must open.
	Show func(page string)
	// Advise gets what the owner should know besides.
	Advise func(advice string)
	// Pasted, if set, has a line with the address at which a browser on another machine ended.
	Pasted io.Reader
	// Mispasted is called for any other line, with how that address begins.
	Mispasted func(callback string)
}

// Run returns once the login is stored. Until then an earlier login stays as it was.
func (l Login) Run(ctx context.Context) error {
	f, found, err := l.newFlow(ctx, l.Resource)
	if err != nil {
		return err
	}
	callback, err := listenForCallback(l.Settings)
	if err != nil {
		return err
	}
	defer callback.close()
	if err := l.identifyOnLoopback(ctx, f, found, callback); err != nil {
		return err
	}
	if err := l.leadBrowser(ctx, f, callback); err != nil {
		return err
	}
	if f.Login.RefreshToken == "" && !f.Login.Expiry.IsZero() {
		l.Advise(`The authorization server gave no refresh token, so this login ends at ` + f.Login.Expiry.Format("15:04 on 2 January") + `. ` +
			`Some give one only with "offline_access" among oauth.scopes, or with oauth.parameters = { prompt = "consent" }.`)
	}
	return l.storeLogin(ctx, f)
}

func (l Login) identifyOnLoopback(ctx context.Context, f *flow, found discovery, callback *callback) error {
	f.Redirect = callback.address.String()
	err := l.identify(ctx, f, found, "native")
	if l.Settings.ClientID != "" {
		// An authorization server shows a wrong redirect address only in the browser.
		l.Advise(fmt.Sprintf("The app must allow the redirect address %s. If it has another, as those of Slack and Salesforce "+
			"have one with localhost, set oauth.callback_url to that.", f.Redirect))
		return err
	}
	if refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok && l.Settings.CallbackURL == "" && strings.Contains(refusal.Error(), "redirect") {
		callback.address.Host = "localhost:" + callback.address.Port() // some allow plain http only under this name
		f.Redirect = callback.address.String()
		err = l.identify(ctx, f, found, "native")
	}
	if err != nil {
		return fmt.Errorf("%.500w\nRegister an app there with the redirect address http://127.0.0.1:PORT/callback, and add to the table of %s in config.toml:\n"+
			`  oauth = { client_id = "ID", callback_port = PORT }`, err, l.Name)
	}
	return nil
}

// leadBrowser takes the browser through the flow's rounds.
func (l Login) leadBrowser(ctx context.Context, f *flow, callback *callback) error {
	var browser chan<- string // takes the next page, if a browser waits at the callback
	for round := 0; ; round++ {
		page := l.nextPage(f)
		callback.state.Store(new(f.State))
		if round == 0 && l.Pasted != nil {
			go callback.readPasted(l.Pasted, l.Mispasted)
		}
		if browser != nil {
			browser <- page
		} else {
			l.Show(page)
		}
		select {
		case given := <-callback.answers:
			if done, err := l.advance(ctx, f, given.Values); done || err != nil {
				return err
			}
			browser = given.next
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
