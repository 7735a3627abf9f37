package memcoord

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
)

// A term is also the candidacy that comes before it.
type term struct {
	client *client
	node   coord.Node
	number int64
	start  coord.Mark
	done   chan struct{}

	// These are guarded by the service's mu.
	ended bool
	parts uint32 // of the commit that it has begun
}

func (t *term) Number() int64         { return t.number }
func (t *term) Start() coord.Mark     { return t.start }
func (t *term) Done() <-chan struct{} { return t.done }

// end needs the service's mu.
func (t *term) end() {
	if !t.ended {
		t.ended = true
		close(t.done)
		t.client.service.remove(t)
	}
}

// write is a call that only the primary may make.
func (t *term) write(ctx context.Context, name string, do func(*Data) error) error {
	s := t.client.service
	return t.client.call(ctx, name, func() error {
		defer s.notify()
		err := coord.ErrDeposed
		if s.leads(t) {
			err = do(&s.data)
		}
		if errors.Is(err, coord.ErrDeposed) {
			t.end()
		}
		return err
	})
}

func (t *term) Append(ctx context.Context, r coord.Record) error {
	err := t.write(ctx, "Append", func(d *Data) error {
		if r.Number != d.End.Number+1 || r.Part != 0 && r.Part != t.parts || len(r.Data) > coord.MaxRecordSize {
			return coord.ErrDeposed
		}
		kept, used := d.Records, int64(len(r.Data))
		if r.Part == 0 {
			kept = kept[:len(kept)-len(d.after(d.End.Number))]
		}
		for _, other := range kept {
			used += int64(len(other.Data))
		}
		if used > t.client.budget {
			return fmt.Errorf("%w: the cluster's log would pass its budget of %d bytes", sqlerr.ErrFull, t.client.budget)
		}
		r.Data = slices.Clone(r.Data)
		kept = append(kept, r)
		if d.Records, t.parts = kept, r.Part+1; r.Last {
			d.End, t.parts = coord.Mark{Number: r.Number, Sum: r.Sum}, 0
		}
		return nil
	})
	if errors.Is(err, coord.ErrUnreachable) || errors.Is(err, coord.ErrClosed) {
		t.abandon()
		return fmt.Errorf("%w: %w", coord.ErrUnsettled, err)
	}
	return err
}

// abandon stops renewing the term's lease.
func (t *term) abandon() {
	time.AfterFunc(t.client.lease, func() { t.client.service.change(t.end) })
}

func (t *term) Trim(ctx context.Context, through uint64) error {
	return t.write(ctx, "Trim", func(d *Data) error {
		d.Trimmed = max(d.Trimmed, min(through, d.End.Number))
		d.Records = slices.Clone(d.after(d.Trimmed))
		return nil
	})
}

func (t *term) Publish(ctx context.Context, note []byte) error {
	return t.write(ctx, "Publish", func(d *Data) error {
		d.Note = slices.Clone(note)
		return nil
	})
}

func (t *term) Resign(ctx context.Context) error {
	err := t.client.call(ctx, "Resign", func() error {
		t.end()
		t.client.service.notify()
		return nil
	})
	if err != nil {
		t.abandon()
	}
	return err
}
