package testkit

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

// Blender returns the Blender to test with: $VANTAGE_TEST_BLENDER, or else the one on PATH.
func Blender(t T) string {
	t.Helper()
	if program := os.Getenv("VANTAGE_TEST_BLENDER"); program != "" {
		return program
	}
	return Need(t, "blender")
}

// Blenders are the versions that the headless tests run in: Debian's program, and Blender's own wheels.
var Blenders = []string{"blender", "bpy-4.5", "bpy-5"}

// HeadlessBlender returns the program for one of Blenders. The wheels have no window.
func HeadlessBlender(t T, name string) string {
	t.Helper()
	if name == "blender" {
		return Blender(t)
	}
	return Need(t, name+"/bin/blender")
}

// Display starts an X server that lasts as long as the test, and returns its name for $DISPLAY.
func Display(t T) string {
	t.Helper()
	server := exec.Command(Need(t, "Xvfb"), "-displayfd", "1", "-screen", "0", "1024x640x24", "-nolisten", "tcp", "-noreset")
	announced, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(os.Interrupt)
		_ = server.Wait()
	})
	number, err := bufio.NewReader(announced).ReadString('\n')
	if err != nil {
		t.Fatalf("Xvfb did not start: %v", err)
	}
	return ":" + strings.TrimSpace(number)
}

// NewBlenderProduct is a product that may run any code in the test's Blender. Its hosts are killed when the test ends.
func NewBlenderProduct(t T) *Product {
	t.Helper()
	p := NewProduct(t)
	p.Env = append(p.Env, "TMPDIR="+p.User)
	p.Configure("[policy]\npreset = 'trusted'\ndestructive = 'allow'\n[scene]\nprogram = %q\n", Blender(t))
	t.Cleanup(func() {
		announcements, _ := filepath.Glob(filepath.Join(p.Home, "hosts", "*.json"))
		for _, path := range announcements {
			announcement, _ := os.ReadFile(path)
			if pid := int(gjson.GetBytes(announcement, "pid").Int()); pid > 0 {
				if host, err := os.FindProcess(pid); err == nil {
					_ = host.Kill()
				}
			}
		}
	})
	return p
}
