package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local"
)

// restoredLogLimit bounds the log of a restored folder until it gets a Keeper. With that log, what is done to the
// folder meanwhile leaves no gap in its new history. It is small because the folder may be only a test.
const restoredLogLimit = 16 << 20

// RestoreOptions may all be zero.
type RestoreOptions struct {
	// At is the moment to restore. Zero means the latest commit.
	At time.Time
	// History is the one to follow, and before its start its ancestors. Zero means the newest.
	History int
	// Cluster, unless empty, follows that cluster's newest history, for a node that joins it.
	Cluster string
	// Progress is called from the restoring goroutine.
	Progress func(Progress)
	// Accept may refuse the finished store before it is moved into place.
	Accept func(kv.Store) error
}

// Progress counts the bytes of the archive that have been read, out of an estimate.
type Progress struct{ Done, Total int64 }

// A meter reports progress to a function, which may be nil.
type meter struct {
	Progress
	report func(Progress)
}

func (m *meter) add(bytes int64) {
	m.Done += bytes
	if m.Total = max(m.Total, m.Done); m.report != nil {
		m.report(m.Progress)
	}
}

func (m *meter) Write(p []byte) (int, error) {
	m.add(int64(len(p)))
	return len(p), nil
}

// Restored says what a restore has made.
type Restored struct {
	History  int
	Position commitlog.Position
}

// Restore makes a store in to.Dir, which must be absent or empty. The store's log is started, and ends at the
// restored position. It writes nothing to the archive. After an error the folder is as it was.
//
// If a checkpoint is damaged, Restore logs that and starts again from an earlier one. It also starts again
// if pruning has overtaken it.
func (a *Archive) Restore(ctx context.Context, to kv.Options, opts RestoreOptions) (Restored, error) {
	var bad []string
	var earlier error // the damage that the last try met
	var last *route
	for {
		s, h, r, err := a.plan(ctx, opts, bad)
		switch {
		case err != nil:
			return Restored{}, a.named(errors.Join(earlier, err))
		case r == nil && isMissing(earlier): // it was listed a moment ago, so it has passed out of the retention
			return Restored{}, a.named(s.explainNoRoute(ctx, h, opts.At, nil, bad))
		case r == nil:
			return Restored{}, a.named(s.explainNoRoute(ctx, h, opts.At, earlier, bad))
		case last != nil && r.checkpoint.Name == last.checkpoint.Name: // nothing was pruned, so the damage is real
			return Restored{}, a.named(earlier)
		}
		restored, err := r.restore(ctx, to, opts)
		switch damage := asDamage(err); {
		case damage == nil:
			return restored, a.named(err)
		case damage.Object == r.checkpoint.Name:
			if bad = append(bad, damage.Object); to.Logger != nil {
				to.Logger.Warn("a checkpoint cannot be used, so the restore looks for another", "archive", a.name, "object", damage.Object, "cause", damage.Cause)
			}
		case !isMissing(err):
			return Restored{}, a.named(errors.Join(err, earlier))
		}
		last, earlier = r, errors.Join(err, earlier)
	}
}

func goalAt(at time.Time) goal {
	if at.IsZero() {
		return latest
	}
	// Unlike UnixNano, Sub has a defined result for any year.
	return goal{min(int64(at.Sub(time.Unix(0, 0))), math.MaxInt64-1), latest.number}
}

// plan returns no route if the history does not cover the moment.
func (a *Archive) plan(ctx context.Context, opts RestoreOptions, bad []string) (s *survey, h *history, r *route, err error) {
	if s, err = a.survey(ctx); err != nil {
		return nil, nil, nil, err
	}
	switch {
	case opts.History < 0 || opts.History > s.newest:
		err = s.outside(ctx, fmt.Sprintf("there is no history %d", opts.History))
	case opts.History > 0:
		h, err = s.history(ctx, opts.History)
	default:
		h, err = s.newestOf(ctx, opts.Cluster)
	}
	if err != nil {
		return nil, nil, nil, s.offerOlderHistory(ctx, err)
	}
	g := goalAt(opts.At)
	if g != latest {
		// If the last segment is damaged, the replay will find out whether that matters.
		if head, err := h.head(ctx); err != nil && asDamage(err) == nil || err == nil && g.time > head.end() {
			return s, h, nil, err
		}
	}
	r, err = s.route(ctx, h, g, bad)
	return s, h, r, err
}

// offerOlderHistory adds, to the damage of a history's record, what can be restored without that history.
func (s *survey) offerOlderHistory(ctx context.Context, err error) error {
	damage := asDamage(err)
	if damage == nil {
		return err
	}
	spans, _ := s.spans(ctx) // it meets the same damage
	if len(spans) == 0 {
		return err
	}
	last := spans[len(spans)-1]
	damage.LastGood = last.To
	return fmt.Errorf("%w, in history %d", damage, last.History)
}

