package secrets

import (
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// A keyRule recognises one well-known kind of key. The rules are those of gitleaks, whose own
// scanner is not used because it would link in archive readers and a terminal library.
type keyRule struct {
	ID         string
	Regex      string
	Keywords   []string // in lower case; a match holds one of them
	Entropy    float64  // a key has more bits than this for each character
	Path       string   // the rule is for files of this name only
	Allowlists []struct{ Regexes []string }

	pattern, allowed func() *regexp.Regexp
}

const (
	// gitleaks finds some keys by a vendor's name before them. Those patterns have this part, which is slow and can be left out.
	afterVendorName = `[\w.-]{0,50}?`
	// gitleaks expects a key to end as it does in source code. In prose, a comma or a bracket may follow.
	endInCode, endInProse = `(?:[\x60'"\s;]|\\[nr]|$)`, `(?:[^\w+/-]|$)`

	// shortestKey is the least that a well-known key has of letters, digits, - and _ in a row.
	shortestKey = 16
	// keywordDistance is how far a rule's keyword may be from those characters.
	keywordDistance = 100
)

var (
	keyRules = sync.OnceValue(loadKeyRules)
	// A commit hash or a UUID is a key only where the text says so.
	hashOrUUID = lazyPattern(`^[0-9a-fA-F-]+$`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func loadKeyRules() []*keyRule {
	var file struct{ Rules []*keyRule }
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &file); err != nil {
		panic(err) // the text is a constant, and the tests load it
	}
	// The rules for any assignment and for any curl command match too many examples and hashes.
	rules := slices.DeleteFunc(file.Rules, func(rule *keyRule) bool {
		return rule.Path != "" || rule.ID == "generic-api-key" || strings.HasPrefix(rule.ID, "curl-")
	})
	rules = append(rules,
		&keyRule{ID: "aws-secret-access-key", Keywords: []string{"secret_access_key", "secretaccesskey"}, Entropy: 4,
			Regex: `(?i)secret_?access_?key\W{1,6}([a-z0-9+/]{40})` + endInCode, Allowlists: []struct{ Regexes []string }{{[]string{"EXAMPLEKEY$"}}}},
		&keyRule{ID: "api-key", Keywords: []string{"sk-"}, Entropy: 4.2, Regex: `\b(sk-(?:[a-z0-9]{2,8}-){0,2}[\w-]*[a-zA-Z0-9]{20}[\w-]*)`},
	)
	for _, rule := range rules {
		if rule.ID == "private-key" { // Its start is enough, and its end may be far from the keyword.
			rule.Regex = `-----BEGIN[ A-Z0-9_-]{0,100}PRIVATE KEY(?: BLOCK)?-----(?s:.{0,100}?)[\w+/]{40}`
		}
		allowed := []string{`(?i)x{8}|0{12}|abcdefghijklmnopqrstuvwxyz$`} // placeholders
		for _, list := range rule.Allowlists {
			allowed = append(allowed, list.Regexes...)
		}
		rule.pattern = lazyPattern(strings.NewReplacer(endInCode, endInProse, afterVendorName, "").Replace(rule.Regex))
		rule.allowed = lazyPattern("(?:" + strings.Join(allowed, ")|(?:") + ")")
	}
	return rules
}

// wellKnownKeys yields the kind and the value of each well-known key in text. A pattern is compiled
// and run only where its keyword is near a long word, so ordinary prose costs one pass.
func wellKnownKeys(text string) iter.Seq2[string, string] {
	return func(yield func(kind, key string) bool) {
		for passage := range aroundLongWords(text) {
			lower := lowerASCII(passage)
			for _, rule := range keyRules() {
				for _, keyword := range rule.Keywords {
					for start, end := range aroundKeyword(lower, keyword) {
						for _, match := range rule.pattern().FindAllStringSubmatch(passage[start:end], -1) {
							if key, ok := rule.keyIn(match); ok && !yield(rule.ID, key) {
								return
							}
						}
					}
				}
			}
		}
	}
}

// keyIn returns the key of a match of the rule's pattern, unless the match is a false alarm.
func (r *keyRule) keyIn(match []string) (key string, ok bool) {
	key = match[0]
	if i := slices.IndexFunc(match[1:], func(group string) bool { return len(group) >= shortestKey }); i >= 0 {
		key = match[1+i]
	}
	label, _, _ := strings.Cut(match[0], key)
	if strings.Contains(r.Regex, afterVendorName) && label != "" || hashOrUUID().MatchString(key) {
		if !LooksSecret(label) || !strings.ContainsAny(key, "0123456789") {
			return "", false
		}
	}
	return key, entropy(key) > r.Entropy && !r.allowed().MatchString(key)
}

// aroundLongWords yields the parts of text that are near a word long enough to be a key.
func aroundLongWords(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, end, length := 0, 0, 0
		for i := range len(text) {
			if length++; !isAlphanumeric(text[i]) && text[i] != '_' && text[i] != '-' {
				length = 0
			}
			if length < shortestKey {
				continue
			}
			if from := i - length - 2*keywordDistance; from > end {
				if end > 0 && !yield(text[start:end]) {
					return
				}
				start = from
			}
			end = min(len(text), i+keywordDistance)
		}
		if end > 0 {
			yield(text[start:end])
		}
	}
}

// aroundKeyword yields the bounds of the parts of text in which a match with this keyword would lie.
func aroundKeyword(text, keyword string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start, end := 0, 0
		for next := 0; ; {
			found := strings.Index(text[next:], keyword)
			if found < 0 {
				break
			}
			at := next + found
			next = at + len(keyword)
			// A keyword as short as "sk" is in many words, and is a key's prefix only at the start of one.
			if len(keyword) <= 4 && at > 0 && isAlphanumeric(text[at-1]) && !strings.ContainsAny(keyword, "~_") {
				continue
			}
			if from := at - keywordDistance; from > end {
				if end > 0 && !yield(start, end) {
					return
				}
				start = from
			}
			for end = max(end, min(len(text), at+2*keywordDistance)); end < len(text) && text[end] > ' '; {
				end++
			}
		}
		if end > 0 {
			yield(start, end)
		}
	}
}

func isAlphanumeric(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
}

// lowerASCII keeps every byte at its place, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if c >= 'A' && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

// entropy is Shannon's, in bits for each byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if share := float64(count) / float64(len(text)); count > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
