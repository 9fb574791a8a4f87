package shape

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// commonWords are those from which the names of members are often made.
const commonWords = `access account action active added address after age all amount annotation answer api args arguments array assignee at attribute
author available avatar base base64 before block body branch by byte category changed channel child children city class closed code color column comment
commit completed config content context count country created currency current cursor data date day default deleted depth description detail diff
directories directory display document domain done duration edge element email enabled encoding end entities entity entries entry error event exists
expires extension field file filename first flag folder format found from full group has hash head header height hit host href html id image index info
input is issue item json key kind label language last latest length level limit line link list location log login match matches max member message
meta metadata method mime min mode model modified more name namespace next node note number object offset ok open option order output owner page parameter
parent path per permission position prev previous price priority project properties property query range reason record ref relation removed repo
repository request resource response result role row schema score self sha size slug sort source start state status stderr stdout step subject success
summary table tag target task text time timestamp timezone title to token tool total tree type unit updated uri url usage user username uuid value
version warning width x y z`

var (
	word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]+[a-z]*[0-9]*|[a-z]+[0-9]*|[0-9]+`) })
	// nameForm leaves out addresses, paths, sentences, dates, and ids with more than a few digits.
	nameForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(@odata\.|[$@_]{0,2})[A-Za-z][A-Za-z_-]{0,39}([0-9]{1,3}|[0-9]{1,2}_[A-Za-z_]{1,20})?$`)
	})
)

// Keys tells the names of members from keys that are data, as those of a map from users to their roles are.
// JSON does not mark the difference, so a key counts as data unless something shows that it is a name.
type Keys struct {
	known, given map[string]bool
}

// NewKeys takes a text that is public, such as a tool's definition, and one that is data, such as a call's arguments.
func NewKeys(public, data string) *Keys {
	return &Keys{known: wordSet(commonWords + " " + public), given: wordSet(data)}
}

func wordSet(text string) map[string]bool {
	set := map[string]bool{}
	for _, found := range word().FindAllString(text, -1) {
		set[strings.TrimSuffix(strings.ToLower(found), "s")] = true
	}
	return set
}

func isMadeOf(words map[string]bool, key string) bool {
	for part := range wordSet(key) {
		if !words[part] {
			return false
		}
	}
	return true
}

// judge returns the test for the keys of a sample's objects. A key has to have the form of a name. Then it is one if
//
//   - it is made of words that are common or public, or
//   - it is not among the given data, and the object is a record and no map. That shows in members of different
//     kinds, or in several objects that all have the key.
func (k *Keys) judge(s *Sample) func(*field) bool {
	isMap := len(s.fields) > maxMembers || slices.ContainsFunc(s.fields, func(f *field) bool { return !nameForm().MatchString(f.name) })
	kinds, layouts := map[jsontext.Kind]bool{}, map[string]int{}
	for _, f := range s.fields {
		if i := slices.IndexFunc(f.kinds, func(kind jsontext.Kind) bool { return kind != jsontext.KindNull }); i >= 0 {
			kinds[f.kinds[i]] = true
		}
		layouts[f.layout()]++
	}
	return func(f *field) bool {
		switch layout := f.layout(); {
		case !nameForm().MatchString(f.name):
			return false
		case isMadeOf(k.known, f.name):
			return true
		case isMap || isMadeOf(k.given, f.name):
			return false
		case layout != "" && layouts[layout] > 1: // the entries of a map may stand beside a member such as "total"
			return false
		}
		return len(kinds) > 1 || s.objects > 1 && f.objects >= s.objects
	}
}

// layout is the same for objects with the same keys, and empty for other values.
func (s *Sample) layout() string {
	var names []string
	for _, f := range s.fields {
		names = append(names, f.name)
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
