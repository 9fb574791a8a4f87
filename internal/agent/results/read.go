package results

import (
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// A Piece is a part of a stored value.
type Piece struct {
	Text   string `json:"text"`
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"` // of the whole value
	// Matches has the offset of each passage of Text, after a search.
	Matches []int64 `json:"matches,omitzero"`
	// Next is a hint after a search that found nothing.
	Next string `json:"next,omitzero"`
	// NextOffset is where to go on; absent at the end.
	NextOffset int64 `json:"next_offset,omitzero"`
}

func readAt(file *spool.File, offset int64, length int) ([]byte, error) {
	in, err := os.Open(file.Path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data := make([]byte, max(0, min(int64(length), file.Bytes-offset)))
	if _, err := in.ReadAt(data, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data, nil
}

// wholeCharacters drops a character that the end of data cuts through.
func wholeCharacters(data []byte) []byte {
	for cut := len(data) - 1; cut >= max(0, len(data)-utf8.UTFMax); cut-- {
		if utf8.RuneStart(data[cut]) {
			if !utf8.FullRune(data[cut:]) {
				return data[:cut]
			}
			break
		}
	}
	return data
}

// partialStart counts the bytes at the start of data that end an earlier character.
func partialStart(data []byte) (n int) {
	for n < min(len(data), utf8.UTFMax-1) && !utf8.RuneStart(data[n]) {
		n++
	}
	return n
}

// Read returns about length bytes from offset, in whole characters. A negative offset counts from the end.
func Read(file *spool.File, offset int64, length int) (Piece, error) {
	if offset < 0 {
		offset = max(0, file.Bytes+offset)
	}
	offset = min(offset, file.Bytes)
	data, err := readAt(file, offset, max(length, 2*utf8.UTFMax))
	if err != nil {
		return Piece{}, err
	}
	if offset > 0 {
		skipped := partialStart(data)
		data, offset = data[skipped:], offset+int64(skipped)
	}
	if _, first := utf8.DecodeRune(data); offset+int64(min(len(data), length)) < file.Bytes {
		data = wholeCharacters(data[:min(len(data), max(length, first))])
	}
	piece := Piece{Text: string(data), Offset: offset, Bytes: file.Bytes}
	if end := offset + int64(len(data)); end < file.Bytes {
		piece.NextOffset = end
	}
	return piece, nil
}
