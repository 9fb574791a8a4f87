package config

import (
	"fmt"
	"strings"
	"testing"
)

const aTeam = "[team]\nurl = 'https://hub.example.com'\n"

func TestSenselessKeysOfATeamsSourcesAreRefused(t *testing.T) {
	const hosted, api = "[servers.a]\nurl = 'https://a.example.com'\n", "[apis.a]\nspec = 'a.json'\n"
	for text, cause := range map[string]string{
		hosted + "login = 'each'":                                                                                      "is for a team's hub",
		aTeam + hosted + "login = 'mine'":                                                                              "not one of",
		aTeam + hosted + "login = 'each'\nscope = 'shared'":                                                            "one session",
		aTeam + hosted + "oauth.client_id = 'a'\nscope = 'shared'":                                                     "one session",
		aTeam + hosted + "login = 'each'\nheaders.authorization = 'a'":                                                 "Authorization header",
		aTeam + hosted + "oauth.callback_port = 8790":                                                                  "team.url",
		aTeam + api + "login = 'shared'\nbearer = 'a'":                                                                 "Authorization header",
		aTeam + "[servers.a]\ncommand = 'a'\nlogin = 'each'":                                                           "goes with a url",
		aTeam + "[servers.a]\ncommand = 'a'\nunconfined = true\nsandbox.read=[]":                                       "no sandbox key",
		"[servers.a]\ncommand = 'a'\ngate = 'remote'":                                                                  "goes with the url",
		aTeam + api + "login = 'each'\noauth = { grant = 'client_credentials', client_id = 'a', client_secret = 'b' }": "no person",
	} {
		if _, err := Parse("", []byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s\ngave %v, and not %q", text, err, cause)
		}
	}
}

func TestATeamsSourcesHaveSafeDefaults(t *testing.T) {
	folder := t.TempDir()
	sources := fmt.Sprintf("[servers.local]\ncommand = 'a'\nargs = ['-v', %q]\n[apis.app]\nspec = 'a.json'\noauth.client_id = 'a'\n", folder)
	for team, want := range map[string]string{"": "|", aTeam: "no network; reads " + folder + "|each"} {
		settings, err := Parse("", []byte(team+sources))
		if err != nil {
			t.Fatal(err)
		}
		if got := settings.Servers["local"].Sandbox.String() + "|" + string(settings.LoginOf("app")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACallWaitsLongerOnATeamsHub(t *testing.T) {
	for text, want := range map[string]string{"": "5m0s", aTeam: "1h0m0s", aTeam + "[limits]\napproval_ttl = '5m'": "5m0s"} {
		if settings, err := Parse("", []byte(text)); err != nil || settings.Limits.ApprovalTTL.String() != want {
			t.Errorf("%q does not give %s: %v", text, want, err)
		}
	}
}
