package secrets

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var percentEscape = lazyPattern(`%[0-9A-F]{2}`)

// Encodings returns a secret as it is, and as programs write it in a URL, JSON, HTML, source code, base64 and hex.
func Encodings(secret string) []string {
	inQuery, inJSON := url.QueryEscape(secret), escapeJSON(secret)
	inPath := strings.ReplaceAll(inQuery, "+", "%20")
	forms := []string{
		secret, inQuery, inPath, url.PathEscape(secret), url.User(secret).String(),
		percentEscape().ReplaceAllStringFunc(inQuery, strings.ToLower),                                  // .NET
		strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(inPath), // JavaScript
		strings.ReplaceAll(inPath, "%2F", "/"),                                                          // Python

		inJSON, escapeJSON(inJSON), strings.ReplaceAll(inJSON, "/", `\/`), // the last by PHP
		escapeRunes(inJSON, "", `\u%04x`), escapeRunes(inJSON, "<>&", `\u%04x`), // Python and Go
		escapeRunes(inJSON, "<>&='", `\u%04x`), escapeRunes(inJSON, "<>&+'", `\u%04X`), // Gson and .NET

		html.EscapeString(secret), strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(secret), trimQuotes(strconv.Quote(secret)),
		hex.EncodeToString([]byte(secret)), base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	// Inside a longer text, such as USER:PASSWORD, base64 has three spellings. Their first and last letters depend on what is around.
	for shift := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString(append(make([]byte, shift), secret...))
			if from, to := (shift*8+5)/6, (shift+len(secret))*8/6; to-from >= shortestSecret {
				forms = append(forms, encoded[from:to])
			}
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

func trimQuotes(quoted string) string { return quoted[1 : len(quoted)-1] }

func escapeJSON(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return trimQuotes(string(quoted))
}

// escapeRunes writes the given characters, and all beyond ASCII, as escapes.
func escapeRunes(text, characters, format string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf && !strings.ContainsRune(characters, r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, format, unit)
		}
	}
	return escaped.String()
}

// Pieces returns a secret and what a program may quote of it alone: its decoded text, the password
// of USER:PASSWORD, the private parts of a URL, of JSON or of a connection string, and each line.
func Pieces(secret string) []string {
	pieces := []string{strings.TrimSpace(secret)}
	add := func(piece string) {
		if piece = strings.TrimSpace(piece); piece != "" && utf8.ValidString(piece) && !slices.Contains(pieces, piece) {
			pieces = append(pieces, piece)
		}
	}
	// Each piece is taken apart in its turn. The limit bounds the work on a secret that is built to have very many.
	for i := 0; i < min(len(pieces), 16); i++ {
		piece := pieces[i]
		unescaped, _ := url.PathUnescape(piece)
		add(unescaped)
		if unquoted, err := jsontext.AppendUnquote(nil, `"`+piece+`"`); err == nil {
			add(string(unquoted))
		}
		if decoded, err := base64.StdEncoding.DecodeString(piece); err == nil && strings.Contains(string(decoded), ":") {
			add(string(decoded))
		}
		if words := strings.FieldsFunc(piece, func(r rune) bool { return r == ' ' || r == ':' }); len(words) == 2 && !strings.Contains(piece, "://") {
			add(words[1])
		}
		for _, part := range PrivateParts("", piece) {
			add(part.Value)
		}
	}
	for _, piece := range slices.Clone(pieces) {
		for line := range strings.Lines(piece) {
			add(line)
		}
	}
	return slices.DeleteFunc(pieces, func(piece string) bool { return !isDistinctive(piece) })
}

// shortestSecret keeps values such as "1" or "test" from blanking out ordinary words and numbers.
const shortestSecret = 6

var wordOrNumber = lazyPattern(`^(?:[A-Za-z]+|[\d.]+|\W+)$`)

// isDistinctive reports whether a value can be removed from any text without making that unreadable.
func isDistinctive(value string) bool {
	if len(value) < shortestSecret && (len(value) < 4 || wordOrNumber().MatchString(value)) {
		return false
	}
	return !isCommonWord(value) && !strings.Contains(redacted, value)
}
