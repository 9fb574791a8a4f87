package secrets

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// redacted stands in place of a secret.
const redacted = "[secret]"

// maxRecent is room for the tokens of a login, those that they have replaced, and the secret of its client.
const maxRecent = 6

// A Redactor removes known secrets from text that is logged or shown. The zero value knows none.
type Redactor struct {
	mu     sync.RWMutex
	known  map[string]bool
	recent map[string][]string // by holder, the oldest first
	// forms has every way to write each of those secrets, as often as it was learned.
	forms textSet
}

// formsOf returns the [Pieces] of a secret in all their [Encodings].
func formsOf(secret string) (forms []string) {
	for _, piece := range Pieces(secret) {
		forms = append(forms, Encodings(piece)...)
	}
	return forms
}

// Learn adds a secret.
func (r *Redactor) Learn(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = map[string]bool{}
	}
	if !r.known[secret] {
		r.known[secret] = true
		r.forms.add(formsOf(secret))
	}
}

// Unlearn undoes Learn for a secret that is no longer valid.
func (r *Redactor) Unlearn(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known[secret] {
		delete(r.known, secret)
		r.forms.remove(formsOf(secret))
	}
}

// LearnRecent adds a secret of a holder who keeps getting new ones, and drops that holder's oldest.
func (r *Redactor) LearnRecent(holder, secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent == nil {
		r.recent = map[string][]string{}
	}
	held := r.recent[holder]
	if at := slices.Index(held, secret); at >= 0 {
		held = slices.Delete(held, at, at+1)
	} else {
		r.forms.add(formsOf(secret))
	}
	if len(held) == maxRecent {
		r.forms.remove(formsOf(held[0]))
		held = slices.Delete(held, 0, 1)
	}
	r.recent[holder] = append(held, secret)
}

// LearnSetting learns all that is private in a variable, header or URL that the owner gave a source.
func (r *Redactor) LearnSetting(name, value string) {
	for _, part := range PrivateParts(name, value) {
		r.Learn(part.Value)
	}
}

// LearnArguments is LearnSetting for the words of a command.
func (r *Redactor) LearnArguments(words []string) {
	for _, part := range slices.Concat(PrivateArguments(words)...) {
		r.Learn(part.Value)
	}
}

// LearnCredentials learns only the credentials in a variable. It is for a client's whole environment,
// most of which is neither private nor meant for the server.
func (r *Redactor) LearnCredentials(name, value string) {
	for _, part := range PrivateParts(name, value) {
		if part.Credential {
			r.Learn(part.Value)
		}
	}
}

// Redact returns text with [secret] in place of each known secret. One that holds another is removed whole.
func (r *Redactor) Redact(text string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.forms.replace(text, redacted)
}

// RedactJSON is Redact for each string and number of a JSON value, however that escapes them. All else stays byte for byte.
func (r *Redactor) RedactJSON(value jsontext.Value) jsontext.Value {
	decoder := jsontext.NewDecoder(bytes.NewReader(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var clean []byte
	for copied := 0; ; {
		before := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil {
			return append(clean, r.Redact(string(value[copied:]))...)
		}
		if text := token.String(); r.Redact(text) != text {
			start := len(value) - len(bytes.TrimLeft(value[before:], ",: \t\r\n"))
			clean, _ = jsontext.AppendQuote(append(clean, value[copied:start]...), r.Redact(text))
			copied = int(decoder.InputOffset())
		} else if decoder.StackDepth() == 0 {
			return append(clean, value[copied:]...)
		}
	}
}

// RedactStream is Redact for a text that is too large for memory.
func (r *Redactor) RedactStream(stream io.Reader) io.Reader {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return &redactingReader{stream: stream, redact: r.Redact, overlap: max(0, r.forms.longest-1)}
}
