package python

import (
	"archive/zip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestZoneNamesAreThoseOfGo(t *testing.T) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	listed := strings.Fields(zoneNames)
	for _, zone := range archive.File {
		if !slices.Contains(listed, zone.Name) {
			t.Errorf("add %s to zones.txt", zone.Name)
		}
	}
	if len(listed) != len(archive.File) {
		t.Errorf("zones.txt has %d names, and Go has %d", len(listed), len(archive.File))
	}
}
