package secrets

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Part is a private piece of a value that the owner gave a source.
type Part struct {
	Value string
	// Credential is set if its name or its look says that it is one. Otherwise it is only not known to be harmless.
	Credential bool

	start int
	name  string // of the variable, flag or member that holds it, if any
}

// A position says where a value appears. Words that would be private as a variable are ordinary in a command.
type position int

const (
	inVariable position = iota // also a header, --flag=VALUE, or a member of JSON, of a query or of a connection string
	inFlag                     // after a flag, which may be one that takes no value
	inCommand
	inScript // only a credential is private here, as all else is code or prose
)

const (
	maxNesting = 8
	// masked stands for each byte of a ${secret:NAME}, which is concealed already.
	masked = "\x00"
)

var (
	authScheme = lazyPattern(`(?i)^(?:bearer|basic|token|bot|apikey|api-key)(?: +|$)`)
	urlScheme  = lazyPattern(`^[a-zA-Z][\w+.:-]*://`)
	// A password may hold any character, so it reaches to the last @. A port before a path is no password.
	userInfo    = lazyPattern(`^(?:([^:/?#@;\s]*):(.+)|([^:/?#@;\s]+))@`)
	hostAndPort = lazyPattern(`^(?:[^:/@]*:\d{1,5}[/?;,]|\[)`)
	notUserInfo = lazyPattern(`^(?:npm|jsr|mailto):|@sha256:|\s`)
	pathStep    = lazyPattern(`[^/]+`)
	// A pair starts with NAME= or NAME:. After a semicolon the name may have spaces, as "User Id" does.
	pairStart = lazyPattern(`(?:(?:^|;)\s*([A-Z][a-z]+(?: [A-Za-z]+)+)|(?:^|[;&,?#{\s])\s*["']?([A-Za-z_][\w.\[\]-]*)["']?) ?([=:]) *`)
	quoted    = lazyPattern(`^(?:"(?:[^"]|"")*"|'(?:[^']|'')*'|\{[^}]*\})`)
	flagName  = lazyPattern(`^(?:--[A-Za-z][\w.-]*|-[A-Za-z][A-Za-z._-]*\d?)(?:=|$)`)
	shellWord = lazyPattern(`(?:"[^"]*"|'[^']*'|[^\s;&|])+`)
)

// PrivateParts returns what is private in the value of a variable or a header. A URL needs no name.
func PrivateParts(name, value string) []Part {
	var f finder
	f.value(name, newSpan(value), inVariable)
	return f.parts
}

// PrivateArguments returns the private parts of each word of a command.
func PrivateArguments(words []string) [][]Part {
	parts := make([][]Part, len(words))
	for i, word := range words {
		var f finder
		f.argument(words[max(0, i-1):i], newSpan(word), inCommand)
		parts[i] = f.parts
	}
	return parts
}

// A span is a piece of a value that knows where it starts.
type span struct {
	text  string
	start int
}

func newSpan(value string) span {
	return span{text: reference().ReplaceAllStringFunc(value, func(match string) string { return strings.Repeat(masked, len(match)) })}
}

func (s span) slice(from, to int) span { return span{s.text[from:to], s.start + from} }
func (s span) from(i int) span         { return s.slice(i, len(s.text)) }

// trimmed leaves out the spaces and quotes around a value.
func (s span) trimmed() span {
	s = s.from(len(s.text) - len(strings.TrimLeft(s.text, " \t\r\n")))
	s.text = strings.TrimRight(s.text, " \t\r\n")
	if last := len(s.text) - 1; last > 0 && s.text[0] == s.text[last] && (s.text[0] == '"' || s.text[0] == '\'') {
		return s.slice(1, last)
	}
	return s
}

// A finder takes a value apart by its syntax, and collects its private parts from left to right.
type finder struct {
	parts []Part
	depth int
}

func (f *finder) add(name string, s span, credential bool) {
	if s.text != "" && !strings.Contains(s.text, masked) {
		f.parts = append(f.parts, Part{Value: s.text, Credential: credential, start: s.start, name: name})
	}
}

func (f *finder) value(name string, s span, where position) {
	f.depth++
	defer func() { f.depth-- }()
	s = s.trimmed()
	scheme := len(authScheme().FindString(s.text))
	switch {
	case s.text == "" || isSwitch(s.text) || placeholder().MatchString(s.text[scheme:]):
	case f.depth > maxNesting:
		f.add(name, s, false)
	case LooksSecret(name) && !strings.Contains(s.text, masked), scheme > 0:
		if !namesFile(s.text) {
			f.add(name, s.from(scheme), true)
		}
	case strings.ContainsAny(s.text[:1], "{[") && jsontext.Value(s.text).IsValid(jsontext.AllowDuplicateNames(true)):
		f.json(name, s)
	case urlScheme().MatchString(s.text) && !strings.ContainsAny(s.text, "\n"):
		f.url(name, s)
	case strings.HasPrefix(s.text, "-") && flagName().MatchString(strings.Fields(s.text)[0]) && namesSetting(name):
		f.script(s)
	case f.pairs(name, s, where):
	default:
		f.scalar(name, s, where)
	}
}

