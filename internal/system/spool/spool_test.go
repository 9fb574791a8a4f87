package spool

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func TestKeptFilesOutliveTheHubButNotTheirLifetime(t *testing.T) {
	path := t.TempDir()
	open := func() *Dir {
		dir, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		return dir
	}
	keep := func(dir *Dir, key string) {
		file, err := dir.Save(Text, []byte("abc"))
		if err != nil || dir.Keep("", key, file) != nil {
			t.Fatal(err)
		}
		file.Remove()
	}
	first := open()
	keep(first, "kept")
	if _, err := first.Save(JSON, []byte("1")); err != nil {
		t.Fatal(err)
	}
	if file := open().Find("kept"); file == nil || file.Bytes != 3 || file.Kind != Text {
		t.Errorf("found %+v", file)
	}
	if left, _ := os.ReadDir(path); len(left) != 1 {
		t.Errorf("%d files are left", len(left))
	}

	path = t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		dir := open()
		keep(dir, "old")
		time.Sleep(DefaultLifetime / 2)
		keep(dir, "new")
		time.Sleep(DefaultLifetime / 2)
		if dir.Expire(); dir.Find("old") != nil || dir.Find("new") == nil || dir.used != 3 {
			t.Errorf("%d bytes in %d files are kept", dir.used, len(dir.kept))
		}
	})
}

func TestOnePrincipalCannotPushOutAnothersFiles(t *testing.T) {
	path := t.TempDir()
	var dir *Dir
	open := func() {
		dir, _ = Open(path)
		dir.SetLimits(6400, DefaultLifetime)
	}
	keep := func(principal, key string, size int) {
		t.Helper()
		if file, err := dir.Save(Text, make([]byte, size)); err != nil || dir.Keep(principal, key, file) != nil {
			t.Fatal(err)
		}
	}
	expect := func(when string, kept ...string) {
		t.Helper()
		for _, key := range []string{"owner", "ann", "small", "bot 0", "bot 99"} {
			if (dir.Find(key) != nil) != slices.Contains(kept, key) {
				t.Errorf("%s, the file %q is %+v", when, key, dir.Find(key))
			}
		}
	}
	open()
	keep("", "owner", 2500)
	keep("ann", "ann", 1500)
	keep("ben", "small", 100)
	for i := range 100 {
		keep("bot", fmt.Sprint("bot ", i), 400)
		open() // whose a file is outlives the hub
	}
	expect("after a flood", "owner", "ann", "small", "bot 99")
	for i := range 100 {
		keep("", fmt.Sprint("more ", i), 400)
	}
	expect("after the owner's flood", "ann", "small", "bot 99")
	if _, err := dir.Save(Text, make([]byte, 6400)); !failure.Is(err, failure.Busy) || dir.Find("small") == nil {
		t.Errorf("a value as large as the cap got %v", err)
	}
}
