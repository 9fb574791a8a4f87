package notes

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"
)

// A scan's result is reused for this many times as long as the scan took. A watcher reports this machine's
// edits at once, so with one, scans only serve network folders that another machine writes to.
const (
	trustWatched   = 1000
	trustUnwatched = 20
)

type stamp struct{ size, modified int64 }

// Has reports whether the note existed at the last Refresh.
func (f *Folder) Has(file string) bool { _, ok := f.files[file]; return ok }

// Sorted returns the notes as of the last Refresh, in the order of their paths.
func (f *Folder) Sorted() []string { return slices.Sorted(maps.Keys(f.files)) }

// Modified returns when a note was last written, in nanoseconds.
func (f *Folder) Modified(file string) int64 { return f.files[file].modified }

// Refresh finds out what changed. Without a watcher that takes a scan, and a recent one is reused
// unless exact is set.
func (f *Folder) Refresh(exact bool) {
	files, complete := f.watcher.drain()
	for _, file := range files {
		f.Touch(file)
	}
	age := time.Since(f.scanned)
	watched := f.watcher != nil
	if f.files == nil || watched && (!complete || age > max(time.Second, trustWatched*f.scanTook)) ||
		!watched && (exact || age > trustUnwatched*f.scanTook) {
		f.scan(!complete)
	}
}

// Touch records that a note was written or removed.
func (f *Folder) Touch(file string) {
	if f.files != nil && IsNote(file) {
		info, _ := f.Stat(file)
		f.record(file, info)
	}
}

func (f *Folder) record(file string, info fs.FileInfo) {
	f.Changed[file] = true
	if info == nil {
		delete(f.files, file)
		if f.spellings[Fold(file)] == file {
			delete(f.spellings, Fold(file))
		}
		return
	}
	if !f.Has(file) {
		for name := file; name != "."; name = path.Dir(name) {
			f.spellings[Fold(name)] = name
		}
	}
	f.files[file] = stamp{info.Size(), info.ModTime().UnixNano()}
}

func (f *Folder) scan(rewatch bool) {
	start := time.Now()
	if f.files == nil {
		f.files, f.spellings, f.Changed = map[string]stamp{}, map[string]string{}, map[string]bool{}
	}
	if rewatch && f.watcher == nil {
		f.watcher = newWatcher()
	}
	f.watcher.forget()
	// A file can change again within the clock tick in which a scan saw it.
	unsettled := f.scanned.Add(-20 * time.Millisecond).UnixNano()
	found := make(map[string]bool, len(f.files))
	var walk func(prefix string)
	walk = func(prefix string) {
		if f.watcher != nil && !f.watcher.add(f.AbsPath(prefix), prefix) {
			f.watcher.close()
			f.watcher = nil
		}
		folder, err := os.Open(f.AbsPath(prefix))
		if err != nil {
			return
		}
		entries, _ := folder.Readdir(0)
		folder.Close()
		for _, info := range entries {
			file := prefix + info.Name()
			if info.Mode().Type() == fs.ModeDir && IsNote(file+"/any.md") {
				walk(file + "/")
			} else if old, known := f.files[file]; info.Mode().IsRegular() && (known || IsNote(file)) {
				found[file] = true
				if !known || old != (stamp{info.Size(), info.ModTime().UnixNano()}) || old.modified >= unsettled {
					f.record(file, info)
				}
			}
		}
	}
	if _, err := f.Stat("any"); err == nil { // the notes' folder itself is no link
		walk("")
	}
	for file := range f.files {
		if !found[file] {
			f.record(file, nil)
		}
	}
	f.scanned, f.scanTook = start, time.Since(start)
}
