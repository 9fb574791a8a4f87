package spool

import (
	"os"
	"time"
)

const (
	// maxKept is how many files one principal may have.
	maxKept = 10_000
	// A principal other than the owner keeps at most one part in guestParts of the cap.
	guestParts = 4
	// No principal loses a file for lack of room while it holds less than one part in safeParts.
	safeParts = 64
)

// A holder has the kept files of one principal.
type holder struct {
	files []*File // oldest first
	bytes int64
}

// holderName is the start of the names of a principal's files. It is empty for the owner.
func holderName(principal string) string {
	if principal == "" {
		return ""
	}
	return digest(principal) + "-"
}

func (d *Dir) add(name string, file *File) *holder {
	if d.holders[name] == nil {
		d.holders[name] = new(holder)
	}
	h := d.holders[name]
	h.files, h.bytes, d.kept[file.key] = append(h.files, file), h.bytes+file.Bytes, file
	return h
}

func (d *Dir) removeOldest(h *holder) {
	oldest := h.files[0]
	os.Remove(oldest.Path)
	delete(d.kept, oldest.key)
	h.files, h.bytes, d.used = h.files[1:], h.bytes-oldest.Bytes, d.used-oldest.Bytes
}

// keepWithinShare removes a principal's oldest files until it has no more than it may. The newest always stays.
func (d *Dir) keepWithinShare(h *holder, isOwner bool) {
	for len(h.files) > maxKept || len(h.files) > 1 && !isOwner && h.bytes > d.cap/guestParts {
		d.removeOldest(h)
	}
}

func (d *Dir) hasExpired(file *File) bool { return time.Since(file.keptAt) >= d.lifetime }

func (d *Dir) expire() {
	for name, h := range d.holders {
		for len(h.files) > 0 && d.hasExpired(h.files[0]) {
			d.removeOldest(h)
		}
		if len(h.files) == 0 {
			delete(d.holders, name)
		}
	}
}

// makeRoom removes the oldest files of whoever holds the most, until extra bytes fit. It is not known whose value is
// being written, so small holders are spared. Together they never have more than half of the cap.
func (d *Dir) makeRoom(extra int64) {
	for d.used+extra > d.cap {
		largest := new(holder)
		for _, h := range d.holders {
			if h.bytes > largest.bytes {
				largest = h
			}
		}
		if largest.bytes <= d.cap/int64(max(safeParts, 2*len(d.holders))) {
			return
		}
		d.removeOldest(largest)
	}
}
