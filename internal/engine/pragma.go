package engine

import (
	"sync"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/settings"
)

// setPragma applies a PRAGMA to the connection, and reports whether that is all there is to do.
func (c *Conn) setPragma(s *parser.Pragma) (done bool, err error) {
	if s.Arg != nil {
		c.told = new(toldPragmas)
	}
	if done, err = c.settings.Set(s); !done {
		c.tuning = c.tuning.With(s)
	}
	return done, err
}

// Pragma implements executor.Pragmas.
func (c *Conn) Pragma(name string, r kv.Reader) value.Value {
	switch store := c.db.engine.store; name {
	case "data_version":
		return value.Int(c.dataVersion(r))
	case "page_count":
		return value.Int(pageCount(store))
	case "freelist_count":
		return value.Int(min(store.Waste()/settings.PageSize, pageCount(store)-1))
	}
	return c.tuning.Value(name, c.db.engine.facts, c.settings.Compat)
}

// pageCount is at least one, as for a file that has a header.
func pageCount(store kv.Store) int64 {
	return max(1, (store.Counters().Size+settings.PageSize-1)/settings.PageSize)
}

// A program that caches rows polls PRAGMA data_version, which must differ from its last value on that connection
// if the connection now sees a commit of another. Its own commits and those of background work do not count.
//
// So the engine keeps the timestamps of two commits: the latest, and the latest by a session other than that one's.
// One of the two is the latest that is foreign to any given session. If that is later than the state which the session
// saw when it last asked, the version rises, but not while the session still sees that same state.

// recentCommits holds those two commits.
type recentCommits struct {
	mu              sync.Mutex
	by              catalog.Session
	latest, earlier uint64
}

// note is called before a commit becomes visible, with a timestamp that no earlier state has reached.
func (r *recentCommits) note(by catalog.Session, timestamp uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if by != r.by {
		r.by, r.earlier = by, r.latest
	}
	r.latest = timestamp
}

func (r *recentCommits) latestNotBy(session catalog.Session) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if session == r.by {
		return r.earlier
	}
	return r.latest
}

// A polledVersion is what a session last got from PRAGMA data_version.
type polledVersion struct {
	version   int64 // zero if it has never asked
	timestamp uint64
}

func (c *Conn) dataVersion(r kv.Reader) int64 {
	now, last := r.Timestamp(), &c.polled
	if c.tx != nil && c.tx.writer != nil { // whose own writes may yet be undone
		now = c.tx.began
	}
	if c.db.engine.replica != nil && last.version != 0 { // which cannot tell whose commits it applies
		if now != last.timestamp {
			last.version, last.timestamp = last.version+1, now
		}
		return last.version
	}
	if last.version == 0 || now > last.timestamp && c.db.engine.commits.latestNotBy(c.owner) > last.timestamp {
		last.version++
	}
	last.timestamp = max(last.timestamp, now)
	return last.version
}
