package results

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	searchBlock   = 1 << 20
	searchOverlap = 4 << 10 // a match up to this long is found across the edge of a block
	searchTime    = 20 * time.Second
	maxPattern    = 4 << 10
	maxMatches    = 100
	matchContext  = 200
	maxAround     = 20
)

// Search returns the lines from offset on that match a regular expression, up to about length bytes of them.
// Of a long line it returns the surroundings of each match. Each comes with so many lines around it.
func Search(ctx context.Context, file *spool.File, pattern string, around int, offset int64, length int) (Piece, error) {
	if len(pattern) > maxPattern {
		return Piece{}, failure.New(failure.TooLarge, "the pattern is longer than %d bytes", maxPattern)
	}
	matcher, err := newMatcher("(?m)" + pattern)
	if err != nil {
		return Piece{}, failure.New(failure.InvalidArguments, "pattern: %v", err).WithNext(`Use RE2 syntax, and \ before a literal ( [ . * or ?.`)
	}
	offset = max(0, offset)
	piece := Piece{Offset: offset, Bytes: file.Bytes, Matches: []int64{}}
	var lines [][]byte
	shown := int64(0) // up to where
	for deadline := time.Now().Add(searchTime); offset < file.Bytes && piece.NextOffset == 0; {
		block, err := readAt(file, offset, searchBlock+searchOverlap)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return Piece{}, err
		}
		matcher.load(block)
		own := len(block) // matches that start later belong to the next block
		if offset+int64(own) < file.Bytes {
			own = cmp.Or(bytes.LastIndexByte(block[:searchBlock], '\n')+1, searchBlock)
		}
		for from := int(max(0, shown-offset)); from < own; {
			start, end, found := nextMatch(matcher, from)
			if !found || start >= own {
				break
			}
			if length <= 0 || len(lines) == maxMatches {
				piece.NextOffset = offset + int64(start)
				break
			}
			start, end = widen(block, start, end, around, from)
			lines, piece.Matches = append(lines, bytes.Clone(block[start:end])), append(piece.Matches, offset+int64(start))
			length -= end - start
			from = max(end, from+1)
			if end < len(block) && block[end] == '\n' {
				from = end + 1
			}
			shown = offset + int64(from)
		}
		if offset += int64(own); time.Now().After(deadline) && offset < file.Bytes && piece.NextOffset == 0 {
			piece.NextOffset = offset
		}
	}
	if len(lines) > 0 {
		separator := "\n"
		if around > 0 {
			separator = "\n--\n"
		}
		piece.Offset, piece.Text = piece.Matches[0], string(bytes.Join(lines, []byte(separator)))
	} else if piece.NextOffset == 0 && !strings.Contains(pattern, "(?i") {
		piece.Next = "Nothing matches. Letter case matters, unless the pattern starts with (?i)."
	}
	return piece, nil
}

// widen adds up to so many short lines on each side, but none that starts before earliest.
func widen(block []byte, start, end, lines, earliest int) (int, int) {
	for range min(lines, maxAround) {
		if start > earliest && block[start-1] == '\n' {
			if before := bytes.LastIndexByte(block[:start-1], '\n') + 1; start-before <= 2*matchContext {
				start = max(before, earliest)
			}
		}
		if end+1 < len(block) && block[end] == '\n' {
			if after := bytes.IndexByte(block[end+1:], '\n'); after >= 0 && after <= 2*matchContext {
				end += 1 + after
			}
		}
	}
	return start, end
}

// nextMatch returns the line, or the part of a long line, in which the next match starts.
func nextMatch(matcher *matcher, from int) (start, end int, found bool) {
	at, past, found := matcher.find(from)
	if !found {
		return 0, 0, false
	}
	block := matcher.block
	start = max(from, at-matchContext)
	start += bytes.LastIndexByte(block[start:at], '\n') + 1
	start += partialStart(block[start:at])
	end = min(len(block), at+min(past-at, matchContext)+matchContext)
	if lineEnd := bytes.IndexByte(block[at:end], '\n'); lineEnd >= 0 {
		end = at + lineEnd
	}
	return start, start + len(wholeCharacters(block[start:end])), true
}
