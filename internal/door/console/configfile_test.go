package console

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheShownConfigHasNoSecrets(t *testing.T) {
	shown, err := concealConfig([]byte(`
# the old password was leak01
[team]
database = "postgres://hub:leak02@db.example.com/hub"
oidc = { issuer = "https://login.example.com", client_id = "hub", client_secret = "leak03" }
groups = { token-admins = "admin" }
[approvals]
notify_command = ["curl", "-H", "Authorization: Bearer leak04", "https://ntfy.example.com/${secret:topic}"]
[network]
proxy = "http://me:leak05@proxy.example.com:3128"
[memory]
remote = "https://bot:leak06@git.example.com/notes.git"
[servers.files]
command = "npx"
args = ["-y", "some-server", "--api-key", "leak07", "--dsn=host=db password=leak08"]
env = { COLOR = "leak09", KEY = "${secret:files}" }
categories = { get_token = "reads" }
[servers.tracker]
url = "https://mcp.example.com/mcp?api_key=leak10"
Headers = { Authorization = "Bearer ${secret:tracker}", X-Team = "leak11" }
[apis.shop]
basic = "me:leak12"
bearer = "leak13"
api_key = "leak14"
query = { k = "leak15" }
[policy.tools]
"shop__get_token" = "deny"
`))
	if err != nil || strings.Contains(shown, "leak") {
		t.Errorf("a secret is shown (%v):\n%s", err, shown)
	}
	for _, kept := range []string{"db.example.com", "https://login.example.com", "some-server", "${secret:files}", "${secret:tracker}", "'deny'", "'reads'", "'admin'"} {
		if !strings.Contains(shown, kept) {
			t.Errorf("%s is not shown:\n%s", kept, shown)
		}
	}
	for _, text := range []string{"[team]\ndatabase = \"host=db password=leak\"", "client_secret = leak"} {
		if shown, err := concealConfig([]byte(text)); strings.Contains(fmt.Sprint(shown, err), "leak") {
			t.Errorf("a secret is shown: %s %v", shown, err)
		}
	}
}
