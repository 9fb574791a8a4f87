package owner

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	passphraseFile = "passphrase.json"
	shortest       = 8
	rounds         = 600_000

	freeAttempts = 5
	firstLockout = 2 * time.Second
	longestLock  = 15 * time.Minute
)

// ErrNoPassphrase means that nobody can decide yet.
var ErrNoPassphrase = errors.New("no passphrase is set yet; the owner sets one with `vantage-mcp passphrase`")

// storedPassphrase is a PBKDF2-HMAC-SHA256 hash, which unlike Argon2 leaves the hub's memory small.
type storedPassphrase struct {
	Version int    `json:"version"`
	Rounds  int    `json:"rounds"`
	Salt    string `json:"salt"`
	Hash    []byte `json:"hash"`
}

func (s storedPassphrase) hash(passphrase string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, passphrase, []byte(s.Salt), s.Rounds, sha256.Size)
}

// A Passphrase is what tells the owner from an agent, which has the same user id.
type Passphrase struct {
	Home home.Dir

	tickets ticketStore

	mu          sync.Mutex
	wrong       int       // in a row
	lockedUntil time.Time // monotonic, so that neither sleep nor setting the clock shortens it
}

func (p *Passphrase) read() (stored storedPassphrase, err error) {
	if err = home.ReadJSON(p.Home.Path(passphraseFile), 1, &stored); errors.Is(err, fs.ErrNotExist) {
		err = ErrNoPassphrase
	} else if err == nil && len(stored.Hash) != sha256.Size {
		err = fmt.Errorf("%s is damaged; delete it, and set the passphrase again", p.Home.Path(passphraseFile))
	}
	return stored, err
}

// IsSet is true for a damaged file too, which must not let anyone choose a new passphrase.
func (p *Passphrase) IsSet() bool {
	_, err := p.read()
	return !errors.Is(err, ErrNoPassphrase)
}

// Check takes one attempt at a time. After a few wrong ones it refuses all for a time that doubles.
func (p *Passphrase) Check(attempt string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait := time.Until(p.lockedUntil); wait > 0 {
		return fmt.Errorf("too many wrong passphrases; try again in %v", wait.Truncate(time.Second)+time.Second)
	}
	stored, err := p.read()
	if err != nil {
		return err
	}
	hash, err := stored.hash(attempt)
	if err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(hash, stored.Hash) == 1 {
		p.wrong = 0
		return nil
	}
	if p.wrong++; p.wrong >= freeAttempts {
		p.lockedUntil = time.Now().Add(min(firstLockout<<min(p.wrong-freeAttempts, 16), longestLock))
	}
	return errors.New("wrong passphrase")
}

// Set changes the passphrase, which takes the current one if there is one.
func (p *Passphrase) Set(current, next string) error {
	if p.IsSet() {
		if err := p.Check(current); err != nil {
			return fmt.Errorf("%w; if it is lost, delete %s", err, p.Home.Path(passphraseFile))
		}
	}
	if utf8.RuneCountInString(next) < shortest {
		return fmt.Errorf("a passphrase needs at least %d characters", shortest)
	}
	stored := storedPassphrase{Version: 1, Rounds: rounds, Salt: rand.Text()}
	var err error
	if stored.Hash, err = stored.hash(next); err != nil {
		return err
	}
	if err := p.Home.Create(); err != nil {
		return err
	}
	if err := home.WriteJSON(p.Home.Path(passphraseFile), stored); err != nil {
		return err
	}
	p.endInvitations()
	return nil
}
