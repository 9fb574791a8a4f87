package mcpserver

import (
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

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

// redactList is for the servers that quote their own connection string in their instructions or in a description.
// It removes only this server's credentials, so that another's settings never change a definition and end its grants.
func (inst *instance) redactList(list *toolList) {
	own := sync.OnceValue(inst.ownCredentials) // this may ask the keychain, so it waits until a text holds a secret
	hasSecret := func(text string) bool { return inst.Secrets.Redact(text) != text }
	if hasSecret(list.Instructions) {
		list.Instructions = own().Redact(list.Instructions)
	}
	for i, tool := range list.Tools {
		if description := gjson.GetBytes(tool, "description").Str; hasSecret(description) {
			list.Tools[i] = rawjson.SetMember(tool, "description", wire.Quote(own().Redact(description)))
		}
	}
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
