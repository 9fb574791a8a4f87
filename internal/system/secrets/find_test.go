package secrets

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	hexDigits    = "0123456789abcdef"
	alphanumeric = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
)

func randomText(random *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func newTestStore(t testing.TB) *Store {
	t.Setenv(KeychainVariable, "off")
	return New(home.Dir(t.TempDir()))
}

func TestEveryRuleCompiles(t *testing.T) {
	if len(keyRules()) < 200 {
		t.Errorf("there are only %d rules", len(keyRules()))
	}
	for _, rule := range keyRules() {
		if rule.pattern().MatchString("") || rule.allowed().MatchString("") || len(rule.Keywords) == 0 {
			t.Errorf("%s matches anything or nothing", rule.ID)
		}
	}
}

func TestFindKeyFindsKeysInProse(t *testing.T) {
	store, random := newTestStore(t), rand.New(rand.NewPCG(1, 2))
	if _, err := store.Set("database", "correct horse"); err != nil {
		t.Fatal(err)
	}
	some := func(length int) string { return randomText(random, alphanumeric, length) }
	for kind, key := range map[string]string{
		`the secret "database"`: "correct horse",
		"github-pat":            "ghp_" + some(36),
		"github-fine-grained":   "github_pat_" + some(22) + "_" + some(59),
		"gitlab-pat":            "glpat-" + some(20),
		"aws-access-token":      "AKIA" + randomText(random, alphanumeric[:26], 16),
		"aws-secret-access-key": "aws_secret_access_key = " + some(40),
		"anthropic-api-key":     "sk-ant-api03-" + some(93) + "AA",
		"openai-api-key":        "sk-proj-" + some(74) + "T3BlbkFJ" + some(74),
		"(api-key)":             "sk-" + some(48),
		"stripe":                "sk_live_" + some(24),
		"slack-bot-token":       "xoxb-" + "2837461928374-1928374655647-" + some(24),
		"gcp-api-key":           "AIza" + some(35),
		"jwt":                   "eyJ" + some(30) + ".eyJ" + some(900) + "." + some(43),
		"datadog":               "DATADOG_API_KEY=" + randomText(random, hexDigits, 40),
		"private-key":           "-----BEGIN OPENSSH PRIVATE KEY-----\n" + strings.Repeat(some(70)+"\n", 40) + "-----END OPENSSH PRIVATE KEY-----",
	} {
		for _, around := range []string{"%s", "Use %s, then go on.", "(%s)", "İİ `%s`\r\n", strings.Repeat("Words. ", 99) + "%s" + strings.Repeat(" Words.", 99)} {
			if got, found := store.FindKey(fmt.Sprintf(around, key)); !found || !strings.Contains(got, kind) {
				t.Errorf("%s in %.30q: got %q", kind, around, got)
			}
		}
	}
}

func ordinaryNotes() string {
	random := rand.New(rand.NewPCG(3, 4))
	var notes strings.Builder
	for range 500 {
		hex := func(length int) string { return randomText(random, hexDigits, length) }
		fmt.Fprintf(&notes, "The password is in the safe, and they ask for keys. The token expires.\n"+
			"Datadog fix: %s, see https://github.com/sourcegraph/zoekt/commit/%s\nHeroku app: %s-%s-%s-%s-%s\ncache key: %s\n",
			hex(40), hex(40), hex(8), hex(4), hex(4), hex(4), hex(12), hex(64))
	}
	picture := make([]byte, 200_000)
	for i := range picture {
		picture[i] = byte(random.IntN(256) * random.IntN(2))
	}
	return notes.String() + "![](data:image/png;base64," + base64.StdEncoding.EncodeToString(picture) + `)
Dropbox folder: ProjectsArchive2026. AKIAIOSFODNN7EXAMPLE, ghp_` + strings.Repeat("x", 36) + `, sk-learn-is-a-library-for-machine-learning
curl -H "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE" postgres://user:password@localhost/db
A key file starts with -----BEGIN RSA PRIVATE KEY----- and ends with -----END RSA PRIVATE KEY-----.`
}

func TestFindKeyLeavesOrdinaryNotes(t *testing.T) {
	if kind, found := newTestStore(t).FindKey(ordinaryNotes()); found {
		t.Errorf("found %s", kind)
	}
}

func BenchmarkFindKey(b *testing.B) {
	store := newTestStore(b)
	for name, text := range map[string]string{"prose": strings.Repeat("They ask for the keys. Skills take years. ", 25_000), "hashes": ordinaryNotes()} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				store.FindKey(text)
			}
		})
	}
}
