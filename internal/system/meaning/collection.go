package meaning

import (
	"context"
	"crypto/sha256"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/minilm"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// A search waits for missing vectors if they are so few that they can be made in this time, so that a note that was
// just written is found by its meaning too. The time counts from when the work began, not for each search.
const (
	patience       = 3 * time.Second
	maxAwaitedText = 48 << 10
)

// A Collection holds the vectors of many texts. It is safe for concurrent use, and a nil one goes by words.
type Collection struct {
	model *Model
	path  string
	life  context.Context
	stop  context.CancelFunc

	mu          sync.Mutex
	texts       map[key]*Text
	queue       []*Text // the texts without vectors; the last is next
	queuedBytes int
	working     chan struct{} // set while vectors are being made, and closed after that
	workBegan   time.Time
	counted     int         // this collection's part of Model.waiting
	read        bool        // the file has been read
	saving      *time.Timer // set while there is something to save

	fileMu sync.Mutex // orders the saves, and is taken before mu
}

// A key is the start of a text's SHA-256.
type key [16]byte

// A Text is a member of a collection. Equal texts are one member.
type Text struct {
	vector atomic.Pointer[minilm.Vector]

	// The collection's lock guards these.
	key     key
	content string // until it has its vector
	users   int
}

// Collection returns one that keeps its vectors in a file, and reads that at its first search. For a nil model it is nil.
func (m *Model) Collection(path string) *Collection {
	if m == nil {
		return nil
	}
	c := &Collection{model: m, path: path, texts: map[key]*Text{}}
	c.life, c.stop = context.WithCancel(m.life)
	return c
}

// Add returns the member for a text, until Release. Its vector is not made before the next search.
func (c *Collection) Add(content string) *Text {
	if c == nil {
		return nil
	}
	sum := sha256.Sum256([]byte(content))
	c.mu.Lock()
	defer c.mu.Unlock()
	text := c.member(key(sum[:]))
	if text.users++; text.content == "" && text.vector.Load() == nil {
		text.content, c.queue, c.queuedBytes = content, append(c.queue, text), c.queuedBytes+len(content)
	}
	return text
}

func (c *Collection) member(k key) *Text {
	if c.texts[k] == nil {
		c.texts[k] = &Text{key: k}
	}
	return c.texts[k]
}

// Release undoes Add. The vectors stay until Sweep, since an edited note has mostly the same parts as before.
func (c *Collection) Release(texts ...*Text) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, text := range texts {
		text.users--
	}
}

// A Query is the meaning of what is searched for.
type Query struct {
	vector *minilm.Query
	// Floor is the similarity that an unrelated text can have by chance.
	Floor float32
}

// Query returns the meaning of a query, or nil if the search must go by words. It also starts the background work.
func (c *Collection) Query(ctx context.Context, query string) *Query {
	if c == nil {
		return nil
	}
	model, fetching := c.model.get(true)
	if model == nil && fetching == nil {
		return nil
	}
	done, deadline := c.startWork()
	if model == nil {
		return nil
	}
	vector := model.Embed(query)
	if done != nil {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	// The fewer of its words the model knows, the more a query resembles any text. Nonsense has none.
	return &Query{vector.Query(), max(0.4-0.05*float32(model.KnownWords(query)), 0.2)}
}

// Similarity reports false for a text that has no vector yet. The query and the text may be nil.
func (q *Query) Similarity(text *Text) (float32, bool) {
	if q == nil || text == nil {
		return 0, false
	}
	vector := text.vector.Load()
	if vector == nil {
		return 0, false
	}
	return q.vector.Similarity(vector), true
}

// startWork returns what a search should wait for, if anything.
func (c *Collection) startWork() (done <-chan struct{}, deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readFile()
	if c.working == nil && len(c.queue) > 0 {
		c.working, c.workBegan = make(chan struct{}), time.Now()
		panics.Go(c.work, func(error) { c.endWork() })
	}
	if c.count(); c.queuedBytes > maxAwaitedText {
		return nil, deadline
	}
	return c.working, c.workBegan.Add(patience)
}

// work makes vectors on one processor, and gives way to calls after each.
func (c *Collection) work() {
	for c.life.Err() == nil {
		model, fetching := c.model.get(false)
		if model == nil && fetching == nil {
			break
		}
		if model == nil {
			<-fetching
			continue
		}
		text, content := c.next()
		if text == nil {
			return
		}
		text.vector.Store(new(model.Embed(content)))
		runtime.Gosched()
	}
	c.endWork()
}

// next takes a text from the queue. If there is none, the work has ended.
func (c *Collection) next() (*Text, string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.count()
	c.changed()
	for len(c.queue) > 0 {
		text := c.queue[len(c.queue)-1]
		content := text.content
		c.queue, c.queuedBytes, text.content = c.queue[:len(c.queue)-1], c.queuedBytes-len(content), ""
		if text.users > 0 && text.vector.Load() == nil {
			return text, content
		}
	}
	close(c.working)
	c.queue, c.working = nil, nil
	return nil, ""
}

func (c *Collection) endWork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.working)
	c.working = nil
	c.count()
}

// count brings the model's number of waiting texts up to date. The caller holds the lock.
func (c *Collection) count() {
	waiting := 0
	if c.working != nil {
		waiting = len(c.queue) + 1 // One is being worked on.
	}
	c.model.waiting.Add(int64(waiting - c.counted))
	c.counted = waiting
}
