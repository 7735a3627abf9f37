package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

// A sender is the part of a Keeper that belongs to its loop.
type sender struct {
	*Keeper
	note      note
	writing   *writing      // nil until the sender has joined a history, and after it has lost its place there
	wake      chan struct{} // a job has ended
	finishing bool          // Close has been called
	sent      int           // segments
	loggedAt  time.Time

	checkpointing
	pruning
}

// writing is a sender's place in a history.
type writing struct {
	record
	folder
	published bool
	head      *segment // the last that is in the bucket, without its entries
}

var (
	// errLostPlace says that the log does not continue the history. Joining again finds out why.
	errLostPlace = errors.New("the log does not continue the archive's history")
	// errMoved says that the history's head has moved to a segment which this call did not write.
	errMoved = errors.New("the history has moved on")
)

func (a *Archive) newSender(ctx context.Context, log kv.Log, opts KeeperOptions) (*sender, error) {
	k, err := a.newKeeper(log, opts)
	if err != nil {
		return nil, err
	}
	s := &sender{Keeper: k, wake: make(chan struct{}, 1)}
	if s.note, err = loadNote(log); err != nil {
		return nil, err
	}
	if !s.note.Kept {
		// A cluster's name lets one node finish the founding that another began.
		s.note.Kept, s.note.Database = true, cmp.Or(s.note.Database, opts.Cluster, rand.Text())
		if err := s.note.save(log); err != nil {
			return nil, err
		}
	}
	if !log.Span().Started {
		// The random sum keeps this log from passing for any other, and the rest keeps it after an earlier one.
		start := commitlog.Position{Number: s.note.Confirmed.Number + 1, Sum: random64(), Time: max(k.since.UnixNano(), s.note.Confirmed.Time+1)}
		if err := log.Start(ctx, start); err != nil {
			return nil, err
		}
	}
	if err := log.Limit(k.opts.LogLimit); err != nil {
		return nil, err
	}
	if s.note.Archive == a.name {
		k.status.Confirmed = s.note.Confirmed
	}
	k.since = s.oldestWaiting()
	if s.note.Folder == "" { // so that the archive starts before the caller's first commit
		err = s.takeSnapshot()
	}
	return s, err
}

func (s *sender) oldestWaiting() time.Time {
	span := s.log.Span()
	if s.note.Folder != "" && s.note.Confirmed.Number < span.Trimmed.Number {
		return timeOf(s.note.Confirmed.Time)
	}
	for e, err := range s.log.Read(span.Trimmed.Number) {
		if err == nil {
			return timeOf(e.Time)
		}
	}
	return s.since
}

// step does all that is due, and waits for no checkpoint and no pruning.
func (s *sender) step(ctx context.Context) (err error) {
	defer sqlerr.Catch(&err)
	s.expireSnapshot()
	s.collectPruning()
	err = s.round(ctx)
	if errors.Is(err, errLostPlace) && s.writing == nil {
		err = s.round(ctx)
	}
	return err
}

func (s *sender) round(ctx context.Context) error {
	if s.writing == nil {
		if err := s.join(ctx); err != nil {
			return err
		}
	}
	err := s.tendCheckpoint(ctx)
	if err == nil {
		for err = errMoved; errors.Is(err, errMoved); {
			err = s.sendLog(ctx)
		}
		s.startUpload(ctx)
	}
	// A log that outruns its limit would otherwise never let a first checkpoint finish.
	if errors.Is(err, errLostPlace) && (s.writing.published || s.upload == nil) {
		s.leave()
	}
	if err == nil {
		s.startPruning(ctx)
	}
	return err
}

// leave gives up the sender's place in its history.
func (s *sender) leave() {
	s.dropCheckpoint()
	s.stopPruning()
	s.writing, s.checkpointing = nil, checkpointing{}
}

// sendLog sends the log, up to its end at the call.
func (s *sender) sendLog(ctx context.Context) error {
	began := s.opts.Clock.Now()
	from := s.writing.head.to
	next := s.writing.head.successor()
	for e, err := range s.log.Read(from.commit.Number) {
		switch {
		case errors.Is(err, kv.ErrTrimmed):
			return cmp.Or(s.settleTrim(), errLostPlace)
		case err != nil:
			return err
		case e.Number == from.commit.Number+1 && e.Part < from.part:
			continue
		case next.size >= s.archive.segmentSize:
			if err := s.put(ctx, next); err != nil {
				return err
			}
			next = s.writing.head.successor()
		}
		if !next.add(e) {
			return errLostPlace
		}
	}
	// An empty segment at the close shows that nothing is missing up to then. A cluster goes on after its Keeper.
	if len(next.entries) == 0 && (!s.finishing || !s.writing.published || s.opts.Cluster != "") {
		return nil
	}
	next.through = began.UnixNano()
	return s.put(ctx, next)
}

// put creates the history's next segment. If that exists and agrees with the log, it moves past that one instead.
func (s *sender) put(ctx context.Context, next *segment) error {
	w := s.writing
	next.published = w.published
	err := s.archive.write(ctx, w.database, w.segmentName(next.number), next.encode())
	if err == nil {
		return s.advance(ctx, next)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	found, err := w.readSegment(ctx, next.number)
	if asDamage(err) != nil || err == nil && found.from != next.from {
		return errLostPlace
	} else if err != nil {
		return err
	}
	if held, err := s.holds(found.to); err != nil {
		return err
	} else if !held {
		return errLostPlace
	}
	return cmp.Or(s.advance(ctx, found), errMoved)
}

func (s *sender) advance(ctx context.Context, head *segment) error {
	head.entries = nil
	s.writing.head = head
	s.sent++
	if c := s.snapshot; c != nil && s.upload == nil && c.Name == "" && !head.to.beyond(c.at.Number) {
		c.segment = head.number + 1
	}
	// A long backlog must not keep a new history waiting for its record.
	if !s.writing.published {
		s.startUpload(ctx)
		return s.collectUpload(ctx)
	}
	return s.confirm()
}

// confirm makes known that a published history has the log up to its head, and trims that.
func (s *sender) confirm() error {
	w, before := s.writing, s.note
	s.note.Archive, s.note.Folder, s.note.Confirmed, s.note.Restored = s.archive.name, w.id, w.head.to.commit, false
	var err error
	if s.note != before {
		err = s.note.save(s.log)
	}
	err = errors.Join(err, s.log.Trim(w.head.to.commit.Number))
	s.update(func() {
		s.status.History, s.status.Confirmed = w.number, w.head.to.commit
		if end := timeOf(w.head.end()); end.After(s.since) {
			s.since = end
		}
	})
	return err
}

// holds reports whether the log has the same entries as the one in which a cursor lies, up to there, and all after it.
func (s *sender) holds(c cursor) (bool, error) {
	end := s.log.Span().End
	if c.commit.Number >= end.Number {
		return c == cursorAt(end), nil
	}
	for e, err := range s.log.Read(c.commit.Number) {
		switch {
		case errors.Is(err, kv.ErrTrimmed):
			return false, s.settleTrim()
		case err != nil:
			return false, err
		case e.Part == c.part || e.Last:
			return c.precedes(e), nil
		}
	}
	return false, nil
}

// settleTrim has the log trim what it has found that it cannot give, such as a commit that was too large to keep, so that its Span shows the loss.
func (s *sender) settleTrim() error { return s.log.Limit(s.opts.LogLimit) }
