// Package history is a brain's private history: every version of a note that an agent wrote or
// replaced, whether or not it was committed. It is a bbolt file of its own, so it needs no git,
// works beside a repository of any format, and is never pushed.
package history

import (
	"bytes"
	"crypto/rand"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.etcd.io/bbolt"
)

// An ID names a text. It equals the text's id in a SHA-1 repository, so a committed text can be
// found there and need not be stored twice. The empty ID stands for a note that does not exist.
type ID string

// IDOf returns the ID of a text.
func IDOf(content []byte) ID {
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return ID(hex.EncodeToString(hash.Sum(nil)))
}

// A Record is one version of one note.
type Record struct {
	Revision string    `json:"revision"`
	Time     time.Time `json:"time"`
	Branch   string    `json:"branch"`
	File     string    `json:"file"`
	Text     ID        `json:"text,omitzero"`
	Subject  string    `json:"subject"`
	Author   string    `json:"author,omitzero"` // the client's name
	// Agent is a digest of the id of the agent that wrote the text. A text that was found has none.
	Agent string `json:"agent,omitzero"`
	// Base is the branch's last commit at the time.
	Base string `json:"base,omitzero"`
	// InGit means that a commit had this text already, and ToCommit that one was to follow at once.
	InGit    bool `json:"inGit,omitzero"`
	ToCommit bool `json:"toCommit,omitzero"`
	Migrated bool `json:"migrated,omitzero"`
}

// The buckets of the file.
const (
	texts   = "texts"   // ID: content
	records = "records" // number: Record
	byNote  = "byNote"  // file, NUL, number: nothing
	uses    = "uses"    // file, NUL, ID: when the text was last stored as a version of that note
)

// A Store is the open file. Only one process may have it open, so callers close it soon.
type Store struct{ db *bbolt.DB }

// Open opens the file, and first makes it if there is none.
func Open(path string) (*Store, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: 10 * time.Second})
	if err != nil {
		return nil, fmt.Errorf("cannot open the private history in %s: %w", path, err)
	}
	return &Store{db}, nil
}

// Close closes the file.
func (s *Store) Close() error { return s.db.Close() }

// A Tx reads the store and, in Update, changes it.
type Tx struct {
	tx  *bbolt.Tx
	err error // the first failure, which ends the transaction
}

// Update makes changes that are on disk when it returns. After a crash there are all of them or none.
func (s *Store) Update(change func(*Tx) error) error {
	return s.db.Update(func(tx *bbolt.Tx) error {
		for _, name := range []string{texts, records, byNote, uses} {
			if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
				return err
			}
		}
		return (&Tx{tx: tx}).run(change)
	})
}

// View reads the store.
func (s *Store) View(look func(*Tx) error) error {
	return s.db.View(func(tx *bbolt.Tx) error { return (&Tx{tx: tx}).run(look) })
}

func (t *Tx) run(work func(*Tx) error) error {
	t.check(work(t))
	return t.err
}

// check remembers the first failure, which makes the transaction roll back.
func (t *Tx) check(err error) {
	if t.err == nil {
		t.err = err
	}
}

// bucket returns nil in a file that was never written to.
func (t *Tx) bucket(name string) *bbolt.Bucket { return t.tx.Bucket([]byte(name)) }

// Text returns a stored text.
func (t *Tx) Text(id ID) (content []byte, found bool) {
	if t.bucket(texts) == nil {
		return nil, false
	}
	key, content := t.bucket(texts).Cursor().Seek([]byte(id))
	if id == "" || ID(key) != id {
		return nil, false
	}
	return bytes.Clone(content), true
}

// AddText stores a version of a note, for a record, a draft or a later merge.
func (t *Tx) AddText(file string, id ID, content []byte) {
	if id == "" {
		return
	}
	if key, _ := t.bucket(texts).Cursor().Seek([]byte(id)); ID(key) != id { // Get cannot tell an empty text from none
		t.check(t.bucket(texts).Put([]byte(id), content))
	}
	t.check(t.bucket(uses).Put([]byte(file+"\x00"+string(id)), binary.BigEndian.AppendUint64(nil, uint64(time.Now().Unix()))))
}

// Add appends a record with its text, and returns its revision. It fills in an empty revision and time.
func (t *Tx) Add(r Record, content []byte) string {
	if r.Revision == "" {
		r.Revision, r.Time = string(IDOf([]byte(rand.Text()))), time.Now()
	}
	t.AddText(r.File, r.Text, content)
	number, err := t.bucket(records).NextSequence()
	t.check(err)
	key := binary.BigEndian.AppendUint64(nil, number)
	t.put(key, r)
	t.check(t.bucket(byNote).Put(noteKey(r.File, key), nil))
	return r.Revision
}

func (t *Tx) put(number []byte, r Record) {
	encoded, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	t.check(err)
	t.check(t.bucket(records).Put(number, encoded))
}

// RenameBranch makes the records of a branch follow it to another name.
func (t *Tx) RenameBranch(from, to string) {
	moved := map[string]Record{}
	for number, r := range t.numbered {
		if r.Branch == from {
			r.Branch = to
			moved[string(number)] = r
		}
	}
	for number, r := range moved {
		t.put([]byte(number), r)
	}
}

func noteKey(file string, number []byte) []byte { return append([]byte(file+"\x00"), number...) }

func (t *Tx) record(number []byte) (r Record) {
	t.check(json.Unmarshal(t.bucket(records).Get(number), &r))
	return r
}

// numbered yields all records with their numbers, newest first.
func (t *Tx) numbered(yield func([]byte, Record) bool) {
	if t.bucket(records) == nil {
		return
	}
	cursor := t.bucket(records).Cursor()
	for number, _ := cursor.Last(); number != nil && yield(number, t.record(number)); {
		number, _ = cursor.Prev()
	}
}

// Records yields all records, newest first.
func (t *Tx) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		t.numbered(func(_ []byte, r Record) bool { return yield(r) })
	}
}

// Latest returns the newest record of a note on a branch, or the zero Record.
func (t *Tx) Latest(branch, file string) Record {
	if t.bucket(byNote) == nil {
		return Record{}
	}
	cursor, prefix := t.bucket(byNote).Cursor(), noteKey(file, nil)
	key, _ := cursor.Seek([]byte(file + "\x01"))
	if key == nil {
		key, _ = cursor.Last()
	} else {
		key, _ = cursor.Prev()
	}
	for ; bytes.HasPrefix(key, prefix); key, _ = cursor.Prev() {
		if r := t.record(key[len(prefix):]); r.Branch == branch {
			return r
		}
	}
	return Record{}
}
