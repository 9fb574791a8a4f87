package mcpserver

import (
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// learnSecrets keeps what is private in the settings out of logs and errors, also if it was written into the config by hand.
func (inst *instance) learnSecrets() {
	inst.Secrets.LearnArguments(inst.settings.Args)
	inst.Secrets.LearnSetting("", inst.settings.URL)
	inst.Secrets.LearnSetting("client_secret", inst.settings.OAuth.ClientSecret)
	for _, values := range []map[string]string{inst.settings.Env, inst.settings.Headers} {
		for name, value := range values {
			inst.Secrets.LearnSetting(name, value)
		}
	}
}

// redactFailure takes the secrets out of a result that has isError. Any other result stays as it is:
// an agent that read a file with a key and wrote it back would otherwise destroy the key.
func (inst *instance) redactFailure(result *catalog.Result) error {
	if !result.IsError {
		return nil
	}
	result.Wire = inst.Secrets.RedactJSON(result.Wire)
	for part, file := range result.Files {
		clean, err := inst.redactFile(file)
		if err != nil {
			return err
		}
		file.Remove()
		result.Files[part] = clean
	}
	return nil
}

func (inst *instance) redactFile(file *spool.File) (*spool.File, error) {
	original, err := os.Open(file.Path)
	if err != nil {
		return nil, err
	}
	defer original.Close()
	clean, err := inst.Spool.Create(file.Kind)
	if err != nil {
		return nil, err
	}
	defer clean.Abort()
	if _, err := io.Copy(clean, inst.Secrets.RedactStream(original)); err != nil {
		return nil, err
	}
	return clean.Finish()
}

// redactDescriptions is for the servers that describe a tool by their own connection string. It removes
// only this server's credentials, so that another's settings never change a definition and end its grants.
func (inst *instance) redactDescriptions(tools []jsontext.Value) []jsontext.Value {
	var own *secrets.Redactor
	for i, tool := range tools {
		if description := gjson.GetBytes(tool, "description").Str; inst.Secrets.Redact(description) != description {
			if own == nil {
				own = inst.ownCredentials()
			}
			tools[i] = rawjson.SetMember(tool, "description", wire.Quote(own.Redact(description)))
		}
	}
	return tools
}

func (inst *instance) ownCredentials() *secrets.Redactor {
	own, settings := new(secrets.Redactor), inst.settings
	texts := slices.Concat(settings.Args, []string{settings.URL}, slices.Collect(maps.Values(settings.Env)), slices.Collect(maps.Values(settings.Headers)))
	for _, value := range inst.Secrets.CredentialsIn(strings.Join(texts, " ")) {
		own.Learn(value)
	}
	own.LearnCredentials("", settings.URL)
	for _, part := range slices.Concat(secrets.PrivateArguments(settings.Args)...) {
		if part.Credential {
			own.Learn(part.Value)
		}
	}
	for _, values := range []map[string]string{settings.Env, settings.Headers, inst.clientVariables} {
		for name, value := range values {
			own.LearnCredentials(name, value)
		}
	}
	return own
}
