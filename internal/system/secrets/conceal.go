package secrets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Concealer takes what is private out of a new source's settings, and leaves a ${secret:NAME} in each place.
type Concealer struct {
	// Source starts the name of each secret.
	Source string
	// InUse reports whether a name must not be given to a new secret.
	InUse func(name string) bool

	found map[string]Part
}

// Setting returns what the config holds for the value of a variable or header, or for a URL.
func (c *Concealer) Setting(name, value string) string {
	return c.replace(name, value, PrivateParts(name, value))
}

// Arguments is Setting for the words of a command.
func (c *Concealer) Arguments(words []string) (concealed []string) {
	for i, parts := range PrivateArguments(words) {
		concealed = append(concealed, c.replace(fmt.Sprint("argument-", i+1), words[i], parts))
	}
	return concealed
}

// Credential is Setting for a value that is known to be one, whatever it looks like.
func (c *Concealer) Credential(name, value string) string {
	if value == "" || reference().MatchString(value) {
		return value
	}
	return c.replace(name, value, []Part{{Value: value, Credential: true}})
}

var invalidInName = lazyPattern(`[^\w.-]+`)

func (c *Concealer) replace(name, value string, parts []Part) string {
	var text strings.Builder
	copied := 0
	for _, part := range parts {
		base := c.Source + "." + name
		if inner := cmp.Or(part.name, name); inner != name {
			base += "." + inner
		}
		base = fmt.Sprintf("%.58s", invalidInName().ReplaceAllString(base, "-"))
		secret := base
		for n := 2; c.found[secret].Value != "" || c.InUse(secret); n++ {
			secret = fmt.Sprintf("%s-%d", base, n)
		}
		if c.found == nil {
			c.found = map[string]Part{}
		}
		c.found[secret] = part
		text.WriteString(value[copied:part.start] + "${secret:" + secret + "}")
		copied = part.start + len(part.Value)
	}
	return text.String() + value[copied:]
}

// Names lists the secrets that were found.
func (c *Concealer) Names() []string { return slices.Sorted(maps.Keys(c.found)) }

// SetAll stores the secrets that were found, and reports whether the keychain protects them all.
func (s *Store) SetAll(c *Concealer) (inKeychain bool, err error) {
	if len(c.found) == 0 {
		return false, nil
	}
	inKeychain = true
	err = s.update(func(stored index) error {
		for name, part := range c.found {
			secret, err := s.put(stored, name, part.Value)
			if err != nil {
				return err
			}
			secret.Precaution, inKeychain = !part.Credential, inKeychain && secret.usesKeychain()
			stored.Secrets[name] = secret
		}
		return nil
	})
	return inKeychain, err
}
