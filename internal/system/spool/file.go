package spool

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"time"
)

// A File is one whole value on disk.
type File struct {
	Path   string
	Kind   Kind
	Bytes  int64
	SHA256 string // in hex; empty for a scratch file and for one kept by an earlier hub

	dir     *Dir
	key     string
	keptAt  time.Time
	removed bool
}

// Remove frees the file, unless it is kept. It may be called twice, and on nil.
func (f *File) Remove() {
	if f == nil || f.key != "" || f.removed {
		return
	}
	f.removed = true
	os.Remove(f.Path)
	f.dir.release(f.Bytes)
}

// A Writer writes one value, unbuffered. Past a limit, Write fails as too_large or busy.
type Writer struct {
	out  *os.File
	hash hash.Hash // nil for a scratch file
	file *File
}

// Create starts a value, hashing it as it is written. End it with Finish or Abort.
func (d *Dir) Create(kind Kind) (*Writer, error) {
	w, err := d.CreateScratch(kind)
	if err == nil {
		w.hash = sha256.New()
	}
	return w, err
}

// CreateScratch is Create without the hash, for a value that will not be kept.
func (d *Dir) CreateScratch(kind Kind) (*Writer, error) {
	out, err := os.CreateTemp(d.path, partialPrefix)
	if err != nil {
		return nil, fmt.Errorf("cannot store the result: %w", err)
	}
	return &Writer{out: out, file: &File{Path: out.Name(), Kind: kind, dir: d}}, nil
}

// Save writes a value that is already in memory.
func (d *Dir) Save(kind Kind, data []byte) (*File, error) {
	w, err := d.Create(kind)
	if err != nil {
		return nil, err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return nil, err
	}
	return w.Finish()
}

func (w *Writer) Write(data []byte) (int, error) {
	if err := w.file.dir.reserve(w.file.Bytes, int64(len(data))); err != nil {
		return 0, err
	}
	w.file.Bytes += int64(len(data))
	if w.hash != nil {
		w.hash.Write(data)
	}
	n, err := w.out.Write(data)
	if err != nil {
		return n, fmt.Errorf("cannot store the result: %w", err)
	}
	return n, nil
}

// Finish ends the value and returns it.
func (w *Writer) Finish() (*File, error) {
	file := w.file
	w.file = nil
	if err := w.out.Close(); err != nil {
		file.Remove()
		return nil, fmt.Errorf("cannot store the result: %w", err)
	}
	if w.hash != nil {
		file.SHA256 = hex.EncodeToString(w.hash.Sum(nil))
	}
	return file, nil
}

// Abort discards an unfinished value. After Finish it does nothing, so it can be deferred.
func (w *Writer) Abort() {
	if w.file != nil {
		w.out.Close()
		w.file.Remove()
		w.file = nil
	}
}
