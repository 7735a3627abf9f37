package executor

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
)

// A Session is the executor's part of the state of one session, which is one connection's use of the
// engine. It holds what that session's statements leave for later ones, and for their commit.
type Session struct {
	LastInsertID, Changes, TotalChanges int64
	DeferForeignKeys                    bool // all of them
	// ChecksOrphansAtCommit makes DROP TABLE leave the table's children to the commit.
	ChecksOrphansAtCommit bool
	Drops                 Drops
	Pragmas               Pragmas
	Reports               Reports
	Expiries              ExpiryPlanner
	// Watched is nil in a session that writes no sorted set.
	Watched *WatchedSets
	// Batch is set while the session runs a sweep in the background.
	Batch *Batch
	// Changed counts the open transaction's row changes by table.
	Changed map[catalog.Space]int64

	deferred  map[foreignKeyID][]string   // the keys of rows that may lack a parent
	logged    map[*catalog.Build][]string // the keys of rows changed under an index build
	posted    map[catalog.Space]int64     // counts the events for each asynchronous index
	disturbed map[*WatchedSet]bool        // the watched sets that it has changed
}

// EndTransaction forgets what belonged to the transaction.
func (s *Session) EndTransaction() {
	clear(s.Changed)
	s.deferred, s.logged, s.posted, s.disturbed = nil, nil, nil, nil
	s.Drops = Drops{}
}

func (s *Session) noteChanges(table *catalog.Table, changes int64) {
	if s.Changed == nil {
		s.Changed = map[catalog.Space]int64{}
	}
	s.Changed[table.ID] += changes
}

func (s *Session) noteEvent(index *catalog.Index) {
	if s.posted == nil {
		s.posted = map[catalog.Space]int64{}
	}
	s.posted[index.Space]++
}

// Commit commits a transaction, and tells the builds which rows it changed. It returns how many events
// the transaction added for each asynchronous index, also after an error, when they may or may not be stored.
func (s *Session) Commit(tx kv.Tx) (posted map[catalog.Space]int64, _ error) {
	for build, rowKeys := range s.logged {
		defer build.Log(rowKeys)()
	}
	for set := range s.disturbed {
		set.commits.Add(1)
	}
	return s.posted, tx.Commit()
}
