package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const lastGoodFile = "config.last-good.json"

// ErrUnfinished marks a file that is valid, but may be only part of what the owner is saving.
var ErrUnfinished = errors.New("if you mean it as it is, run `vantage-mcp config accept`")

// A lastGood is the config file as it was last taken to be whole. It is kept in the home, so that
// a hub which starts during a save knows as much as one that was running.
type lastGood struct {
	Version int    `json:"version"`
	Text    []byte `json:"text"`
	// Longer is the text before this one, if its end was lost harmlessly. A save that goes on is compared with it too.
	Longer []byte `json:"longer,omitzero"`

	damage error // why the record could not be read
}

// lockFile keeps the hub and the commands from seeing each other's changes half made.
func lockFile(dir home.Dir) (*flock.Flock, error) {
	if err := dir.Create(); err != nil {
		return nil, err
	}
	lock := flock.New(dir.Path("config.lock"))
	return lock, lock.Lock()
}

// readLastGood returns nil for a home that has no record.
func readLastGood(dir home.Dir) *lastGood {
	last := new(lastGood)
	if err := home.ReadJSON(dir.Path(lastGoodFile), 1, last); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return &lastGood{damage: err}
	}
	return last
}

// recordAsMeant makes a text the last good one, whatever it has lost. The caller holds the lock.
func recordAsMeant(dir home.Dir, text []byte) error {
	return home.WriteJSON(dir.Path(lastGoodFile), lastGood{Version: 1, Text: text})
}

// checkWhole returns ErrUnfinished if the file's text, which gave the settings, may be part of a save.
// The receiver may be nil. The caller holds the lock.
func (l *lastGood) checkWhole(dir home.Dir, text []byte, settings *Config) error {
	var doubt string
	switch {
	case l == nil:
	case l.damage != nil:
		if isBlank(text) {
			doubt = "is missing or has no settings, and " + lastGoodFile + " is damaged"
		}
	case bytes.Equal(text, l.Text):
		return nil
	default:
		if doubt = looksCutShort(l.Text, text, settings); doubt == "" && bytes.HasPrefix(text, l.Text) {
			doubt = looksCutShort(l.Longer, text, settings)
		}
	}
	if doubt == "" && isBeingWritten(dir, text) {
		doubt = "is still open in a program that is writing it"
	}
	if doubt != "" {
		return fmt.Errorf("%s %s; %w", dir.Path(FileName), doubt, ErrUnfinished)
	}
	return nil
}

// isBeingWritten reads the file again after asking the system, as the writer may have finished since the text was read.
func isBeingWritten(dir home.Dir, text []byte) bool {
	if isOpenForWriting(dir.Path(FileName)) {
		return true
	}
	again, err := Read(dir)
	return err != nil || !bytes.Equal(again, text)
}

// A Follower loads the settings for a hub, again and again. It is not safe for concurrent use.
type Follower struct {
	Home home.Dir
	// loaded stands in for a record that is lost or could not be written.
	loaded *lastGood
}

// Load returns the file's settings, which become the last good ones. With ErrUnfinished it returns the
// last good settings instead, if there are any.
func (f *Follower) Load() (*Config, error) {
	lock, err := lockFile(f.Home)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	text, settings, err := loadText(f.Home)
	if err != nil {
		return nil, err
	}
	recorded := readLastGood(f.Home)
	last := recorded
	if last == nil || last.damage != nil {
		last = cmp.Or(f.loaded, last)
	}
	if err := last.checkWhole(f.Home, text, settings); err != nil {
		if last == nil || last.damage != nil {
			return nil, err
		}
		settings, _ = Parse(f.Home, last.Text)
		return settings, err
	}
	f.loaded = &lastGood{Version: 1, Text: text, Longer: last.longerThan(text)}
	if recorded == nil || recorded.damage != nil || !bytes.Equal(text, recorded.Text) {
		if err := home.WriteJSON(f.Home.Path(lastGoodFile), f.loaded); err != nil {
			slog.Warn("the next hub will not know these settings as the last good ones", "error", err)
		}
	}
	return settings, nil
}

// longerThan returns the earlier text whose end the new one lacks, or nil.
func (l *lastGood) longerThan(text []byte) []byte {
	switch {
	case l == nil:
	case bytes.HasPrefix(text, l.Text) && len(lostEnd(l.Longer, text)) > 0:
		return l.Longer
	case len(lostEnd(l.Text, text)) > 0:
		return l.Text
	}
	return nil
}

// Accept takes the config file as the owner's word, even if it is missing, empty or looks cut short. It must be valid.
func Accept(dir home.Dir) (*Config, error) {
	lock, err := lockFile(dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	text, settings, err := loadText(dir)
	if err != nil {
		return nil, err
	}
	return settings, recordAsMeant(dir, text)
}
