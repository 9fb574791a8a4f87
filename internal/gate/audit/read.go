package audit

import (
	"bytes"
	"context"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// Newest yields the records of a home's log, the newest first. It reads only as far as it is asked to.
func Newest(dir home.Dir) iter.Seq[Record] { return matching(context.Background(), dir, nil) }

// matching is Newest for the records that contain the words, as a [Filter] gives them. It stops when ctx ends.
func matching(ctx context.Context, dir home.Dir, words [][]string) iter.Seq[Record] {
	contains := containing(words)
	matches := func(text []byte) bool { return ctx.Err() == nil && contains(text) }
	return func(yield func(Record) bool) {
		files, _ := os.ReadDir(folder(dir)) // audit-TIME.jsonl sorts before audit.jsonl
		for _, file := range slices.Backward(files) {
			for line := range linesBackward(filepath.Join(folder(dir), file.Name()), matches) {
				if record, err := decode(line); err == nil && !yield(record) {
					return
				}
			}
		}
	}
}

// containing returns a test of whether some lines contain a word of each list, in any letter case.
func containing(words [][]string) func(lines []byte) bool {
	lists := make([][][]byte, len(words))
	for i, list := range words {
		for _, word := range list {
			lists[i] = append(lists[i], asInLine(word))
		}
	}
	return func(lines []byte) bool {
		if len(lists) > 0 {
			lines = bytes.ToLower(lines)
		}
		isThere := func(word []byte) bool { return bytes.Contains(lines, word) }
		return !slices.ContainsFunc(lists, func(list [][]byte) bool { return !slices.ContainsFunc(list, isThere) })
	}
}

// asInLine returns a word as JSON writes it inside a text.
func asInLine(word string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, word)
	return quoted[1 : len(quoted)-1]
}

func decode(line []byte) (record Record, err error) {
	err = json.Unmarshal(line, &record, jsontext.AllowDuplicateNames(true))
	return record, err
}

// linesBackward yields the wanted lines of a file, the last first. It skips a whole block that is not
// wanted, so wanted must be true for any text that contains a wanted line.
func linesBackward(path string, wanted func([]byte) bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		end, _ := file.Seek(0, io.SeekEnd)
		var partial []byte
		for end > 0 {
			size := int(min(end, 64<<10))
			block := make([]byte, size, size+len(partial))
			end -= int64(size)
			if _, err := file.ReadAt(block, end); err != nil {
				return
			}
			if block = append(block, partial...); end > 0 {
				partial, block, _ = bytes.Cut(block, []byte("\n"))
			}
			if !wanted(block) {
				continue
			}
			for _, line := range slices.Backward(bytes.Split(block, []byte("\n"))) {
				if wanted(line) && !yield(line) {
					return
				}
			}
		}
	}
}
