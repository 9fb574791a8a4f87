package notes

import (
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"time"
)

// How many times its own duration a scan is trusted for. A watcher reports this machine's edits at
// once, so scans then only serve folders that another machine writes to.
const (
	trustWatched   = 1000
	trustUnwatched = 20
)

type stamp struct{ size, modified int64 }

// Changed holds the paths of notes that may have been written or removed. Its owner deletes those
// that it has dealt with.
type Changed map[string]struct{}

// Track returns a set that starts with every note, and to which Refresh adds.
func (f *Folder) Track() Changed {
	changed := make(Changed, len(f.files))
	for file := range f.files {
		changed[file] = struct{}{}
	}
	f.trackers = append(f.trackers, changed)
	return changed
}

// Has reports whether the note existed at the last Refresh.
func (f *Folder) Has(file string) bool { _, ok := f.files[file]; return ok }

// All yields the notes as of the last Refresh, in no order.
func (f *Folder) All() iter.Seq[string] { return maps.Keys(f.files) }

// Sorted returns the notes as of the last Refresh, in the order of their paths.
func (f *Folder) Sorted() []string {
	if f.sorted == nil {
		f.sorted = slices.Sorted(f.All())
	}
	return slices.Clone(f.sorted)
}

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
	for _, changed := range f.trackers {
		changed[file] = struct{}{}
	}
	if f.Has(file) != (info != nil) {
		f.sorted = nil
	}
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
		f.files, f.spellings = map[string]stamp{}, map[string]string{}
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
		if f.watcher != nil && !f.watcher.add(f.Locate(prefix), prefix) {
			f.watcher.close()
			f.watcher = nil
		}
		folder, err := os.Open(f.Locate(prefix))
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
