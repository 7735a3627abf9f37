package sett

import (
	"context"
	"log/slog"
	"strings"
	"time"
)

// WithLogger gives logger a warning for each statement that takes longer than the DSN's slow
// option allows, and the errors of background work. Arguments are never logged.
//
// It also warns, at the commit, of a drop that has cascaded into other tables or discarded a change
// feed's events. Such a record has the attributes "dropped", a name, and "rows", a count.
//
// Where a store is shared, its background errors go to the logger of the DB that opened it.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.store.Logger = logger }
}

// Stats are a store's counters, which run from its opening.
type Stats struct {
	// Commits counts the transactions that wrote, Sett's own upkeep included.
	Commits int64
	// KeysRead counts the keys, of rows and index entries, that finished statements and transactions have read.
	KeysRead int64
	// CacheHits counts the statements that found their plan ready, and CacheMisses those that were planned.
	CacheHits, CacheMisses int64
	// DiskSize is what the folder's files take now, in bytes.
	DiskSize int64
}

// Stats reads no row and waits for no writer.
func (db *DB) Stats() Stats {
	e := db.engine
	store := e.store.Counters()
	return Stats{Commits: store.Commits, KeysRead: store.KeysRead, CacheHits: e.planHits.Load(), CacheMisses: e.planMisses.Load(), DiskSize: store.Size}
}

// A timing adds up the time that a statement spends in Sett, without what its caller spends between rows.
type timing struct {
	ctx   context.Context
	text  string
	spent time.Duration
	rows  int64
}

func (t *timing) add(started time.Time) { t.spent += time.Since(started) }

// timed does what the statement text stands for.
func (c *Conn) timed(ctx context.Context, text string, do func() error) error {
	t, started := timing{ctx: ctx, text: text}, time.Now()
	err := do()
	t.add(started)
	c.db.logIfSlow(&t, err)
	return err
}

func (db *DB) logIfSlow(t *timing, err error) {
	logger := db.config.store.Logger
	if logger == nil || t.spent < db.config.slow {
		return
	}
	const longest = 2000
	text := strings.TrimSpace(t.text)
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	// An error's text is left out, since it may quote the arguments.
	logger.LogAttrs(t.ctx, slog.LevelWarn, "slow statement",
		slog.String("sql", text), slog.Duration("duration", t.spent), slog.Int64("rows", t.rows), slog.Bool("failed", err != nil))
}
