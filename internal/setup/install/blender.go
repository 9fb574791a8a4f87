package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/hosts/blender"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene"
)

const blenderTimeout = 2 * time.Minute

func findBlender(setup Setup) (string, error) {
	if setup.Settings.Scene.Host == config.Chaos {
		return scene.FindBlender("")
	}
	return scene.FindBlender(setup.Settings.Scene.Program)
}

func blenderFound(setup Setup) bool {
	_, err := findBlender(setup)
	return err == nil
}

func blenderDryRun(setup Setup, action string) (string, error) {
	program, err := findBlender(setup)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("would run %s to %s the add-on and save its preferences.", program, action), nil
}

func installBlender(ctx context.Context, setup Setup) (string, error) {
	if setup.DryRun {
		return blenderDryRun(setup, "enable")
	}
	done, err := runInBlender(ctx, setup, "install")
	if err != nil {
		return "", err
	}
	setup.changed("the add-on is enabled in " + done.folder)
	// A Blender that is open writes its own preferences back when it quits.
	return fmt.Sprintf("the add-on is enabled in Blender %s (%s). If Blender is open, quit it and run this again.", done.version, done.folder), nil
}

func uninstallBlender(ctx context.Context, setup Setup) (string, error) {
	if setup.DryRun {
		return blenderDryRun(setup, "remove")
	}
	done, err := runInBlender(ctx, setup, "uninstall")
	if err != nil {
		return "", err
	}
	if !done.wasThere {
		return fmt.Sprintf("Blender %s did not have the add-on.", done.version), nil
	}
	setup.changed("the add-on is removed from " + done.folder)
	return fmt.Sprintf("the add-on is removed from Blender %s.", done.version), nil
}

type blenderOutcome struct {
	version, folder string
	wasThere        bool
}

// runInBlender lets Blender do the work, since only it knows its folders and can write its preferences.
func runInBlender(ctx context.Context, setup Setup, action string) (none blenderOutcome, _ error) {
	program, err := findBlender(setup)
	if err != nil {
		return none, fmt.Errorf("%w. %s", err, failure.From(err).Next)
	}
	staging, err := os.MkdirTemp("", "vantage-mcp-")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(staging)
	addOn, err := blender.Extract(staging)
	script := filepath.Join(staging, "install.py")
	if err == nil {
		// A Blender that is opened from the desktop has no VANTAGE_HOME.
		err = errors.Join(os.WriteFile(filepath.Join(addOn, "home.txt"), []byte(setup.Home), 0o600),
			os.WriteFile(script, []byte(blender.Installer), 0o600))
	}
	if err != nil {
		return none, err
	}

	ctx, cancel := context.WithTimeout(ctx, blenderTimeout)
	defer cancel()
	command := scene.BlenderCommand(ctx, program, "--background", "--python-exit-code", "1", "--python", script, "--", action)
	command.WaitDelay = time.Second // another add-on may leave a process holding the output
	output, _ := command.CombinedOutput()
	for line := range strings.Lines(string(output)) {
		if fields := strings.SplitN(strings.TrimRight(line, "\r\n"), "\t", 4); len(fields) == 4 && fields[0] == "vantage-mcp" {
			return blenderOutcome{version: fields[1], wasThere: fields[2] == "True", folder: fields[3]}, nil
		}
	}
	return none, fmt.Errorf("%s did not %s the add-on (%v). Its last words:\n%s", program, action, command.ProcessState, output[max(0, len(output)-1500):])
}
