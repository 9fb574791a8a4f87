package console

import (
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// showConfig gives the config file of this replica. It is written anew from its values, since a comment may hold a secret too.
func (c *Console) showConfig(request) (any, error) {
	text, err := config.Read(c.Home)
	if err != nil {
		return nil, err
	}
	shown, err := concealConfig(text)
	return c.Owner.Secrets.Redact(shown), err
}

func concealConfig(text []byte) (string, error) {
	var tables map[string]any
	if toml.Unmarshal(text, &tables) != nil { // the error would quote the line
		return "", errors.New("the file cannot be read as TOML, so its secrets cannot be told from the rest; the last good settings are in use")
	}
	for name, value := range tables {
		if name != "policy" && name != "roles" { // these have tools' names as keys, which may sound like credentials
			tables[name] = conceal(strings.ToLower(name), value, false)
		}
	}
	shown, err := toml.Marshal(tables)
	return string(shown), err
}

// conceal returns a value of the config without what is private in it. In a table of variables, headers or query parameters,
// any value may be a credential, so only references to secrets stay. Commands and addresses go by the rules of `add`.
func conceal(key string, value any, isPrivate bool) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if isPrivate || key != "categories" && key != "groups" {
				value[name] = conceal(strings.ToLower(name), member, isPrivate || slices.Contains([]string{"env", "headers", "query"}, key))
			}
		}
	case []any:
		words := make([]string, len(value))
		for i, item := range value {
			words[i], _ = item.(string)
		}
		for i, parts := range secrets.PrivateArguments(words) {
			if words[i] != "" {
				value[i] = without(words[i], parts)
			}
		}
	case string:
		switch {
		case isPrivate || key == "basic" || key == "bearer" || secrets.NamesCredential(key):
			return onlyReferences(value)
		case key == "database" || strings.ContainsAny(value, ":@= "):
			return without(value, secrets.PrivateParts(key, value))
		}
	}
	return value
}

// onlyReferences returns the references to secrets that a text has, and hides the rest.
func onlyReferences(text string) string {
	var shown string
	for _, name := range secrets.NamesIn(text) {
		reference := "${secret:" + name + "}"
		before, after, _ := strings.Cut(text, reference)
		if before != "" {
			shown += secrets.Hidden
		}
		shown, text = shown+reference, after
	}
	if text != "" {
		shown += secrets.Hidden
	}
	return shown
}

func without(text string, parts []secrets.Part) string {
	for _, part := range parts {
		text = strings.ReplaceAll(text, part.Value, secrets.Hidden)
	}
	return text
}
