package secrets

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
)

// redacted stands in place of a secret.
const redacted = "[secret]"

// A Redactor removes known secrets from text that is logged or shown. The zero value knows none.
type Redactor struct {
	mu       sync.Mutex
	known    map[string][]string              // each secret's forms
	replacer atomic.Pointer[strings.Replacer] // nil after a change, until it is needed
}

// Learn adds a secret, with its [Pieces] and their [Encodings].
func (r *Redactor) Learn(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, isKnown := r.known[secret]; isKnown {
		return
	}
	if r.known == nil {
		r.known = map[string][]string{}
	}
	var forms []string
	for _, piece := range Pieces(secret) {
		forms = append(forms, Encodings(piece)...)
	}
	r.known[secret] = forms
	r.replacer.Store(nil)
}

// Unlearn drops a secret that is no longer valid.
func (r *Redactor) Unlearn(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.known, secret)
	r.replacer.Store(nil)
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

// sortedEncodings lists the longest first, so that a secret which holds another is removed whole. The caller holds the lock.
func (r *Redactor) sortedEncodings() []string {
	forms := slices.Concat(slices.Collect(maps.Values(r.known))...)
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(forms)
}

// Redact returns text with [secret] in place of each known secret.
func (r *Redactor) Redact(text string) string {
	replacer := r.replacer.Load()
	if replacer == nil {
		replacer = r.rebuild()
	}
	return replacer.Replace(text)
}

func (r *Redactor) rebuild() *strings.Replacer {
	r.mu.Lock()
	defer r.mu.Unlock()
	var pairs []string
	for _, form := range r.sortedEncodings() {
		pairs = append(pairs, form, redacted)
	}
	replacer := strings.NewReplacer(pairs...)
	r.replacer.Store(replacer)
	return replacer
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
	r.mu.Lock()
	defer r.mu.Unlock()
	var values [][]byte
	for _, form := range r.sortedEncodings() {
		values = append(values, []byte(form))
	}
	return RedactReader(stream, values)
}
