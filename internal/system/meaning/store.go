package meaning

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/minilm"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// A collection's file has a record for each text: its key, and its vector's scale and numbers. A checksum ends it.
const (
	scaleAt     = len(key{})
	numbersAt   = scaleAt + 4
	recordBytes = numbersAt + len(minilm.Vector{}.Numbers)

	saveAfter = 15 * time.Second
)

// checksum covers the model too, so that another model's vectors are never used.
func checksum(records []byte) []byte {
	hash := sha256.New()
	hash.Write([]byte(packedFile.SHA256))
	hash.Write(records)
	return hash.Sum(nil)
}

// readFile does so once. The vectors of a damaged file are made again. The caller holds the lock.
func (c *Collection) readFile() {
	if c.read {
		return
	}
	c.read = true
	data, err := os.ReadFile(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	records := data[:len(data)/recordBytes*recordBytes]
	if !bytes.Equal(checksum(records), data[len(records):]) {
		slog.Warn("a file of vectors is damaged, and is made again", "file", c.path)
		c.changed()
		return
	}
	for record := range slices.Chunk(records, recordBytes) {
		vector := &minilm.Vector{Scale: math.Float32frombits(binary.LittleEndian.Uint32(record[scaleAt:]))}
		copy(vector.Numbers[:], record[numbersAt:])
		c.member(key(record)).vector.Store(vector)
	}
	c.tidyQueue()
}

// tidyQueue drops the texts that need no vector after all. The caller holds the lock.
func (c *Collection) tidyQueue() {
	c.queue = slices.DeleteFunc(c.queue, func(text *Text) bool {
		if text.users > 0 && text.vector.Load() == nil {
			return false
		}
		c.queuedBytes, text.content = c.queuedBytes-len(text.content), ""
		return true
	})
}

// Sweep forgets the texts that nobody has added or that all have released, if the collection has more than room texts in all.
func (c *Collection) Sweep(room int) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readFile(); len(c.texts) <= room {
		return
	}
	maps.DeleteFunc(c.texts, func(_ key, text *Text) bool {
		if text.users == 0 && text.vector.Load() != nil {
			c.changed()
		}
		return text.users == 0
	})
	c.tidyQueue()
}

// changed schedules a save. The caller holds the lock.
func (c *Collection) changed() {
	if c.saving == nil && c.life.Err() == nil {
		c.saving = time.AfterFunc(saveAfter, panics.Guard(c.saveOrWarn, nil))
	}
}

func (c *Collection) saveOrWarn() {
	if err := c.Save(); err != nil {
		slog.Warn("cannot save vectors, so they will be made again", "error", err)
	}
}

// Save writes what has changed. That also happens by itself, some seconds after a change.
func (c *Collection) Save() error {
	if c == nil {
		return nil
	}
	c.fileMu.Lock()
	defer c.fileMu.Unlock()
	records, changed := c.takeRecords()
	if !changed {
		return nil
	}
	return home.WriteFile(c.path, append(records, checksum(records)...))
}

func (c *Collection) takeRecords() (records []byte, changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.saving == nil {
		return nil, false
	}
	c.saving.Stop()
	c.saving, records = nil, make([]byte, 0, (len(c.texts)+1)*recordBytes)
	for _, text := range c.texts {
		if vector := text.vector.Load(); vector != nil {
			records = binary.LittleEndian.AppendUint32(append(records, text.key[:]...), math.Float32bits(vector.Scale))
			records = append(records, vector.Numbers[:]...)
		}
	}
	return records, true
}

// Close ends the background work, and saves.
func (c *Collection) Close() {
	if c != nil {
		c.stop()
		c.saveOrWarn()
	}
}
