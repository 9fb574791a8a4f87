package scene

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/image/bmp"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// fakeVantage plays Chaos Vantage's HTTP server, as far as other programs describe it.
type fakeVantage struct {
	sync.Mutex
	starting     bool
	loadingPolls int
	tasks        int
	opened       string
	pictureReply string // a format for the base64
}

func (v *fakeVantage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.Lock()
	defer v.Unlock()
	body, _ := io.ReadAll(r.Body)
	switch command := gjson.GetBytes(body, "command").Str; {
	case r.URL.Path == "/ping" && v.starting:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/ping":
		fmt.Fprint(w, "pong")
	case command == "getStatus":
		state := "RenderingInteractive"
		if v.loadingPolls > 0 {
			state = "LoadingScene"
			v.loadingPolls--
		}
		fmt.Fprintf(w, `{"state":%q,"appVersion":"3.0.1","lastProcessedTaskID":%d}`, state, v.tasks)
	case command == "openFile":
		v.opened, v.loadingPolls = gjson.GetBytes(body, "path").Str, 2
		v.tasks++
	case command == "getImage":
		picture := image.NewRGBA(image.Rect(0, 0, 200, 100))
		draw.Draw(picture, picture.Rect, image.NewUniform(color.RGBA{0, 200, 0, 255}), image.Point{}, draw.Src)
		var bitmap bytes.Buffer
		_ = bmp.Encode(&bitmap, picture)
		fmt.Fprintf(w, v.pictureReply, base64.StdEncoding.EncodeToString(bitmap.Bytes()))
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}

func (v *fakeVantage) set(change func()) {
	v.Lock()
	defer v.Unlock()
	change()
}

func (v *fakeVantage) listen(t *testing.T, address *net.TCPAddr) *httptest.Server {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: v}}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

// holdPort returns an address at which nothing listens. A connection that stays open keeps the port from being handed out.
func holdPort(t *testing.T) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialed.Close() })
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { accepted.Close() })
	return listener.Addr().(*net.TCPAddr)
}

func TestChaosVantageStandIn(t *testing.T) {
	vantage := &fakeVantage{starting: true}
	address := holdPort(t)
	server := vantage.listen(t, address)
	s := newFixture(t, Options{Settings: config.Scene{Host: config.Chaos, Port: uint16(address.Port), Program: "no-such-vantage"}})
	s.fails(failure.UnknownTool, "vantage_eval", nil)
	s.want(s.fails(failure.BridgeUnavailable, "vantage_ping", nil), "evidence.link", "ready_signal")
	vantage.set(func() { vantage.starting = false })
	s.want(s.do("vantage_start", nil), "[started,version]", `[false,"3.0.1"]`)
	s.want(s.status(), "[ready,hosts.0.state]", `[true,"RenderingInteractive"]`)

	path := s.write(`a "b".vrscene`, "")
	s.fails(failure.Conflict, "vantage_open_scene", args{"path": path})
	s.fails(failure.Conflict, "vantage_start", args{"scene": path})
	s.want(s.do("vantage_open_scene", args{"path": path, "discard": true}), "state", "RenderingInteractive")
	vantage.set(func() {
		if vantage.opened != path || vantage.tasks != 1 || vantage.loadingPolls != 0 {
			t.Errorf("the stand-in is %+v", vantage)
		}
	})

	for _, reply := range []string{"%s\x00", `{"status":"ok","image":"%s\u0000"}`} {
		vantage.set(func() { vantage.pictureReply = reply })
		picture := s.snapshot(args{"size": 50})
		if green, _ := brightness(picture); green != 200 || picture.Bounds().Size() != image.Pt(50, 25) {
			t.Errorf("the picture is %v with a green of %v", picture.Bounds(), green)
		}
	}
	s.want(s.do("vantage_snapshot", args{"path": "shot.png"}), "[brightness,saved]", fmt.Sprintf("[0.459,%q]", s.path("shot.png")))
	s.fails(failure.Conflict, "vantage_snapshot", args{"path": "shot.png"})
	s.fails(failure.InvalidArguments, "vantage_snapshot", args{"path": "shot.sh"})
	vantage.set(func() { vantage.pictureReply = "%.90s" })
	s.fails(failure.ToolFailed, "vantage_snapshot", nil)

	server.Close()
	s.fails(failure.BridgeUnavailable, "vantage_ping", nil)
	s.holds(s.fails(failure.BridgeUnavailable, "vantage_start", nil), "message", "no-such-vantage")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, _ = s.source.Ping(cancelled)
	if state := s.source.Listing().State; state != catalog.Idle {
		t.Errorf("after a cancelled ping it is %s", state)
	}
	if sessionsEnded := s.source.Listing().SessionsEnded; sessionsEnded != 1 {
		t.Errorf("it closed %d times", sessionsEnded)
	}
}

func TestStartingChaosVantage(t *testing.T) {
	address := holdPort(t)
	// The program notes its arguments and lasts as long as that note. The stand-in listens once it has run.
	program := filepath.Join(t.TempDir(), "vantage")
	script := "#!" + testkit.Need(t, "sh") + "\necho \"$@\" >~/started\nwhile [ -e ~/started ]; do sleep 0.1; done\n"
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	s := newFixture(t, Options{Settings: config.Scene{Host: config.Chaos, Port: uint16(address.Port), Program: program}})
	ended := make(chan error)
	go func() {
		_, err := s.try(t.Context(), "vantage_start", args{"scene": s.write("a.vrscene", "")})
		ended <- err
	}()
	s.until("the program runs", func() bool {
		arguments, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), "started"))
		return string(arguments) == "-skipHome\n"
	})
	new(fakeVantage).listen(t, address)
	if err := <-ended; err != nil {
		t.Error(err)
	}
	s.want(s.status(), "ready", "true")
}
