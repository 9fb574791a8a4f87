package owner

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

// A Setting is one key of config.toml with its new value. A nil value removes the key.
type Setting struct {
	Path  []string `json:"path"`
	Value any      `json:"value"`
	// AddRule or RemoveRule, if set, is the change in place of a key's.
	AddRule    *config.Rule `json:"add_rule"`
	RemoveRule *config.Rule `json:"remove_rule"`
}

// isEditable leaves out every key that names a program or an address.
func (s Setting) isEditable() bool {
	switch strings.Join(s.Path, " ") {
	case "surface", "hot_set", "pinned", "approvals notify", "approvals open_console", "approvals elicitation":
		return true
	}
	return len(s.Path) > 1 && s.Path[0] == "policy"
}

func (s Setting) applyTo(draft *config.Draft) error {
	switch {
	case s.AddRule != nil:
		draft.AddRule(*s.AddRule)
	case s.RemoveRule != nil:
		draft.RemoveRule(*s.RemoveRule)
	case !s.isEditable():
		return fmt.Errorf("%q cannot be changed here; edit %s", s.Path, config.FileName)
	case s.Value == nil:
		draft.Remove(s.Path)
	default:
		draft.Set(s.Path, s.Value)
	}
	return nil
}

func (s Setting) String() string {
	switch {
	case s.AddRule != nil:
		return "rule added: " + s.AddRule.String()
	case s.RemoveRule != nil:
		return "rule removed: " + s.RemoveRule.String()
	case s.Value == nil:
		return tomledit.Dotted(s.Path) + " removed"
	}
	return fmt.Sprint(tomledit.Dotted(s.Path), " = ", s.Value)
}

// An edit is the text of the config before and after a change.
type edit struct{ before, after []byte }

// Configure changes one setting, and returns once the hub has applied it. The rest of the file stays as it is.
// A change that takes back the one before it gives the file back as it was, with each comment in its old place.
func (a *Authenticated) Configure(setting Setting) error {
	var made edit
	err := config.Edit(a.service.Passphrase.Home, func(_ *config.Config, draft *config.Draft) error {
		made.before = draft.Text()
		if err := setting.applyTo(draft); err != nil {
			return err
		}
		if last := a.service.lastEdit.Load(); last != nil && bytes.Equal(last.after, made.before) {
			draft.Prefer(last.before)
		}
		draft.Prefer(made.before)
		made.after = draft.Text()
		return nil
	})
	if err != nil {
		return err
	}
	if !bytes.Equal(made.before, made.after) {
		a.service.lastEdit.Store(&made)
		a.service.Audit.WriteLater(audit.Record{Event: audit.Configured, Tool: setting.String(), By: "owner"})
	}
	return a.service.Reload()
}

// Preview returns the settings that Configure would lead to. It changes nothing.
func (a *Authenticated) Preview(setting Setting) (*config.Config, error) {
	_, draft, err := config.NewDraft(a.service.Passphrase.Home)
	if err == nil {
		err = setting.applyTo(draft)
	}
	if err != nil {
		return nil, err
	}
	return draft.Settings()
}
