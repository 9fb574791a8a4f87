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
var ErrUnfinished = errors.New("if you mean it as it is, run `vantage-mcp config accept`, and otherwise `vantage-mcp config restore`")

// A lastGood is the last text of the config file that was known to be complete. It is kept in the home, so that
// a hub which starts during a save knows as much as one that was running.
type lastGood struct {
	Version int    `json:"version"`
	Text    []byte `json:"text"`
	// Longer is the previous text, if Text is only its beginning. A slow save may still be adding to Text,
	// so later texts are compared with Longer too.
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

// saveLastGood stores a text as complete, without checking what it lacks. The caller holds the lock.
func saveLastGood(dir home.Dir, text []byte) error {
	return home.WriteJSON(dir.Path(lastGoodFile), lastGood{Version: 1, Text: text})
}

// checkWhole returns ErrUnfinished if the file's text, which gave the settings, may be part of a save.
// The receiver may be nil. The caller holds the lock.
func (l *lastGood) checkWhole(dir home.Dir, text []byte, settings *Config) error {
	var reason string
	switch {
	case l == nil:
	case l.damage != nil:
		if isBlank(text) {
			reason = "is missing or has no settings, and " + lastGoodFile + " is damaged"
		}
	case bytes.Equal(text, l.Text):
		return nil
	default:
		if reason = looksCutShort(l.Text, text, settings); reason == "" && bytes.HasPrefix(text, l.Text) {
			reason = looksCutShort(l.Longer, text, settings)
		}
	}
	if reason == "" && isBeingWritten(dir, text) {
		reason = "is still open in a program that is writing it"
	}
	if reason != "" {
		return fmt.Errorf("%s %s; %w", dir.Path(FileName), reason, ErrUnfinished)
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

// InForce returns the settings that a running hub goes by: the file's or, if that has an error, the last good ones.
// So a typo in the file cannot keep an operator from revoking a token.
func InForce(dir home.Dir) (*Config, error) {
	settings, err := Load(dir)
	if last := readLastGood(dir); err != nil && last != nil && last.damage == nil {
		return Parse(dir, last.Text)
	}
	return settings, err
}

// Accept takes the config file to be what the owner means, even if it is missing, empty or looks cut short. It must be valid.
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
	return settings, saveLastGood(dir, text)
}

// Restore writes the last good text back to the config file. If the file has other settings, they are first
// saved beside it, and kept names that copy.
func Restore(dir home.Dir) (kept string, err error) {
	lock, err := lockFile(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	last := readLastGood(dir)
	if last == nil || last.damage != nil {
		return "", fmt.Errorf("there is no copy to restore, as %s is missing or damaged", dir.Path(lastGoodFile))
	}
	text, err := Read(dir)
	if err == nil && len(text) > 0 && !bytes.Equal(text, last.Text) {
		kept = dir.Path(FileName + ".replaced")
		err = home.WriteFile(kept, text)
	}
	if err != nil {
		return "", err
	}
	return kept, write(dir, last.Text)
}
