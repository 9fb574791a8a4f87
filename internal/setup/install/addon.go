package install

import (
	"context"
	"os"
	"path/filepath"

	"github.com/vantage-mcp/vantage-mcp/hosts/blender"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
)

// An AddOnState is what Blender says of our add-on.
type AddOnState struct {
	Blender string `json:"blender"` // its version
	Folder  string `json:"folder"`
	// Installed is set if the add-on is there. With findings, it does not work as it should.
	Installed bool      `json:"installed"`
	Findings  []Finding `json:"findings"`
}

// InspectAddOn runs Blender, which alone knows its folders and preferences. It changes nothing.
func InspectAddOn(ctx context.Context, setup Setup) (AddOnState, error) {
	said, err := runInBlender(ctx, setup, "inspect")
	if err != nil {
		return AddOnState{}, err
	}
	state := AddOnState{Blender: said.version, Folder: said.folder, Installed: clientfile.Exists(said.folder)}
	find := func(problem string) { state.Findings = append(state.Findings, Finding{problem, "Install it again."}) }
	theirHome, _ := os.ReadFile(filepath.Join(said.folder, "home.txt"))
	switch isEnabled := said.wasThere; {
	case !state.Installed:
	case !isEnabled:
		find("It is switched off in Blender's preferences")
	case !blender.IsCurrent(said.folder):
		find("It is from another version of vantage-mcp")
	case !clientfile.SameFile(string(theirHome), string(setup.Home)):
		find("It was installed for another home of vantage-mcp")
	}
	return state, nil
}
