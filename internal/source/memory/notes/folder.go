package notes

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// MaxBytes is the size of the largest note.
const MaxBytes = 16 << 20

// A Folder is the notes of one working tree. Its methods must not run side by side.
type Folder struct {
	brain string

	files     map[string]stamp  // every note, once Refresh has run
	spellings map[string]string // of each note and folder, by its folded path
	// Changed holds the notes that may have been written or removed. The search index deletes those that it has read.
	Changed  map[string]bool
	watcher  *watcher // nil where the system cannot report changes
	scanned  time.Time
	scanTook time.Duration
}

// Open returns the notes of the brain in a folder. It reads nothing yet.
func Open(brain string) *Folder { return &Folder{brain: brain} }

// Close stops watching the folder.
func (f *Folder) Close() { f.watcher.close() }

// AbsPath returns the path of a note on this machine.
func (f *Folder) AbsPath(file string) string {
	return filepath.Join(f.brain, filepath.FromSlash(Prefix+file))
}

// Stat returns nil if there is no such note. It refuses a path through a symbolic link.
func (f *Folder) Stat(file string) (fs.FileInfo, error) {
	full := Prefix + file
	for end := 0; ; end++ {
		length := strings.IndexByte(full[end:], '/')
		if end += length; length < 0 {
			end = len(full)
		}
		info, err := os.Lstat(filepath.Join(f.brain, filepath.FromSlash(full[:end])))
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
			return nil, nil
		case err != nil:
			return nil, err
		case info.Mode()&fs.ModeSymlink != 0 || length >= 0 && info.Mode()&fs.ModeIrregular != 0: // the latter is a junction
			return nil, failure.New(failure.InvalidArguments, "%s%s is a symbolic link, which could lead out of the brain", SecurityCheck, full[:end])
		case length < 0 && !info.Mode().IsRegular():
			return nil, nil
		case length < 0:
			return info, nil
		}
	}
}

// Read returns a note's content and what its file looked like, which is nil if there is no such note.
func (f *Folder) Read(file string) ([]byte, fs.FileInfo, error) {
	info, err := f.Stat(file)
	if info == nil {
		return nil, nil, err
	}
	if info.Size() > MaxBytes {
		return nil, nil, TooLarge(file, int(info.Size()))
	}
	content, err := os.ReadFile(f.AbsPath(file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil, failure.New(failure.ToolFailed, "%v", err)
	}
	return content, info, err
}

// TooLarge is the refusal of a note above MaxBytes.
func TooLarge(file string, size int) error {
	return failure.New(failure.TooLarge, "%s has %d bytes, and a note may have %d", file, size, MaxBytes).WithNext("Split it into several notes.")
}

// Text returns a note's content as text: as it is, unless it was saved as UTF-16.
func Text(content []byte) string {
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
		if decoded, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(content); err == nil {
			return string(decoded)
		}
	}
	return string(content)
}

// CheckRoom refuses a new note whose place is taken by something that is no note.
func (f *Folder) CheckRoom(file string) error {
	if _, err := os.Lstat(f.AbsPath(file)); err == nil || errors.Is(err, syscall.ENOTDIR) {
		return NoRoom(file)
	}
	return nil
}

// NoRoom is CheckRoom's refusal.
func NoRoom(file string) error {
	return failure.New(failure.InvalidArguments, "%s cannot be written: it is not a plain file, or one of its folders is a file", file).WithNext("Use another name.")
}

// CheckSpelling refuses a path that differs only by case from that of a note or folder.
func (f *Folder) CheckSpelling(file string) error {
	f.Refresh(false)
	for end := len(file); end > 0 && !f.Has(file); end = strings.LastIndexByte(file[:end], '/') {
		existing, taken := f.spellings[Fold(file[:end])]
		if taken && existing == file[:end] {
			break
		}
		if taken {
			info, err := os.Lstat(f.AbsPath(existing))
			// To macOS, both encodings of an accent are the same name, and git there stores only one.
			if given, _ := os.Lstat(f.AbsPath(file[:end])); os.SameFile(info, given) && slices.Contains(Spellings(existing), file[:end]) {
				break
			}
			if err == nil {
				return CaseClash(file[:end], existing)
			}
		}
	}
	return nil
}
