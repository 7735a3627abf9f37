package archive

import (
	"context"
	"errors"
	"iter"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

// A Head is the end of a history.
type Head struct {
	History int
	// Cluster is the one whose log this is, or empty.
	Cluster string
	// End is the last whole commit.
	End commitlog.Position
}

// Newest returns the end of a cluster's newest history, or with no cluster of the newest of all. If there is none, it returns ErrEmpty.
func (a *Archive) Newest(ctx context.Context, cluster string) (Head, error) {
	s, err := a.survey(ctx)
	if err != nil {
		return Head{}, a.named(err)
	}
	h, err := s.newestOf(ctx, cluster)
	if err != nil {
		return Head{}, a.named(err)
	}
	head, err := h.head(ctx)
	if err != nil {
		return Head{}, a.named(err)
	}
	return Head{h.number, h.Cluster, head.to.commit}, nil
}

// Entries yields, in batches for kv.Replay, what a cluster's newest history has after a position. The last commit may
// be unfinished. It ends with kv.ErrTrimmed if the history does not reach back that far, and kv.ErrDiverged if it has another commit there.
func (a *Archive) Entries(ctx context.Context, cluster string, after commitlog.Position) iter.Seq2[[]commitlog.Entry, error] {
	return func(yield func([]commitlog.Entry, error) bool) {
		stopped := errors.New("the caller has stopped")
		err := a.entries(ctx, cluster, after, func(entries []commitlog.Entry) error {
			if !yield(entries, nil) {
				return stopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, stopped) {
			yield(nil, a.named(err))
		}
	}
}

func (a *Archive) entries(ctx context.Context, cluster string, after commitlog.Position, apply func([]commitlog.Entry) error) error {
	s, err := a.survey(ctx)
	if err != nil {
		return err
	}
	h, err := s.newestOf(ctx, cluster)
	if err != nil {
		return err
	}
	from, err := h.segmentAfter(ctx, after.Number)
	if err != nil {
		return err
	}
	listed, err := h.listSegments(ctx, from, latest.number)
	if err != nil {
		return err
	}
	at := cursorAt(after)
	err = leg{h, from, latest}.replay(ctx, listed, &at, apply, func(int64) {})
	if damage := asDamage(err); damage != nil && errors.Is(damage.Cause, errBrokenChain) && at == cursorAt(after) {
		return kv.ErrDiverged
	} else if isMissing(err) { // pruning may have overtaken the reader, and a checkpoint is the way on in any case
		return errors.Join(kv.ErrTrimmed, err)
	}
	return err
}

// segmentAfter finds the first segment that has an entry after a commit, by bisection between two checkpoints.
func (h *history) segmentAfter(ctx context.Context, commit uint64) (uint64, error) {
	var low, high uint64
	if h.hasStart() && h.Start.Number <= commit {
		low = 1
	}
	for _, c := range h.checkpoints {
		if c.at.Number <= commit {
			low = c.segment
		} else if high == 0 {
			high = c.segment
		}
	}
	if low == 0 {
		return 0, kv.ErrTrimmed
	}
	if high == 0 {
		last, err := h.lastSegment(ctx, low)
		if err != nil {
			return 0, err
		}
		high = last + 1
	}
	for low < high {
		middle := (low + high) / 2
		s, err := h.readSegment(ctx, middle)
		switch {
		case err != nil && asDamage(err) == nil:
			return 0, err
		case err != nil || s.to.beyond(commit): // starting too early is safe, and the replay reports the damage
			high = middle
		default:
			low = middle + 1
		}
	}
	return low, nil
}