// scalar judges a value that has no inner syntax.
func (f *finder) scalar(name string, s span, where position) {
	text, isSetting := s.text, namesSetting(name)
	for range wellKnownKeys(text) {
		f.add(name, s, true)
		return
	}
	// Data is often about the thing that an id names, so an id must not be taken for a credential.
	isID := isSetting || endsIn(name, idWords) || name == "" && hashOrUUID().MatchString(text)
	login := userInfo().FindStringSubmatchIndex(text)
	user, _, hasPassword := strings.Cut(text, ":")
	switch {
	case absolutePath().MatchString(text), quantity().MatchString(text), isCommonWord(text), where != inScript && exists(text):
	case login != nil && login[4] >= 0 && !notUserInfo().MatchString(text): // user:password@host
		f.add(name, s.slice(login[4], login[5]), true)
	case hasPassword && hasWord("u user", lastWord(name)) && !quantity().MatchString(text[len(user)+1:]):
		f.add(name, s.from(len(user)+1), true)
	case strings.ContainsAny(text, " \t\n") && (isSetting || where >= inCommand):
		f.script(s)
	case looksRandom(text) && !strings.Contains(text, "@sha256:"):
		f.add(name, s, !isID)
	case isSetting, where == inScript, len(text) < shortestSecret, fileOrHost().MatchString(text):
	case where >= inFlag && (singleWords().MatchString(text) || packageName().MatchString(text)):
	case where == inCommand && joinedWords().MatchString(text):
	default:
		f.add(name, s, !isID && name != "" && looksLikePassword(text))
	}
}

// encoded judges a value by its decoded text. If any of that is private, so is the whole.
func (f *finder) encoded(name string, s span, decoded string) {
	if decoded == s.text {
		f.value(name, s, inVariable)
		return
	}
	inner := finder{depth: f.depth}
	if inner.value(name, span{text: decoded}, inVariable); inner.parts != nil {
		f.add(name, s, slices.ContainsFunc(inner.parts, func(part Part) bool { return part.Credential }))
	}
}

func (f *finder) json(name string, s span) {
	decoder := jsontext.NewDecoder(strings.NewReader(s.text), jsontext.AllowDuplicateNames(true))
	previous := "" // in a list, it may be the flag of the next item
	for {
		if kind := decoder.PeekKind(); kind != jsontext.KindString && kind != jsontext.KindNumber {
			if _, err := decoder.ReadToken(); err != nil {
				return
			}
			continue
		}
		raw, _ := decoder.ReadValue() // the whole is valid
		end, text := int(decoder.InputOffset()), string(raw)
		item := s.slice(end-len(raw), end).trimmed()
		if unquoted, err := jsontext.AppendUnquote(nil, raw); err == nil {
			text = string(unquoted)
		}
		switch container, count := decoder.StackIndex(decoder.StackDepth()); {
		case container == jsontext.KindBeginObject && count%2 == 1:
			name = text
		case container == jsontext.KindBeginArray && text == item.text && !LooksSecret(name):
			f.argument([]string{previous}, item, inCommand)
		default:
			f.encoded(name, item, text)
		}
		previous = text
	}
}

func (f *finder) url(name string, s span) {
	scheme := urlScheme().FindString(s.text)
	s = s.from(len(scheme))
	// An @ in the query belongs to a value there, unless the password itself has the ? or the semicolon.
	beforeQuery, _, _ := strings.Cut(s.text, "?")
	login := userInfo().FindStringSubmatchIndex(beforeQuery)
	if login == nil {
		login = userInfo().FindStringSubmatchIndex(s.text)
	}
	if login != nil && !hostAndPort().MatchString(s.text) {
		if login[4] >= 0 {
			f.scalar("username", s.slice(login[2], login[3]), inCommand)
			f.value("password", s.slice(login[4], login[5]), inVariable)
		} else {
			f.scalar(name+" login", s.slice(login[6], login[7]), inCommand)
		}
		s = s.from(login[1])
	}
	query := strings.IndexAny(s.text+"?", "?#; ")
	for i, step := range pathStep().FindAllStringIndex(s.text[:query], -1) {
		// Only web addresses have keys in their paths. Short steps are names and versions.
		if i > 0 && step[1]-step[0] >= 10 && hasWord("http:// https:// ws:// wss://", scheme) {
			f.scalar("", s.slice(step[0], step[1]), inCommand)
		}
	}
	if rest := s.from(query); len(rest.text) > 1 && !f.pairs("", rest, inVariable) {
		f.scalar("", rest.from(1), inVariable)
	}
}

