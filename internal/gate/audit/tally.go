package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// Period is the step in which a log counts calls. Every time zone's hours start on one.
const Period = 15 * time.Minute

// Counts are the calls that ended in a period.
type Counts struct {
	Succeeded int `json:"ok"`
	Refused   int `json:"refused"` // by policy, by the owner or by time
	Failed    int `json:"failed"`
}

func (c *Counts) add(other Counts) {
	c.Succeeded, c.Refused, c.Failed = c.Succeeded+other.Succeeded, c.Refused+other.Refused, c.Failed+other.Failed
}

// count adds a record with that event, if it is the outcome of a call.
func (c *Counts) count(event string) {
	switch KindOf(event) {
	case Done:
		c.Succeeded++
	case Refused:
		c.Refused++
	case Failed:
		c.Failed++
	}
}

func periodOf(moment time.Time) int64 { return moment.Truncate(Period).Unix() }

func countInto(periods map[int64]Counts, record Record) {
	counts := periods[periodOf(record.Time)]
	counts.count(record.Event)
	periods[periodOf(record.Time)] = counts
}

// A Tally counts the calls of a home's log by period. It reads each record once.
type Tally struct {
	Home   home.Dir
	Period time.Duration

	mu    sync.Mutex
	files []*fileTally
}

type fileTally struct {
	// A file is known by its first bytes, which hold a time and stay when it is renamed.
	head   string
	read   int64
	counts map[int64]*Counts
}

// Counts returns the calls by the Unix time at which each period starts.
func (t *Tally) Counts() map[int64]Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := map[string]*fileTally{}
	for _, tally := range t.files {
		known[tally.head] = tally
	}
	t.files = nil
	var reading sync.WaitGroup
	names, _ := os.ReadDir(folder(t.Home))
	for _, name := range names {
		file, err := os.Open(filepath.Join(folder(t.Home), name.Name()))
		if err != nil {
			continue
		}
		defer file.Close()
		head := make([]byte, 64)
		file.ReadAt(head, 0) //nolint:errcheck // a shorter file is counted afresh once it has grown
		tally := known[string(head)]
		if delete(known, string(head)); tally == nil {
			tally = &fileTally{head: string(head), counts: map[int64]*Counts{}}
		}
		t.files = append(t.files, tally)
		reading.Go(func() { tally.catchUp(file, t.Period) })
	}
	reading.Wait()
	total := map[int64]Counts{}
	for _, tally := range t.files {
		for start, counts := range tally.counts {
			sum := total[start]
			sum.add(*counts)
			total[start] = sum
		}
	}
	return total
}

func (f *fileTally) catchUp(file *os.File, period time.Duration) {
	lines := bufio.NewReaderSize(io.NewSectionReader(file, f.read, 1<<62), 64<<10)
	var minute []byte // how the line before starts, up to the minute of its time
	var current *Counts
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return // a line without its end is still being written
		}
		f.read += int64(len(line))
		if minute == nil || !bytes.HasPrefix(line, minute) {
			stamp := gjson.GetBytes(line, "time")
			at, err := time.Parse(time.RFC3339, stamp.Str)
			if err != nil {
				continue
			}
			start := at.Truncate(period).Unix()
			if f.counts[start] == nil {
				f.counts[start] = new(Counts)
			}
			current, minute = f.counts[start], append(minute[:0], line[:stamp.Index+len(`"2006-01-02T15:04`)]...)
		}
		current.count(gjson.GetBytes(line, "event").Str)
	}
}
