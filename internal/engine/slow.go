package engine

import (
	"context"
	"log/slog"
	"strings"
	"time"
)

// A timing adds up the time that a statement spends in Sett, without what its caller spends between rows.
type timing struct {
	ctx   context.Context
	text  string
	spent time.Duration
	rows  int64
}

func (t *timing) add(started time.Time) { t.spent += time.Since(started) }

// timed calls do, and logs it as a statement with this text if it is slow.
func (c *Conn) timed(ctx context.Context, text string, do func() error) error {
	t, started := timing{ctx: ctx, text: text}, time.Now()
	err := do()
	t.add(started)
	c.db.logIfSlow(&t, err)
	return err
}

func (db *DB) logIfSlow(t *timing, err error) {
	logger := db.config.Store.Logger
	if logger == nil || t.spent < db.config.Slow {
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
