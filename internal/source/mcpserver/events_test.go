package mcpserver

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// readEvents returns the data of each event that has any.
func readEvents(stream io.Reader) (events []string, position streamPosition, err error) {
	err = position.read(stream, func(event io.Reader) error {
		if data, _ := io.ReadAll(event); len(data) > 0 {
			events = append(events, strings.TrimSpace(string(data)))
		}
		return nil
	})
	return events, position, err
}

func TestEventsAsServersWriteThem(t *testing.T) {
	long := strings.Repeat("x", 2*maxInMemory)
	for stream, want := range map[string][]string{
		"\uFEFFdata: 1\n\n":                         {"1"},
		"\uFEFFdata: " + long + "\r\n\r\ndata: 2\n": {long, "2"},
		": " + long + "\n\ndata:1\ndata: 2\n\n":     {"1\n2"},
		": ping\n\nevent: message\ndata: 1":         {"1"},
	} {
		if events, _, err := readEvents(strings.NewReader(stream)); err != nil || !slices.Equal(events, want) {
			t.Errorf("%.40q: %.40q, %v", stream, events, err)
		}
	}
}

func TestABrokenStreamIsResumedBeforeItsLastEvent(t *testing.T) {
	broken := errors.New("connection reset")
	var position streamPosition
	var outcomes []error
	err := position.read(io.MultiReader(strings.NewReader("id: 1\ndata: 1\n\nid: 2\ndata: [\n"), iotest.ErrReader(broken)), func(event io.Reader) error {
		_, err := io.ReadAll(event)
		outcomes = append(outcomes, err)
		return err
	})
	if !errors.Is(err, broken) || position.lastID != "1" || !slices.Equal(outcomes, []error{nil, broken}) {
		t.Errorf("%v after event %q: %v", err, position.lastID, outcomes)
	}
}

// eventsByTheBook reads a whole stream in the plainest way.
func eventsByTheBook(stream string) (events []string, lastID string) {
	var data []string
	id := ""
	dispatch := func() {
		if data != nil {
			events, data = append(events, strings.TrimSpace(strings.Join(data, "\n"))), nil
		}
	}
	for line := range strings.Lines(stream) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		field, value, _ := strings.Cut(strings.TrimPrefix(line, "\uFEFF"), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "":
			dispatch()
			lastID = id
		case field == "data":
			data = append(data, value)
		case field == "id":
			id = value
		}
	}
	dispatch()
	return events, lastID
}

func FuzzEvents(f *testing.F) {
	f.Add("id: 1\r\nretry: 10\r\nevent: message\r\ndata: {\r\ndata:}\r\n\r\n: ping\n\nid\ndata\n\nid: 3\ndata: cut")
	f.Add("\uFEFFdata:\n\n\nretry: -1\ndata : no\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		want, lastID := eventsByTheBook(stream)
		events, position, err := readEvents(iotest.OneByteReader(strings.NewReader(stream)))
		if err != nil || !slices.Equal(events, want) || position.lastID != lastID || position.retry < 0 {
			t.Errorf("got %q at %+v, %v; want %q at %q", events, position, err, want, lastID)
		}
	})
}
