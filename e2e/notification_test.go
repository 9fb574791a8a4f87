package e2e

import (
	"bufio"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// busConfig starts no services, so that the bus holds nothing but what the test puts on it.
const busConfig = `<busconfig><type>session</type><listen>unix:dir=FOLDER</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`

// privateBus starts a D-Bus session of the test's own, and returns its address.
func privateBus(t *testing.T, p *testkit.Product) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "bus") // the test's own folder is too long a path for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	config := p.WriteFile("bus.conf", strings.Replace(busConfig, "FOLDER", folder, 1))
	daemon := p.Command(testkit.Need(t, "dbus-daemon"), "--nofork", "--print-address", "--config-file", config)
	printed, _ := daemon.StdoutPipe()
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		daemon.Process.Kill() //nolint:errcheck // it may have ended
		daemon.Wait()         //nolint:errcheck // it was killed
	})
	address, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(address)
}

// A notificationServer takes the desktop's part in the Desktop Notifications protocol, and passes on what it would show.
type notificationServer chan string

func (s notificationServer) Notify(app string, _ uint32, _, title, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	s <- app + ": " + title + ": " + body
	return 1, nil
}

func (notificationServer) GetCapabilities() ([]string, *dbus.Error) {
	return []string{"body", "body-markup"}, nil
}

func (notificationServer) GetServerInformation() (name, vendor, version, protocol string, _ *dbus.Error) {
	return "test", "test", "1", "1.2", nil
}

func TestTheRealNotifySendAnnouncesACall(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("notify-send is Linux's")
	}
	p := testkit.NewProduct(t)
	address, shown := privateBus(t, p), make(notificationServer, 10)
	bus, err := dbus.Connect(address)
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	const service = "org.freedesktop.Notifications"
	if err := bus.Export(shown, "/org/freedesktop/Notifications", service); err != nil {
		t.Fatal(err)
	}
	if _, err := bus.RequestName(service, dbus.NameFlagDoNotQueue); err != nil {
		t.Fatal(err)
	}
	// As under most clients, there is no LANG.
	p.Env = append(p.Env, "VANTAGE_DESKTOP=", "DISPLAY=none", "DBUS_SESSION_BUS_ADDRESS="+address, "PATH="+filepath.Dir(testkit.Need(t, "notify-send")))
	p.Configure("[approvals]\nopen_console = false\n%s", p.Fake("app").Table)

	for client, want := range map[string]string{"writer": "writer", `-u <b>a\101 & b`: `-u &lt;b&gt;a\101 &amp; b`, "Rédacteur 作家": "Rédacteur 作家"} {
		call := p.Stdio().Greet("2025-11-25", client).BeginCall("app__write", `{"text":"private"}`)
		testkit.Await(t, "the notification for "+client, func() bool { return len(shown) > 0 })
		wantEqual(t, "the notification", <-shown, "vantage-mcp: Vantage needs your approval: "+want+" wants to run app__write (writes)")
		p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
		wantEqual(t, "the call failed", call.Wait().IsError(), false)
	}
}
