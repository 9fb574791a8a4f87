package identity

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/oauth2"
)

const (
	codeAge = time.Minute
	// AccessTokenAge is how long a client's access token lasts.
	AccessTokenAge = time.Hour
	// clientAge is how long a client stays signed in without renewing.
	clientAge = 30 * 24 * time.Hour
	// renewTogether is how long the previous refresh token still gives the current one. Two processes of one client
	// share their tokens and may renew at once, and an answer may be lost on its way.
	renewTogether = time.Minute
	// maxAccessTokens is how many tokens of one client work at a time.
	maxAccessTokens = 32
)

// A Consent is what a person has allowed a client.
type Consent struct {
	Person, ClientID, ClientName, RedirectURI string
	// Challenge is the client's PKCE challenge, by the method S256.
	Challenge string
}

// A TokenPair is what a client gets for a code or a refresh token.
type TokenPair struct{ Access, Refresh string }

// IssueCode returns the one-time code for a consent.
func (d *Directory) IssueCode(ctx context.Context, consent Consent) (string, error) {
	value := newSecret("")
	return value, d.change(ctx, consent.Person, func(ctx context.Context, tx pgx.Tx) error {
		if err := makeRoom(ctx, tx, consent.Person, code); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `INSERT INTO sign_ins (id, person, kind, expires, client_hash, client_name, code_hash, challenge, redirect_uri)
			VALUES ($1, $2, $3, now() + $4, $5, $6, $7, $8, $9)`,
			newSignInID(), consent.Person, code, codeAge, Hash(consent.ClientID), consent.ClientName, Hash(value), consent.Challenge, consent.RedirectURI)
		return err
	})
}

// Redeem exchanges a code for tokens. A second use also ends those tokens. The redirect address may be left out, as
// OAuth 2.1 allows, since the verifier binds the code to its request.
func (d *Directory) Redeem(ctx context.Context, value, clientID, verifier, redirectURI string) (TokenPair, error) {
	var id, person string
	err := d.asStranger(ctx, func(ctx context.Context) error {
		var issuedFor string
		err := d.DB.QueryRow(ctx, `SELECT id, person, redirect_uri FROM sign_ins WHERE code_hash = $1 AND client_hash = $2 AND challenge = $3 AND expires > now()`,
			Hash(value), Hash(clientID), oauth2.S256ChallengeFromVerifier(verifier)).Scan(&id, &person, &issuedFor)
		if err == nil && redirectURI != "" && redirectURI != issuedFor {
			return pgx.ErrNoRows
		}
		return err
	})
	if err != nil {
		return TokenPair{}, err
	}
	pair, replayed := TokenPair{newSecret(accessPrefix), refreshPrefix + rand.Text() + "_" + newSecret("")}, false
	err = d.change(ctx, person, func(ctx context.Context, tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `SELECT kind <> $2 FROM sign_ins WHERE id = $1`, id, code).Scan(&replayed); err != nil || replayed {
			return err
		}
		if err := makeRoom(ctx, tx, person, client); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE sign_ins SET kind = $2, family_hash = $3, refresh_hash = $4, expires = now() + $5 WHERE id = $1`,
			id, client, Hash(familyOf(pair.Refresh)), Hash(pair.Refresh), clientAge); err != nil {
			return err
		}
		return addAccessToken(ctx, tx, id, pair.Access)
	})
	if replayed {
		return TokenPair{}, d.endReplayed(ctx, person, id)
	}
	return pair, err
}

// familyOf returns the part that all refresh tokens of one sign-in share. By it, one of any age is known as a replay,
// though only the last two are stored.
func familyOf(refreshToken string) string {
	return refreshToken[:max(0, strings.LastIndex(refreshToken, "_"))]
}

// successor can be worked out again for a second process that shows the same token, though only hashes are stored.
func successor(refreshToken, salt string) string {
	return familyOf(refreshToken) + "_" + Hash(salt+refreshToken)
}

// Renew exchanges a refresh token for new tokens. One that was exchanged before ends the whole sign-in.
func (d *Directory) Renew(ctx context.Context, refreshToken, clientID string) (TokenPair, error) {
	found, err := d.confirmed(func() (record, error) {
		return d.readRecord(ctx, selectSignIn+`s.expires`+fromSignIns+`WHERE s.family_hash = $1 AND s.client_hash = $2`, Hash(familyOf(refreshToken)), Hash(clientID))
	})
	if err == nil {
		if _, err = found.roles(d.Team()); err != nil && d.cache.heldLately(found) {
			err = errConfigChanged
		}
	}
	if err != nil {
		return TokenPair{}, err
	}
	pair, replayed := TokenPair{Access: newSecret(accessPrefix)}, false
	err = d.change(ctx, found.Name, func(ctx context.Context, tx pgx.Tx) error {
		var isCurrent, wasJustRenewed bool
		var salt string
		if err := tx.QueryRow(ctx, `SELECT refresh_hash = $2, previous_hash = $2 AND renewed > now() - $3::interval, salt FROM sign_ins WHERE id = $1`,
			found.ID, Hash(refreshToken), renewTogether).Scan(&isCurrent, &wasJustRenewed, &salt); err != nil {
			return err
		}
		if replayed = !isCurrent && !wasJustRenewed; replayed {
			return nil
		}
		if isCurrent {
			salt = rand.Text()
			if _, err := tx.Exec(ctx, `UPDATE sign_ins SET previous_hash = refresh_hash, refresh_hash = $2, salt = $3, renewed = now(), expires = now() + $4 WHERE id = $1`,
				found.ID, Hash(successor(refreshToken, salt)), salt, clientAge); err != nil {
				return err
			}
		}
		pair.Refresh = successor(refreshToken, salt)
		return addAccessToken(ctx, tx, found.ID, pair.Access)
	})
	if replayed {
		return TokenPair{}, d.endReplayed(ctx, found.Name, found.ID)
	}
	return pair, err
}

func addAccessToken(ctx context.Context, tx pgx.Tx, signIn, token string) error {
	_, err := tx.Exec(ctx, `WITH surplus AS (
			DELETE FROM access_tokens WHERE hash IN (SELECT hash FROM access_tokens WHERE sign_in = $2 ORDER BY expires DESC OFFSET $4)
		) INSERT INTO access_tokens (hash, sign_in, expires) VALUES ($1, $2, now() + $3)`, Hash(token), signIn, AccessTokenAge, maxAccessTokens-1)
	return err
}

// endReplayed ends a sign-in whose secret was used twice, since one of the two users has stolen it. It always returns an error.
func (d *Directory) endReplayed(ctx context.Context, person, id string) error {
	slog.Warn("a code or a refresh token was used again, so its client is signed out", "person", person)
	if _, err := d.EndSignIn(context.WithoutCancel(ctx), person, id); err != nil {
		return err
	}
	return ErrRefused
}
