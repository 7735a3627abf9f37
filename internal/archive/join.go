package archive

// This file decides which history a Keeper writes. It continues the newest one if its own log holds that
// history's end, and otherwise starts another. So the newest history is that of the folder which was last
// opened with the archive, and a restored folder that is never opened with it changes nothing.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/kv/commitlog"
)

// The reasons for a new history.
const (
	reasonFirst      = "archiving began"
	reasonRestored   = "the folder was restored"
	reasonBehind     = "the folder was behind its archive"
	reasonDiverged   = "the folder had other commits than its archive"
	reasonTrimmed    = "the waiting log passed its limit, gave way on a full disk, or was not kept"
	reasonSuperseded = "another copy had started a history"
	reasonDamaged    = "the end of the last history was damaged or lost"
	reasonCluster    = "the database joined or left a cluster"
)

// errBehindCluster is what a deposed primary sees. It must not start a history, since its log is only a part of the cluster's.
var errBehindCluster = errors.New("another node of the cluster has archived later commits")

func (s *sender) join(ctx context.Context) error {
	trimmed := s.log.Span().Trimmed
	found, err := s.claim(ctx)
	if err != nil {
		return err
	}
	h, err := found.newestOf(ctx, s.opts.Cluster)
	var head *segment
	if err == nil {
		head, err = h.head(ctx)
	}
	switch {
	case errors.Is(err, ErrEmpty) && found.newest == 0:
		return s.forkAtNote(ctx, found, reasonFirst)
	case errors.Is(err, ErrEmpty) || err == nil && h.Cluster != s.opts.Cluster:
		return s.forkAtNote(ctx, found, reasonCluster)
	case asDamage(err) != nil:
		s.opts.Logger.Error("the archive is damaged", "error", err)
		return s.forkAtNote(ctx, found, reasonDamaged)
	case err != nil:
		return err
	case s.note.Restored && s.opts.Cluster == "":
		return s.forkAtNote(ctx, found, reasonRestored)
	}
	held, err := s.holds(head.to)
	if err != nil {
		return err
	}
	span, reason := s.log.Span(), reasonDiverged
	switch {
	case held && h.number == found.newest:
		return s.resume(h, head)
	case held || s.opts.Cluster == "" && s.note.Folder != h.id:
		reason = reasonSuperseded
	case head.to.beyond(span.End.Number) && s.opts.Cluster != "":
		return errBehindCluster
	case head.to.beyond(span.End.Number):
		reason = reasonBehind
	case s.note.Folder == h.id && head.to.commit.Number < s.note.Confirmed.Number:
		s.opts.Logger.Error("the archive has lost segments that it had confirmed", "history", h.number, "after", h.segmentName(head.number))
		reason = reasonDamaged
	case head.to.commit.Number < trimmed.Number:
		reason = reasonTrimmed
	case head.to.commit.Number < span.Trimmed.Number:
		// The trim came after the look at the archive. In a cluster, that may be because another node has archived more.
		return errLostPlace
	}
	if s.opts.Cluster != "" { // the note is as old as this node's last term
		return s.fork(found, h.number, head.to.commit, reason)
	}
	return s.forkAtNote(ctx, found, reason)
}

// claim makes an empty archive this database's, and refuses one that is another's.
func (s *sender) claim(ctx context.Context) (*survey, error) {
	found, err := s.archive.survey(ctx)
	// A folder that has held this archive, and is gone, is more likely on a disk that is away than meant to be made again.
	if errors.Is(err, ErrEmpty) || errors.Is(err, bucket.ErrNoFolder) && s.note.Archive != s.archive.name {
		err = s.archive.writeJSON(ctx, identityName, identity{formatVersion, s.note.Database})
		if err == nil || errors.Is(err, fs.ErrExist) {
			found, err = s.archive.survey(ctx)
		}
	}
	if err == nil && found.database != s.note.Database {
		err = errForeign
	}
	return found, err
}

func (s *sender) resume(h *history, head *segment) error {
	s.dropCheckpoint()
	head.entries = nil
	s.writing = &writing{record: h.record, folder: h.folder, published: true, head: head}
	s.learnCheckpoints(h.checkpoints)
	s.noteGap()
	return s.confirm()
}

// forkAtNote starts a history after the last commit that this folder knows to be archived.
func (s *sender) forkAtNote(ctx context.Context, found *survey, reason string) error {
	if number, ok := numberOfFolder(s.note.Folder); ok && number <= found.newest {
		parent, err := found.history(ctx, number)
		if err != nil && asDamage(err) == nil {
			return err
		}
		if err == nil && parent.id == s.note.Folder { // or else the note is about another archive
			return s.fork(found, number, s.note.Confirmed, reason)
		}
	}
	return s.fork(found, 0, commitlog.Position{}, reason)
}

// fork starts to write a history. Nobody sees that until its first checkpoint is there, and publish is called.
func (s *sender) fork(found *survey, parent int, at commitlog.Position, reason string) error {
	f := folder{s.archive, found.database, found.newest + 1, fmt.Sprintf(folderFormat, found.newest+1, random64())}
	r := record{identity: identity{formatVersion, f.database}, Folder: f.id, Cluster: s.opts.Cluster, Reason: reason, Parent: parent, Fork: at, Start: at}
	held, err := s.holds(cursorAt(at))
	if err != nil {
		return err
	}
	if s.snapshot == nil || s.snapshot.at.Number < max(at.Number, s.log.Span().Trimmed.Number) {
		if err := s.takeSnapshot(); err != nil {
			return err
		}
	}
	if parent == 0 || !held {
		r.Start = s.snapshot.at
	}
	s.snapshot.segment = 1
	s.writing = &writing{record: r, folder: f, head: &segment{to: cursorAt(r.Start)}}
	s.learnCheckpoints(nil)
	// After a gap, a restore still reaches what was confirmed. In any other case that is gone, or another
	// history hides it, so even a folder with no new commit lags until this one is published.
	if reason != reasonTrimmed {
		s.update(func() { s.status.History, s.status.Confirmed = 0, commitlog.Position{} })
	}
	return nil
}

// publish writes the history's record. If another writer has taken the number, the work so far is lost, and pruning deletes it.
func (s *sender) publish(ctx context.Context) error {
	w := s.writing
	w.First = s.last.Name
	err := s.archive.writeJSON(ctx, historyName(w.number), w.record)
	if errors.Is(err, fs.ErrExist) {
		var h *history
		h, err = (&survey{Archive: s.archive, database: w.database, histories: map[int]*history{}}).history(ctx, w.number)
		if asDamage(err) != nil || err == nil && h.id != w.id {
			return errLostPlace
		}
	}
	if err != nil {
		return err
	}
	w.published = true
	s.opts.Logger.Info("the archive has a new history", "history", w.number, "parent", w.Parent, "reason", w.Reason)
	if from, to, found := s.noteGap(); found {
		s.opts.Logger.Warn("a span of time cannot be restored", "from", showTime(from), "to", showTime(to), "reason", w.Reason)
	}
	return s.confirm()
}

// noteGap puts the span between the history's parent and its first checkpoint in the status, if no segments cover that.
func (s *sender) noteGap() (from, to time.Time, found bool) {
	w := s.writing
	first, ok := w.parseCheckpoint(bucket.Object{Name: w.First})
	if !ok || w.Parent == 0 || w.joinsParent() {
		return from, to, false
	}
	from, to = timeOf(w.Fork.Time), timeOf(first.at.Time)
	s.update(func() { s.status.GapFrom, s.status.GapTo = from, to })
	return from, to, true
}
