package pysignature

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxNesting is Python's own limit on brackets inside one another.
const maxNesting = 200

// A token is a name, a number, a string with its prefix and quotes, or one other character.
type token string

func (t token) isString() bool {
	return strings.HasSuffix(string(t), `"`) || strings.HasSuffix(string(t), "'")
}

// A statement is one logical line, which brackets may spread over several lines of the text.
type statement struct {
	line, indent int
	tokens       []token
}

type scanner struct {
	text  string
	at    int
	depth int
}

func (s *scanner) errorAt(at int, format string, arguments ...any) error {
	return &Error{Line: 1 + strings.Count(s.text[:at], "\n"), Cause: fmt.Sprintf(format, arguments...)}
}

// statements splits a text, whose lines end in "\n", into logical lines.
func statements(text string) (all []statement, err error) {
	s := &scanner{text: text}
	for line := 1; s.at < len(text); {
		start := s.at
		next := statement{line: line, indent: len(text[start:]) - len(strings.TrimLeft(text[start:], " \t"))}
		if next.tokens, err = s.tokensUntil("\n"); err != nil {
			return nil, err
		}
		if s.at = min(s.at+1, len(text)); len(next.tokens) > 0 {
			all = append(all, next)
		}
		line += strings.Count(text[start:s.at], "\n")
	}
	return all, nil
}

// tokensUntil reads up to the first of some characters that is outside brackets and strings, or to the end of the text.
func (s *scanner) tokensUntil(stops string) (tokens []token, err error) {
	var open []int // where the brackets are that have not been closed
	for s.at < len(s.text) {
		start, c := s.at, s.text[s.at]
		switch {
		case len(open) == 0 && strings.IndexByte(stops, c) >= 0:
			return tokens, nil
		case c == ' ' || c == '\t' || c == '\f' || c == '\n':
			s.at++
			continue
		case strings.HasPrefix(s.text[start:], "\\\n"):
			s.at += 2
			continue
		case c == '#':
			comment, _, _ := strings.Cut(s.text[start:], "\n")
			s.at += len(comment)
			continue
		case isWordByte(c) || c == '"' || c == '\'':
			err = s.skipWordOrString()
		case c == '(' || c == '[' || c == '{':
			if open = append(open, start); len(open) > maxNesting {
				return nil, s.errorAt(start, "too many nested brackets")
			}
			s.at++
		case c == ')' || c == ']' || c == '}':
			if len(open) == 0 || s.text[open[len(open)-1]] != "([{"[strings.IndexByte(")]}", c)] {
				return nil, s.errorAt(start, "unmatched '%c'", c)
			}
			open = open[:len(open)-1]
			s.at++
		default:
			s.at++
		}
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, token(s.text[start:s.at]))
	}
	if len(open) > 0 {
		return nil, s.errorAt(open[len(open)-1], "'%c' was never closed", s.text[open[len(open)-1]])
	}
	return tokens, nil
}

func isWordByte(c byte) bool {
	return c == '_' || c >= utf8.RuneSelf || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func (s *scanner) skipWordOrString() error {
	start := s.at
	for s.at < len(s.text) && isWordByte(s.text[s.at]) {
		s.at++
	}
	prefix, rest := strings.ToLower(s.text[start:s.at]), s.text[s.at:]
	if rest == "" || rest[0] != '"' && rest[0] != '\'' || len(prefix) > 2 || strings.Trim(prefix, "rbuft") != "" {
		return nil
	}
	quote := quoteOf(rest)
	for s.at += len(quote); s.at < len(s.text); {
		switch rest := s.text[s.at:]; {
		case strings.HasPrefix(rest, quote):
			s.at += len(quote)
			return nil
		case rest[0] == '\n' && len(quote) == 1:
			return s.errorAt(start, "unterminated string literal")
		case rest[0] == '\\' && !strings.HasPrefix(rest, `\{`), strings.HasPrefix(rest, "{{"):
			s.at += 2
		case rest[0] == '{' && strings.ContainsAny(prefix, "ft"):
			if err := s.skipField(); err != nil {
				return err
			}
		default:
			s.at++
		}
	}
	return s.errorAt(start, "unterminated string literal")
}

// quoteOf returns the one or three quotes with which a text starts.
func quoteOf(text string) string {
	if triple := strings.Repeat(text[:1], 3); strings.HasPrefix(text, triple) {
		return triple
	}
	return text[:1]
}

// skipField skips a {field} of an f-string. Its expression may use the string's own quotes, and its format may hold further fields.
func (s *scanner) skipField() error {
	start := s.at
	defer func() { s.depth-- }()
	if s.depth++; s.depth > maxNesting {
		return s.errorAt(start, "too many nested f-strings")
	}
	s.at++
	_, err := s.tokensUntil(":}")
	for err == nil && s.at < len(s.text) {
		if s.text[s.at] == '{' {
			err = s.skipField()
		} else if s.at++; s.text[s.at-1] == '}' {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return s.errorAt(start, "f-string: expecting '}'")
}

// textOf returns the value of one or more adjacent strings. It is not known for an f-string or for bytes.
func textOf(tokens []token) (text string, known bool) {
	var joined strings.Builder
	for _, t := range tokens {
		quoted := strings.TrimLeft(string(t), "rRuU")
		if !t.isString() || isWordByte(quoted[0]) {
			return "", false
		}
		quote := len(quoteOf(quoted))
		if body := quoted[quote : len(quoted)-quote]; t[0] == 'r' || t[0] == 'R' {
			joined.WriteString(body)
		} else {
			joined.WriteString(unescape(body))
		}
	}
	return joined.String(), len(tokens) > 0
}

func unescape(body string) string {
	var text strings.Builder
	for body != "" {
		if strings.HasPrefix(body, "\\\n") {
			body = body[2:]
		} else if strings.HasPrefix(body, `\'`) || strings.HasPrefix(body, `\"`) {
			text.WriteByte(body[1])
			body = body[2:]
		} else if char, _, rest, err := strconv.UnquoteChar(body, 0); err == nil {
			text.WriteRune(char)
			body = rest
		} else { // Python keeps the backslash of an escape that it does not know.
			text.WriteByte(body[0])
			body = body[1:]
		}
	}
	return text.String()
}

// cut splits tokens at the first separator that is outside brackets.
func cut(tokens []token, separator token) (before, after []token, found bool) {
	depth := 0
	for i, t := range tokens {
		switch {
		case depth == 0 && t == separator:
			return tokens[:i], tokens[i+1:], true
		case t == "(" || t == "[" || t == "{":
			depth++
		case t == ")" || t == "]" || t == "}":
			depth--
		}
	}
	return tokens, nil, false
}

// split is cut for every separator. One at the end adds no empty part.
func split(tokens []token, separator token) (parts [][]token) {
	for len(tokens) > 0 {
		var part []token
		part, tokens, _ = cut(tokens, separator)
		parts = append(parts, part)
	}
	return parts
}

// inside returns what is between two brackets, if they enclose all of the tokens.
func inside(tokens []token, open, closing token) (inner []token, ok bool) {
	if len(tokens) == 0 || tokens[0] != open {
		return nil, false
	}
	inner, after, found := cut(tokens[1:], closing)
	return inner, found && len(after) == 0
}