// pairs takes apart a connection string, a query, a header line or the like, and reports whether the value is one.
func (f *finder) pairs(name string, s span, where position) bool {
	type pair struct {
		name         string
		start, value int
	}
	var pairs []pair
	isQuery, quoteEnd := strings.ContainsAny(s.text[:1], "?#"), 0
	for _, at := range pairStart().FindAllStringSubmatchIndex(s.text, -1) {
		key, rest := s.text[max(at[2], at[4]):max(at[3], at[5])], s.text[at[1]:]
		isPadding := strings.TrimLeft(rest, "=") == "" && !isQuery || strings.HasPrefix(rest, "=")
		if at[0] >= quoteEnd && !isPadding && (s.text[at[6]] == '=' || LooksSecret(key) && !packageName().MatchString(s.text)) {
			pairs, quoteEnd = append(pairs, pair{key, at[0], at[1]}), at[1]+len(quoted().FindString(rest))
		}
	}
	// A password may have an = in it, so one pair with an unknown name proves nothing.
	if len(pairs) == 0 || len(pairs) == 1 && !isQuery && !LooksSecret(pairs[0].name) && !namesSetting(pairs[0].name) {
		return false
	}
	if head := s.slice(0, pairs[0].start); !isQuery {
		f.value(name, head, where)
	} else if head.text != "" {
		f.scalar("", head.from(1), where)
	}
	for i, p := range pairs {
		value := s.from(p.value)
		if i+1 < len(pairs) {
			value = s.slice(p.value, pairs[i+1].start)
		}
		value.text = cmp.Or(quoted().FindString(value.text), strings.TrimRight(value.text, ";&"))
		if decoded, err := url.QueryUnescape(value.text); isQuery && err == nil {
			f.encoded(p.name, value, decoded)
		} else {
			f.value(p.name, value, inVariable)
		}
	}
	return true
}

// script takes apart a command that is written as one text.
func (f *finder) script(s span) {
	var previous []string
	for _, at := range shellWord().FindAllStringIndex(s.text, -1) {
		word := s.slice(at[0], at[1]).trimmed()
		f.argument(previous, word, inScript)
		previous = []string{word.text}
	}
}

var (
	variableName = lazyPattern(`^[A-Z_][A-Z\d_]*=`)
	// endsInScheme matches the first word of a header that a shell has split, as in Authorization:Bearer KEY.
	endsInScheme = lazyPattern(`(?i)(?:^|[:=] ?)(?:bearer|basic)$|[:=] ?token$`)
)

// argument judges a word of a command, given the word before it, if any.
func (f *finder) argument(before []string, s span, where position) {
	previous := strings.Join(before, "")
	flag := ""
	if flagName().MatchString(previous) && !strings.HasSuffix(flagName().FindString(previous), "=") {
		flag = strings.TrimLeft(previous, "-")
	}
	if own := flagName().FindString(s.text); own != "" && (strings.HasPrefix(own, "--") || len(own) <= 3 || !LooksSecret(flag)) {
		flag, previous, s = strings.Trim(own, "-="), "", s.from(len(own))
		where = inVariable
	}
	if len(flag) > 1 && where == inCommand {
		where = inFlag
	}
	header, _, isHeader := strings.Cut(s.text, ":")
	variable := variableName().FindString(s.text)
	switch {
	case s.text == "":
	case endsInScheme().MatchString(previous) && !strings.HasPrefix(s.text, "-"):
		f.value("authorization", s, where)
	case LooksSecret(flag):
		f.value(flag, s, where)
	case (hasWord("c lc command", flag) || strings.EqualFold(previous, "/c")) && strings.Contains(s.text, " ") && !strings.HasPrefix(s.text, "{") && where != inScript:
		f.script(s)
	case isHeader && (flag == "H" || hasWord("header headers", flag)) && !strings.ContainsAny(header, "{= "):
		f.value(header, s.from(len(header)+1), inVariable)
	case variable != "" && !strings.Contains(s.text, ";") && strings.Trim(s.text[len(variable):], "=") != "":
		f.value(strings.TrimSuffix(variable, "="), s.from(len(variable)), inVariable)
	case flag == "p" && singleWords().MatchString(s.text): // often a password, even if it is an ordinary word
		f.value("", s, inVariable)
	case len(flag) == 1 && flag != "u":
		f.value("", s, where)
	default:
		f.value(flag, s, where)
	}
}
