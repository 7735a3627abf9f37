package archive

// This file deletes what no restore within the retention needs. The horizon is the oldest moment that must stay
// restorable. A history keeps its last checkpoint at or before the horizon, and all after that. A history that ended
// before the horizon goes whole, unless the newer one that forked from it has no checkpoint that early.
//
// Checkpoints go before their segments, so a pruning that is cut short leaves only spans that are whole.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
)

var errNotPruned = errors.New("old objects were not deleted")

// pruning is the sender's state for the job that prunes, which also tells it what others have done to the archive.
type pruning struct {
	pruner     *job[*survey]
	prunedAt   time.Time
	lastBefore string // the newest checkpoint when the job began
	pruneErr   error
	superseded error
}

func (s *sender) startPruning(ctx context.Context) {
	now, w := s.opts.Clock.Now(), s.writing
	pause := min(s.opts.Keep/4, time.Minute)
	if s.pruneErr != nil {
		pause = min(pause, 4*s.opts.Interval)
	}
	if s.pruner != nil || !w.published || s.finishing || now.Sub(s.prunedAt).Abs() < pause {
		return
	}
	s.prunedAt, s.lastBefore = now, s.last.Name
	s.pruner = startJob(ctx, s.wake, func(ctx context.Context) (*survey, error) {
		found, err := s.archive.survey(ctx)
		if err != nil {
			return nil, err
		}
		if found.database != w.database || found.newest < w.number {
			return nil, errLostPlace
		}
		if h, err := found.history(ctx, w.number); asDamage(err) != nil || err == nil && h.id != w.id {
			return nil, errLostPlace
		} else if err != nil {
			return nil, err
		}
		err = found.prune(ctx, now.Add(-s.opts.Keep).UnixNano(), w.number)
		return found, errors.Join(err, s.archive.request(ctx, "clear away unfinished uploads", longPatience*s.archive.patience, s.archive.bucket.Sweep))
	})
}

func (s *sender) stopPruning() {
	s.pruner.stop()
	s.pruning = pruning{}
}

func (s *sender) collectPruning() {
	if !s.pruner.ended() {
		return
	}
	found, err, w := s.pruner.result, s.pruner.err, s.writing
	if s.pruner, s.pruneErr = nil, nil; err != nil {
		s.pruneErr = fmt.Errorf("%w: %w", errNotPruned, err)
	}
	if found == nil {
		if errors.Is(err, errLostPlace) || errors.Is(err, ErrEmpty) { // somebody has emptied or replaced the archive
			s.leave()
		}
		return
	}
	if s.last.Name == s.lastBefore {
		s.learnCheckpoints(found.histories[w.number].checkpoints)
	}
	// A lone database stays where it is, or two running copies would take the archive from each other for ever.
	if found.newest > w.number {
		s.superseded = fmt.Errorf("another copy of this database has started history %d, which a restore now follows; "+
			"this one's commits go to history %d until it is opened again", found.newest, w.number)
	}
	for number, h := range found.histories {
		if number > w.number && s.opts.Cluster != "" && h.Cluster == s.opts.Cluster {
			s.leave()
		}
	}
}

// prune spares the newest history and the caller's own from going whole, however long they have been quiet.
func (s *survey) prune(ctx context.Context, horizon int64, own int) error {
	folders, err := s.folders(ctx, 1)
	if err != nil {
		return err
	}
	// forks holds, for each history that a later one still leads back to, the earliest time of such a fork.
	forks := map[int]int64{}
	for _, f := range slices.Backward(folders) {
		if f.number > s.newest {
			continue // its first checkpoint may be on its way
		}
		h, err := s.history(ctx, f.number)
		if err != nil {
			return err // what it needs of the older ones is unknown
		}
		if h.id != f.id { // another folder won the number
			if err := s.deleteBelow(ctx, f.prefix(), f.prefix()+pastFolder); err != nil {
				return err
			}
			continue
		}
		fork, needed := forks[h.number]
		from := horizon
		if needed {
			from = min(from, fork-1) // a checkpoint past the fork may have the same time
		}
		kept, err := h.prune(ctx, from, needed || h.number == s.newest || h.number == own)
		if err != nil {
			return err
		}
		if kept && (len(h.checkpoints) == 0 || h.checkpoints[0].at.Time > from) {
			if earlier, found := forks[h.Parent]; !found || min(from, h.Fork.Time) < earlier {
				forks[h.Parent] = min(from, h.Fork.Time)
			}
		}
	}
	return nil
}

// prune deletes what a restore to from, or later, does not need.
func (h *history) prune(ctx context.Context, from int64, spare bool) (kept bool, err error) {
	if !spare && (len(h.checkpoints) == 0 || h.checkpoints[len(h.checkpoints)-1].at.Time < from) {
		end, err := h.end(ctx)
		if err != nil && asDamage(err) == nil {
			return true, err
		}
		if end < from {
			if err := h.deleteCheckpoints(ctx, len(h.checkpoints)); err != nil {
				return false, err
			}
			return false, h.archive.deleteBelow(ctx, h.prefix(), h.prefix()+pastFolder)
		}
	}
	old := 0
	for old+1 < len(h.checkpoints) && h.checkpoints[old+1].at.Time <= from {
		old++
	}
	if err := h.deleteCheckpoints(ctx, old); err != nil || len(h.checkpoints) == 0 || h.hasStart() || h.checkpoints[0].at.Time > from {
		return true, err
	}
	return true, h.archive.deleteBelow(ctx, h.segmentPrefix(), h.segmentName(h.firstSegment()))
}

func (h *history) deleteCheckpoints(ctx context.Context, count int) error {
	var names []string
	for _, c := range h.checkpoints[:count] {
		names = append(names, c.Name)
	}
	h.checkpoints = h.checkpoints[count:]
	return h.archive.delete(ctx, names)
}

// deleteBelow deletes the objects under a prefix whose names are below a bound. Mostly there are none, so it first asks for only one.
func (a *Archive) deleteBelow(ctx context.Context, prefix, bound string) error {
	for limit, after := 1, ""; ; limit = bucket.MaxPage {
		page, err := a.page(ctx, prefix, after, limit)
		if err != nil {
			return err
		}
		var names []string
		for _, object := range page {
			if object.Name < bound {
				names, after = append(names, object.Name), object.Name
			}
		}
		if err := a.delete(ctx, names); err != nil || len(names) < limit {
			return err
		}
	}
}
