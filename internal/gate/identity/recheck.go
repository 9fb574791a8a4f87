package identity

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
)

// claimLength outlasts a recheck. If its replica dies, another may take over after this time.
const claimLength = providerPatience + 2*postgres.Patience

// retryEvery is how soon a recheck that came to nothing is tried again.
func retryEvery(settings *config.OIDC) time.Duration {
	return min(settings.RecheckEvery()/2, 15*time.Second)
}

func (a Account) sealPurpose() string {
	return "provider's refresh token\x00" + a.Issuer + "\x00" + a.Subject
}

func (d *Directory) sealRefreshToken(account Account) []byte {
	if account.RefreshToken == "" {
		return nil
	}
	return d.Key.Seal(account.sealPurpose(), []byte(account.RefreshToken))
}

// recheck asks the provider whether a person still has an account, and in which groups. The outcome is in the database
// when it returns. It takes no context, because a refresh token that has been spent must have its successor stored.
func (d *Directory) recheck(name string) {
	d.rechecks.Do(name, func() (any, error) { //nolint:errcheck // there is no result
		if settings := d.Team().OIDC; settings != nil {
			ctx, cancel := context.WithTimeout(context.Background(), claimLength)
			defer cancel()
			if err := d.recheckOnce(ctx, name, settings); err != nil {
				slog.Warn("a person could not be confirmed at the provider", "person", name, "error", err)
			}
		}
		return nil, nil
	})
}

// recheckOnce claims the recheck first, because a provider may take a second use of a refresh token for theft.
// The claim is a time and not a lock, so that no connection is held while the provider is slow.
func (d *Directory) recheckOnce(ctx context.Context, name string, settings *config.OIDC) error {
	var account Account
	var sealed []byte
	err := d.DB.QueryRow(ctx, `UPDATE people SET checking_until = now() + $3
		WHERE name = $1 AND refresh_token IS NOT NULL AND confirmed <= now() - $2::interval AND checking_until <= now() AND retry_after <= now()
		RETURNING issuer, subject, refresh_token`, name, settings.RecheckEvery(), claimLength).Scan(&account.Issuer, &account.Subject, &sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return d.awaitOtherReplica(ctx, name)
	} else if err != nil {
		return err
	}

	answer := errAccountEnded // if the token cannot be unsealed, only a new sign-in gives another
	if token, err := d.Key.Open(account.sealPurpose(), sealed); err == nil {
		account.RefreshToken = string(token)
		answer = d.Provider.Refresh(ctx, &account)
	}
	ended := errors.Is(answer, errAccountEnded) || errors.Is(answer, ErrTooManyGroups)
	if ended {
		account.RefreshToken = ""
	}
	var groupsChanged bool
	err = pgx.BeginFunc(ctx, d.DB, func(tx pgx.Tx) error {
		// A sign-in that has replaced the token meanwhile is the later word, and is left as it is.
		var current bool
		err := tx.QueryRow(ctx, `UPDATE people SET checking_until = now() WHERE name = $1
			RETURNING refresh_token IS NOT DISTINCT FROM $2, groups IS DISTINCT FROM $3`, name, sealed, account.Groups).Scan(&current, &groupsChanged)
		if err != nil || !current {
			return err
		}
		if answer == nil {
			_, err = tx.Exec(ctx, `UPDATE people SET refresh_token = $2, groups = $3, confirmed = now() WHERE name = $1`, name, d.sealRefreshToken(account), account.Groups)
			return err
		}
		_, err = tx.Exec(ctx, `UPDATE people SET refresh_token = $2, retry_after = now() + $3 WHERE name = $1`, name, d.sealRefreshToken(account), retryEvery(settings))
		if err == nil && ended {
			_, err = tx.Exec(ctx, `DELETE FROM sign_ins WHERE person = $1`, name)
		}
		return err
	})
	if err == nil && (ended || answer == nil && groupsChanged) {
		d.announce(ctx)
	}
	return errors.Join(answer, err)
}

func (d *Directory) awaitOtherReplica(ctx context.Context, name string) error {
	for {
		var checking bool
		if err := d.DB.QueryRow(ctx, `SELECT checking_until > now() FROM people WHERE name = $1`, name).Scan(&checking); !checking {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
