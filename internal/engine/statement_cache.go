package engine

import (
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/internal/session"
)

// Every call that is given a text looks it up here, so a hit must not make the cores wait for each other.
// A list in the order of use would, since each hit reorders it. The cache evicts by second chance instead:
// entries wait in the order of their arrival, and a hit only marks its entry, if that is not marked yet.
// To make room the oldest entry goes, unless it is marked. Then it loses the mark and moves to the back.
// For example, with a, b and c waiting and a marked, adding d to a full cache leaves c, a and d.

const (
	// cachedStatements bounds the cache. A script counts as the number of its statements.
	cachedStatements = 512
	// longestCached, in bytes, and longestCachedScript, in statements, keep one-off texts such as a dump from filling the cache.
	longestCached       = 16 << 10
	longestCachedScript = 64
)

// A statementCache maps texts to what they were parsed into. The zero value is empty.
type statementCache struct {
	entries sync.Map // a text to its *cachedText

	adding     sync.Mutex // guards the rest
	queue      []*cachedText
	statements int // in all entries
}

type cachedText struct {
	text       string
	prepared   session.Statement
	statements int
	used       atomic.Bool
	// calls is how often its statements had run when the cache last looked. It is guarded by adding.
	calls int64
}

// each yields the text and the usage of each of the entry's statements.
func (t *cachedText) each(yield func(string, *usage) bool) {
	switch prepared := t.prepared.(type) {
	case *statement:
		yield(prepared.text, prepared.usage)
	case *script:
		for _, s := range prepared.parsed {
			if !yield(s.text, s.usage) {
				return
			}
		}
	}
}

// wasUsed removes the entry's mark. Running a prepared statement sets none, but must keep it in sett_statements.
func (t *cachedText) wasUsed() bool {
	before := max(t.calls, int64(t.statements)) // the run that it was added for does not count
	t.calls = 0
	for _, u := range t.each {
		t.calls += u.total().calls
	}
	return t.used.Swap(false) || t.calls > before
}

// each yields the text and the usage of every cached statement.
func (c *statementCache) each(yield func(string, *usage) bool) {
	for _, entry := range c.entries.Range {
		for text, u := range entry.(*cachedText).each {
			if !yield(text, u) {
				return
			}
		}
	}
}

// get returns nil for a text that is absent.
func (c *statementCache) get(text string) session.Statement {
	found, ok := c.entries.Load(text)
	if !ok {
		return nil
	}
	entry := found.(*cachedText)
	if !entry.used.Load() {
		entry.used.Store(true)
	}
	return entry.prepared
}

// add leaves the cache as it is if another session has added the text meanwhile.
func (c *statementCache) add(text string, prepared session.Statement, statements int) {
	c.adding.Lock()
	defer c.adding.Unlock()
	entry := &cachedText{text: text, prepared: prepared, statements: statements}
	if _, present := c.entries.LoadOrStore(text, entry); present {
		return
	}
	c.statements += statements
	// The chances are counted, because readers may mark the entries again as fast as they lose their marks.
	for chances := len(c.queue); c.statements > cachedStatements; chances-- {
		oldest := c.queue[0]
		c.queue[0], c.queue = nil, c.queue[1:]
		if oldest.wasUsed() && chances > 0 {
			c.queue = append(c.queue, oldest)
		} else {
			c.entries.Delete(oldest.text)
			c.statements -= oldest.statements
		}
	}
	c.queue = append(c.queue, entry)
}
