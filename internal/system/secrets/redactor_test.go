package secrets

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestKeysAreKnownWhereverTheyWerePasted(t *testing.T) {
	var r Redactor
	r.Learn("Bearer key-one")
	r.LearnSetting("DATABASE_URL", "postgres://me:key%2Dtwo@db/name")
	r.LearnSetting("", "https://host/mcp?api_key=key-three&region=somewhere")
	r.LearnArguments([]string{"--api-key", "key-four", "/some/folder", "--token=key-five", "--verbose", "--name", "somewhere"})
	r.Learn(`{"db": "Server=db;Password=key-six"}`)
	r.LearnSetting("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("me:key-seven")))
	r.LearnSetting("DB_PASS", "k3y8")
	r.LearnSetting("POSTGRES_PASSWORD", "postgres")
	r.LearnCredentials("TERM_PROGRAM", "somewhere")
	got := r.Redact("key-one key-two key-three key-four key-five key-six key-seven k3y8 /some/folder somewhere postgres")
	if want := strings.Repeat("[secret] ", 8) + "/some/folder somewhere postgres"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestEncodedSecretsAreRedacted(t *testing.T) {
	const secret = `hün "ter/2&(it's)`
	var r Redactor
	r.Learn(secret)
	for _, form := range []string{
		`h%C3%BCn+%22ter%2F2%26%28it%27s%29`, `h%C3%BCn%20%22ter%2F2%26(it's)`, `h%C3%BCn%20%22ter/2%26%28it%27s%29`, `h\u00fcn \"ter/2&(it's)`,
		`hün \\\"ter/2&(it's)`, `hün "ter/2&(it\'s)`, `hün &#34;ter/2&amp;(it&#39;s)`, base64.StdEncoding.EncodeToString([]byte(secret)),
	} {
		if got := r.Redact("<" + form + ">"); got != "<[secret]>" {
			t.Errorf("%s became %s", form, got)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		if got := r.Redact(base64.StdEncoding.EncodeToString([]byte(user + secret + "!"))); !strings.Contains(got, redacted) || len(got) > 20 {
			t.Errorf("after %q, base64 became %s", user, got)
		}
	}
}

func TestRedactJSONKeepsJSON(t *testing.T) {
	var r Redactor
	r.Learn("48213377")
	r.Learn("newkey-1")
	got := r.RedactJSON([]byte(`{"a": [48213377, 1.50], "b" : "x \u006eewkey-1", "c": "\newkey-1", "newkey-1": null}`))
	if want := `{"a": ["[secret]", 1.50], "b" : "x [secret]", "c": "\newkey-1", "[secret]": null}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestUnlearnKeepsWhatAnotherSecretHolds(t *testing.T) {
	var r Redactor
	r.Learn(`{"client_secret":"stays-1","access_token":"first-1"}`)
	r.Learn(`{"client_secret":"stays-1","access_token":"second-2"}`)
	r.Unlearn(`{"client_secret":"stays-1","access_token":"first-1"}`)
	if got := r.Redact("stays-1 first-1 second-2"); got != "[secret] first-1 [secret]" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAHoldersRecentSecretsAreKept(t *testing.T) {
	var r Redactor
	r.Learn("token-0")
	r.LearnRecent("bob", "token-1")
	for i := range 100 {
		r.LearnRecent("ann", fmt.Sprint("token-", i))
		r.LearnRecent("ann", "client-secret")
	}
	if got := r.Redact("token-0 token-1 token-2 token-98 token-99 client-secret"); got != "[secret] [secret] token-2 [secret] [secret] [secret]" {
		t.Errorf("got %s", got)
	}
}

func TestATextSetReplacesAsTheStandardLibraryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(length int) (text string) {
		for range length {
			text += string(rune('a' + random.IntN(2)))
		}
		return text
	}
	for range 2000 {
		var set textSet
		var texts, pairs []string
		for range 8 {
			texts = append(texts, word(startLength+random.IntN(5)))
		}
		set.add(texts)
		set.remove(texts[:2])
		for _, text := range slices.SortedFunc(slices.Values(texts[2:]), func(a, b string) int { return len(b) - len(a) }) {
			pairs = append(pairs, text, "_")
		}
		text := word(random.IntN(40))
		if got, want := set.replace(text, "_"), strings.NewReplacer(pairs...).Replace(text); got != want {
			t.Fatalf("%q in %s gave %s, and not %s", texts[2:], text, got, want)
		}
	}
}

// BenchmarkARenewalAmongAThousandLogins is the time for which one new token holds up the next call.
func BenchmarkARenewalAmongAThousandLogins(b *testing.B) {
	var r Redactor
	token := func(i int) string {
		return "eyJhbGciOiJSUzI1NiJ9." + strings.Repeat(fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i))), 12)
	}
	count := 0
	for ; count < 2000; count++ {
		r.Learn(token(count))
	}
	for b.Loop() {
		count++
		r.Learn(token(count))
		r.Unlearn(token(count - 2000))
		r.Redact(`{"title":"an ordinary call"}`)
	}
}