func (s *survey) explainNoRoute(ctx context.Context, h *history, at time.Time, earlier error, bad []string) error {
	if earlier == nil && len(h.checkpoints) == 0 && h.number == s.newest {
		earlier = h.lacksCheckpoint(ctx)
	}
	if earlier == nil && at.IsZero() {
		return s.outside(ctx, fmt.Sprintf("history %d is no longer kept", h.number))
	} else if earlier == nil {
		why := fmt.Sprintf("history %d does not have %s", h.number, showTime(at))
		if end, err := h.end(ctx); err == nil && at.After(timeOf(end)) {
			why += ", which is after its end: ask for the latest commit instead"
		}
		return s.outside(ctx, why)
	}
	if damage := asDamage(earlier); damage != nil && damage.LastGood.IsZero() && h.Parent != 0 {
		if r, _ := s.route(ctx, h, goal{h.Fork.Time, latest.number}, bad); r != nil {
			damage.LastGood = timeOf(h.Fork.Time)
		}
	}
	return earlier
}

// lacksCheckpoint names the first checkpoint, unless pruning has been at work and the lost one's name is unknown.
func (h *history) lacksCheckpoint(ctx context.Context) error {
	page, err := h.archive.page(ctx, h.segmentPrefix(), "", 1)
	switch {
	case err != nil:
		return err
	case len(page) > 0 && page[0].Name != h.segmentName(1):
		return &DamageError{Object: h.checkpointPrefix() + "*", Cause: errMissing}
	}
	return &DamageError{Object: h.First, Cause: errMissing}
}

func (r *route) restore(ctx context.Context, to kv.Options, opts RestoreOptions) (restored Restored, err error) {
	progress := &meter{Progress{Total: r.checkpoint.Size}, opts.Progress}
	listed := make([][]listedSegment, len(r.legs))
	for i, l := range r.legs {
		if listed[i], err = l.segments(ctx); err != nil {
			return Restored{}, err
		}
		for _, s := range listed[i] {
			progress.Total += s.size
		}
	}
	first := r.legs[0]
	from := first.archive.download(ctx, r.checkpoint.Name)
	defer from.close()
	body, err := first.archive.envelope(first.database, from.name).Check(io.TeeReader(from, progress))
	if err != nil {
		return Restored{}, from.verdict(err)
	}
	loaded := false
	to.Key = first.archive.key
	err = local.Restore(ctx, to, body, func(store kv.Store) (err error) {
		loaded = true
		from.close()
		if restored, err = r.replay(ctx, store.Log(), listed, progress, opts.Cluster); err == nil && opts.Accept != nil {
			err = opts.Accept(store)
		}
		return err
	})
	switch {
	case err == nil:
		progress.add(progress.Total - progress.Done)
		return restored, nil
	case !loaded && (from.failure != nil || errors.Is(err, sqlerr.ErrCorrupt) || errors.Is(err, sqlerr.ErrKey)):
		err = from.verdict(err)
	}
	return Restored{}, err
}

// replay brings a store from the checkpoint to the goal, and starts its log there.
func (r *route) replay(ctx context.Context, log kv.Log, listed [][]listedSegment, progress *meter, cluster string) (Restored, error) {
	replay, err := log.Replay()
	if err != nil {
		return Restored{}, err
	}
	// Small segments are applied together, since each call is at least one transaction.
	var batch []commitlog.Entry
	var size int
	flush := func() error {
		defer func() { batch, size = nil, 0 }()
		return replay.Apply(ctx, batch)
	}
	gather := func(entries []commitlog.Entry) error {
		for e := range slices.Values(entries) {
			size += len(e.Writes)
		}
		if batch = append(batch, entries...); size < fullSegment/4 {
			return nil
		}
		return flush()
	}
	at := cursorAt(r.checkpoint.at)
	for i := 0; i < len(r.legs) && err == nil; i++ {
		err = r.legs[i].replay(ctx, listed[i], &at, gather, progress.add)
	}
	if err == nil {
		err = flush()
	}
	if err := errors.Join(err, replay.Close()); err != nil {
		return Restored{}, err
	}
	h := r.legs[len(r.legs)-1]
	if err := errors.Join(log.Start(ctx, at.commit), log.Limit(restoredLogLimit)); err != nil {
		return Restored{}, err
	}
	n := note{Database: h.database, Folder: h.id, Confirmed: at.commit, Restored: true}
	if cluster != "" { // a node carries on with this archive, so its Keeper must not make another while this one's disk is away
		n.Archive = h.archive.name
	}
	return Restored{h.number, at.commit}, n.save(log)
}
