package secrets

import "strings"

// Hidden stands where a credential was taken out of a text by its look or its name.
const Hidden = "[hidden]"

var (
	// assignment matches a name and the value that follows it, as in source code, a query, a header or a file of settings.
	assignment = lazyPattern(`([A-Za-z_][\w.-]*)(\\?["']?[ \t]*(?::=|=>|[=:])[ \t]*)("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\\"[^"\n]*"|[^\s"'&,;(){}\[\]=/][^\s"'&,;(){}\[\]]*)`)
	// afterWord matches a credential that only a space parts from the word that announces it.
	afterWord     = lazyPattern(`(?i)((?:--[\w-]*(?:password|passwd|token|secret|api-?key)|identified by) +)("[^"\n]*"|'[^'\n]*'|[^\s-]\S*)|(\b(?:bearer|basic) +)[\w.~+/=-]{16,}|(\bpassword +)'[^'\n]*'`)
	urlPassword   = lazyPattern(`(://[^:/?#@\s"']*:)[^/\s"']+@`)
	inHeader      = lazyPattern(`(?i)(\b(?:authorization|cookie)["']?: *["']?)[^"'\n]+`)
	ordinaryNames = lazyPattern(`(?i)^(?:keys?|tokens|auth)$|(?:page|sort|primary|foreign|cache|object|partition|row)[_-]?(?:key|token)$`)
)

// NamesCredential is [LooksSecret] for the names in an agent's data, where a bare "key" is most often that of a record.
func NamesCredential(name string) bool {
	lower := strings.ToLower(name)
	return LooksSecret(name) && !ordinaryNames().MatchString(name) || strings.HasSuffix(lower, "signature")
}

// Scrub takes out of any text the credentials that can be told without knowing them: well-known kinds
// of key, the password of a URL, and the value after a name such as "password".
func Scrub(text string) string {
	for kind, key := range wellKnownKeys(text) {
		if kind == "private-key" { // only its start is matched
			text, _, _ = strings.Cut(text, key)
			return Scrub(text) + Hidden
		}
		text = strings.ReplaceAll(text, key, Hidden)
	}
	if !strings.ContainsAny(text, "=: ") {
		return text
	}
	text = urlPassword().ReplaceAllString(text, "${1}"+Hidden+"@")
	text = inHeader().ReplaceAllString(text, "${1}"+Hidden)
	text = afterWord().ReplaceAllString(text, "${1}${3}${4}"+Hidden)
	var clean strings.Builder
	for {
		at := assignment().FindStringSubmatchIndex(text)
		if at == nil {
			return clean.String() + text
		}
		clean.WriteString(text[:at[6]])
		if name, value := text[at[2]:at[3]], text[at[6]:at[7]]; NamesCredential(name) && !isSwitch(value) {
			clean.WriteString(Hidden)
			text = text[at[7]:]
		} else {
			text = text[at[6]:] // the value may hold assignments of its own
		}
	}
}
