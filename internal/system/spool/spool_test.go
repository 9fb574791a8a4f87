package spool

import (
	"os"
	"testing"
	"testing/synctest"
	"time"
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
		if err != nil || dir.Keep(key, file) != nil {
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
		if dir.Find("old") != nil || dir.Find("new") == nil || dir.used != 3 {
			t.Errorf("%d bytes in %d files are kept", dir.used, len(dir.kept))
		}
	})
}
