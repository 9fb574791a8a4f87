package secrets

import (
	"os"
	"path"
	"slices"
	"strings"
	"unicode"
)

// This file recognises values that are plainly not private, and values that are plainly credentials.
// Any other value is treated as private, as a precaution.

const (
	// credentialSubstrings mark a name wherever they stand in it, and credentialWords as a whole word.
	credentialSubstrings = "key token secret passw passphrase passcode auth cookie credential"
	credentialWords      = "pass pwd pw pat pin psk sig bearer jwt creds otp salt"

	// aboutCredentialWords end the names of settings that only say where or how a credential is used, such as AUTH_MODE.
	aboutCredentialWords = `dir directory domain email enabled endpoint file format host hostname limit mechanism method mode name path port provider
		scope sock socket source timeout type uri url username`

	// settingWords end the names of other ordinary settings, such as LOG_LEVEL and --browser.
	settingWords = `accept address agent app arg backend branch browser bucket cap catalog channel charset cluster collection color command context database
		db dbname device directories display domain driver editor encoding engine entrypoint env environment feature filter flag folder from home hostname image index
		lang language level locale log logname model module mount name namespace network option opt org organization origin owner package platform prefix profile
		project protocol proxy pull python referer region repo repository resource rm role root schema server service shell size source sslmode stage table
		tag term theme timezone title tool toolset transport tz uid user version volume warehouse with workspace yes zone`

	idWords = "account commit id ref sha team tenant"

	// commonWords hide nothing, even as a password, and an error would be hard to read without them.
	commonWords = `always application/json chrome chromium content critical debug default development disable disabled docker enable enabled error
		example false firefox headless latest local localhost majority memory mongodb mysql never none normal null oauth off on optional password postgres postgresql
		prefer private production public python read-only readonly redis release require required secret silent sqlite staging standard stderr stdio stdout
		streamable-http strict testing trace true verbose warning yes no`
)

var (
	wordOfName = lazyPattern(`[A-Z]?[a-z]+|[A-Z]+`)
	// harmlessWord matches the words that hold "auth", "key" or "token" and yet name no credential, as in GIT_AUTHOR_NAME.
	harmlessWord = lazyPattern(`author(?:ity|\b|_)|auth0|key(?:board|cloak|space|word)|tokenizer|(?:issue|project)[_-]?key`)
	// A quantity is a small number with any unit, a version, a date, an IP address or a pair of ports.
	quantity    = lazyPattern(`^[-=<>^~v]{0,2}\d{1,5}(?:[.:,x/T-]\d{1,5})*(?:[a-zA-Z%]{1,3})?$`)
	placeholder = lazyPattern(`^(?:\$\{[\w:]+\}|\$[A-Z_]+|\$[\d*@]|%[A-Z_]+%)$`)
	// A path's first step is a word, which tells it from base64 that starts with a slash.
	absolutePath = lazyPattern(`^(?:/[A-Z]?[a-z._-]*\d{0,4}(?:[/:]|$)|~[/\\]|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\|\$\{?\w+\}?/)`)
	fileOrHost   = lazyPattern(`^[\w./\\-]+\.(?:[cm]?[jt]s|py|rb|sh|jar|exe|dll|json|ya?ml|toml|ini|conf|env|txt|md|csv|log|db|sqlite3?|pem|com|org|net|io|dev|local|internal)(?::\d+)?$`)
	// A package has a scope, a registry, a version, or "mcp" or "server" in its name.
	packageName = lazyPattern(`^(?:(?:npm:|jsr:)?@?[a-z][a-z\d._-]*(?:/[a-z\d._-]+)+|[a-z][a-z\d._-]*(?:@|==|>=|:)(?:latest|[v^~]?\d+\.[\w.-]+)|(?:[a-z\d]+[._-])*(?:mcp|server)(?:[._-][a-z\d]+)*)(?:\[[a-z,]+\])?(?:[@:][\w.^~-]+|@sha256:\w+)?$`)
	// The values of flags are most often single words. A command's other words also name programs and variables.
	singleWords = lazyPattern(`^[a-z]{1,14}(?:,[a-z_-]{1,20})*$`)
	joinedWords = lazyPattern(`^(?:[a-z]{1,19}(?:[._,:/-]+[a-z]{1,19})*|[A-Z]{1,14}(?:_[A-Z\d]{1,14})*)$`)

	longWord = lazyPattern(`[A-Za-z\d]{16,}|[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}`)
)

func hasWord(words, word string) bool {
	for candidate := range strings.FieldsSeq(words) {
		if strings.EqualFold(candidate, word) {
			return true
		}
	}
	return false
}

func lastWord(name string) string {
	words := wordOfName().FindAllString(name, -1)
	if len(words) == 0 {
		return ""
	}
	return strings.ToLower(words[len(words)-1])
}

// endsIn reports whether the last word of a name is among the words, in the singular or the plural.
func endsIn(name, words string) bool {
	last := lastWord(name)
	return hasWord(words, last) || hasWord(words, strings.TrimSuffix(last, "s"))
}

// namesSetting reports whether a name is that of an ordinary setting.
func namesSetting(name string) bool {
	return isAboutCredential(name) || !LooksSecret(name) && (endsIn(name, settingWords) || strings.HasSuffix(name, "PATH") || strings.HasPrefix(name, "LC_"))
}

func isAboutCredential(name string) bool {
	return endsIn(name, aboutCredentialWords) || strings.HasPrefix(name, "no-") || strings.EqualFold(wordOfName().FindString(name), "max") && lastWord(name) == "tokens"
}

// LooksSecret reports whether the name of a variable, header or flag says that its value is a credential.
func LooksSecret(name string) bool {
	lower := harmlessWord().ReplaceAllString(strings.ToLower(name), " ")
	return !isAboutCredential(name) && (strings.HasSuffix(lower, "pass") ||
		slices.ContainsFunc(strings.Fields(credentialSubstrings), func(syllable string) bool { return strings.Contains(lower, syllable) }) ||
		slices.ContainsFunc(wordOfName().FindAllString(name, -1), func(word string) bool { return hasWord(credentialWords, word) }))
}

func isSwitch(value string) bool { return hasWord("true false yes no on off none null 0 1", value) }

// isCommonWord also takes a word with a version, such as python3.12.
func isCommonWord(value string) bool {
	word := strings.TrimRight(value, "0123456789.")
	return hasWord(commonWords, value) || hasWord("python sqlite oauth", word)
}

// namesFile reports whether a value is a path beyond doubt, as that of GOOGLE_APPLICATION_CREDENTIALS is.
func namesFile(value string) bool {
	return absolutePath().MatchString(value) && (exists(value) || strings.Contains(value, "/.ssh/") || fileOrHost().MatchString(path.Base(strings.ReplaceAll(value, `\`, "/"))))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// looksRandom reports whether a value has a UUID, or a long run of letters and digits that is no word with a number.
func looksRandom(value string) bool {
	return slices.ContainsFunc(longWord().FindAllString(value, -1), func(word string) bool {
		letters := strings.Trim(word, "0123456789")
		return strings.ContainsAny(letters, "0123456789") || letters != "" && hashOrUUID().MatchString(word) || len(wordOfName().FindAllString(letters, -1)) > len(letters)/3
	})
}

// looksLikePassword reports whether a value is one long word that has both letters and digits.
func looksLikePassword(value string) bool {
	return len(value) >= 12 && !strings.ContainsAny(value, " ,") && strings.ContainsAny(value, "0123456789") && strings.ContainsFunc(value, unicode.IsLetter)
}
