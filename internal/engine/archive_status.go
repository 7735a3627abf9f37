package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

// What a program learns of the archive: its counters, and the end of PRAGMA wait_for_archive.

var errNotArchived = errors.New("the database is not archived: open it with the option archive")

// countArchive fills in the archive's counters, which stay zero for a folder that is not archived.
func (e *engine) countArchive(n *session.Counters) {
	s := e.archiving.sender.Load()
	if s == nil {
		return
	}
	waiting := e.store.Log().Span()
	n.ArchiveBacklog = waiting.Bytes
	if s.Archiver == nil {
		n.ArchiveError = s.absence.Error()
		if waiting.End != waiting.Trimmed { // none of those commits is older than the one before them
			n.ArchiveLag = max(0, time.Since(time.Unix(0, waiting.Trimmed.Time)))
		}
		return
	}
	status := s.Status()
	n.ArchiveLag, n.ArchiveGapStart, n.ArchiveGapEnd = status.Lag, status.GapFrom.UTC(), status.GapTo.UTC()
	if status.History != 0 {
		n.ArchivedUntil = time.Unix(0, status.Confirmed.Time).UTC()
	}
	if status.Err != nil {
		n.ArchiveError = status.Err.Error()
	}
}

// awaitArchive returns once all that is committed now can be restored.
func (e *engine) awaitArchive(ctx context.Context) error {
	switch s := e.archiving.sender.Load(); {
	case s == nil:
		return errNotArchived
	case s.Archiver == nil:
		return s.absence
	default:
		return s.Await(ctx, e.store.Log().Span().End.Number)
	}
}

func waitsForArchive(statement parser.Statement) bool {
	pragma, ok := statement.(*parser.Pragma)
	return ok && catalog.SameName(string(pragma.Name.Name), planner.WaitForArchivePragma)
}

func (c *Conn) waitForArchive(ctx context.Context, s *parser.Pragma) error {
	switch {
	case s.Arg != nil || s.Name.Schema != "":
		return fmt.Errorf("PRAGMA %s takes no argument and no database's name", s.Name.Name)
	case c.tx != nil && c.tx.writer != nil:
		return fmt.Errorf("PRAGMA %s cannot run in a writing transaction, whose changes are archived only after its commit", s.Name.Name)
	}
	if err := c.db.engine.confirmTerm(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(c.startWaiting(ctx, aCommit))
	defer c.stopWaiting()
	defer stop()
	closing := c.db.closing // since the connection may be recycled before the goroutine runs
	go func() {             // the Keeper outlives a DB that shares its engine
		select {
		case <-closing:
			stop()
		case <-ctx.Done():
		}
	}()
	err := c.db.engine.awaitArchive(ctx)
	if err != nil && c.db.closed.Load() {
		return sqlerr.ErrClosed
	} else if err != nil { // a deposed primary's Keeper stops
		return cmp.Or(c.db.engine.checkTerm(), err)
	}
	return nil
}
