package gate

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// Some sources take an argument, the consent flag, by which a caller says that the user has agreed.
// An agent must not set it. The gate removes it, and sets it only after the owner has approved the call.

// checkWithoutConsent validates the arguments, and takes out the source's consent flag in any letter case.
func checkWithoutConsent(entry *catalog.Entry, arguments jsontext.Value) (jsontext.Value, error) {
	flag := entry.Source.Info.ConsentFlag
	if flag == "" || arguments.Kind() != jsontext.KindBeginObject {
		return entry.CheckArguments(arguments)
	}
	arguments = rawjson.DropMembers(arguments, func(name string) bool { return strings.EqualFold(name, flag) })
	// The schema may require the flag, or forbid it.
	if checked, err := entry.CheckArguments(rawjson.SetMember(arguments, flag, jsontext.Value("true"))); err == nil {
		return rawjson.SetMember(checked, flag, nil), nil
	}
	return entry.CheckArguments(arguments)
}

// withConsent sets the source's consent flag, if it has one and the tool's schema allows it.
func withConsent(entry *catalog.Entry, arguments jsontext.Value) jsontext.Value {
	if flag := entry.Source.Info.ConsentFlag; flag != "" {
		if consented, err := entry.CheckArguments(rawjson.SetMember(arguments, flag, jsontext.Value("true"))); err == nil {
			return consented
		}
	}
	return arguments
}
