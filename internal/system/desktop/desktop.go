// Package desktop shows notifications and opens the browser, with the system's own programs. Texts
// reach them as arguments or variables, never as part of a command or a script.
package desktop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
)

// Variable, set to "off", makes the machine count as one without a desktop.
const Variable = "VANTAGE_DESKTOP"

// ErrNone means that there is no screen to show anything on.
var ErrNone = errors.New("there is no desktop")

const (
	appleScript = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
	// A toast needs the id of an installed app, so it takes PowerShell's.
	powerShell = `$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; ` +
		`$toast = $manager::GetTemplateContent('ToastText02'); $lines = $toast.GetElementsByTagName('text'); ` +
		`$lines.Item(0).InnerText = $env:VANTAGE_TITLE; $lines.Item(1).InnerText = $env:VANTAGE_MESSAGE; ` +
		`$manager::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe').Show([Windows.UI.Notifications.ToastNotification]::new($toast))`
)

// Notify shows a notification. The title is the program's own text; the message may be anyone's.
func Notify(title, message string) error {
	switch runtime.GOOS {
	case "darwin":
		return start(nil, "osascript", "-e", appleScript, title, message)
	case "windows":
		return start([]string{"VANTAGE_TITLE=" + title, "VANTAGE_MESSAGE=" + message}, "powershell", "-NoProfile", "-NonInteractive", "-Command", powerShell)
	}
	// notify-send reads backslash escapes, and the notification server markup.
	message = strings.NewReplacer(`\`, `\\`, "&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(message)
	return start(nil, "notify-send", "--app-name=vantage-mcp", "--", title, message)
}

// Open shows an address, or an HTML file, in the browser. Other users can see which.
func Open(url string) error {
	switch runtime.GOOS {
	case "darwin":
		return start(nil, "open", url)
	case "windows":
		return start(nil, "rundll32", "url.dll,FileProtocolHandler", url)
	}
	return start(nil, "xdg-open", url)
}

// IsPresent reports whether there is a screen to show anything on.
func IsPresent() bool {
	_, ok := sessionEnvironment()
	return ok
}

// start does not wait for long, as an opener may last as long as the browser.
func start(variables []string, program string, arguments ...string) error {
	environment, ok := sessionEnvironment()
	if !ok {
		return ErrNone
	}
	started, err := child.StartDetached(func() *exec.Cmd {
		command := exec.Command(program, arguments...)
		command.Env = append(environment, variables...)
		return command
	})
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- started.Wait() }()
	select {
	case err = <-ended:
	case <-time.After(time.Second):
	}
	if err != nil {
		return fmt.Errorf("%s: %w", program, err)
	}
	return nil
}

// sessionEnvironment returns the variables with which a program finds the screen, if there is one.
func sessionEnvironment() (environment []string, ok bool) {
	switch {
	case strings.EqualFold(os.Getenv(Variable), "off"):
		return nil, false
	case runtime.GOOS == "darwin" || runtime.GOOS == "windows":
		return os.Environ(), os.Getenv("SSH_CONNECTION") == ""
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		return os.Environ(), true
	}
	// Most clients strip these from the environment of their servers. The user's service manager has them.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	environment = append(os.Environ(), fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", os.Getuid()))
	ask := exec.CommandContext(ctx, "systemctl", "--user", "show-environment")
	ask.Env = environment
	listed, _ := ask.Output()
	for line := range strings.Lines(string(listed)) {
		switch name, _, _ := strings.Cut(line, "="); name {
		case "DISPLAY", "WAYLAND_DISPLAY":
			ok = true
			fallthrough
		case "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "XDG_CURRENT_DESKTOP", "XDG_DATA_DIRS", "XDG_SESSION_TYPE":
			environment = append(environment, strings.TrimSpace(line))
		}
	}
	return environment, ok
}
