package identity

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// ErrTooManyGroups is what Microsoft Entra calls a group overage.
var ErrTooManyGroups = errors.New("the provider left out the account's groups, because it is in too many")

// An Account is what the provider says of someone. Only Issuer and Subject say who it is.
type Account struct {
	Issuer, Subject string
	// Email is empty if the provider says that it has not been verified.
	Email, Username string
	Groups          []string
	RefreshToken    string
	// AskedOffline is false if the config's scopes show that no refresh token is wanted.
	AskedOffline bool
}

// Label is how the account is shown to someone who has been refused.
func (a Account) Label() string { return cmp.Or(a.Email, a.Username, a.Subject) }

type claims map[string]any

// describe fills in an account from the ID token, which may be nil, and from userinfo if that lacks something.
func (c connection) describe(ctx context.Context, account *Account, token *oauth2.Token, idToken *oidc.IDToken) error {
	stated, groupsClaim := claims{}, c.settings.GroupsClaimName()
	if idToken != nil {
		if err := idToken.Claims(&stated); err != nil {
			return err
		}
	}
	if stated.find(groupsClaim) == nil && stated.leavesOut(groupsClaim) {
		return ErrTooManyGroups
	}
	lacksGroups, lacksName := stated.find(groupsClaim) == nil, stated["email"] == nil && stated["preferred_username"] == nil
	if (lacksGroups || lacksName) && c.UserInfoEndpoint() != "" {
		more, err := c.userInfo(ctx, token, account.Subject)
		if err != nil {
			return err
		}
		maps.Copy(more, stated)
		stated = more
	}
	account.take(stated, groupsClaim)
	return nil
}

func (c connection) userInfo(ctx context.Context, token *oauth2.Token, subject string) (claims, error) {
	info, err := c.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, err
	}
	if info.Subject != subject {
		return nil, errors.New("the provider's userinfo is of another subject")
	}
	var stated claims
	err = info.Claims(&stated)
	return stated, err
}

func (a *Account) take(stated claims, groupsClaim string) {
	if verified := stated["email_verified"]; verified != false && verified != "false" {
		a.Email, _ = stated["email"].(string)
	}
	// Many providers repeat the address as the user name, which must not bring back one that is not verified.
	if a.Username, _ = stated["preferred_username"].(string); a.Email == "" && stated["email"] != nil && strings.Contains(a.Username, "@") {
		a.Username = ""
	}
	value := stated.find(groupsClaim)
	values, isList := value.([]any)
	if !isList {
		values = []any{value}
	}
	a.Groups = []string{}
	for _, value := range values {
		if group, ok := value.(string); ok && !strings.ContainsRune(group, 0) { // PostgreSQL cannot store that character
			a.Groups = append(a.Groups, group)
		}
	}
	slices.Sort(a.Groups)
}

// find returns the claim of that name or, if there is none, follows the name as a path, as in realm_access.roles.
func (c claims) find(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	first, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[first].(map[string]any); ok {
		return claims(inner).find(rest)
	}
	return nil
}

// leavesOut reports whether the provider says that a claim is to be had elsewhere.
func (c claims) leavesOut(name string) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return elsewhere[name] != nil || name == "groups" && c["hasgroups"] == true
}
