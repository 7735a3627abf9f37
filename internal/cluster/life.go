package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

var (
	// errSuspect has the store reopened, which verifies every file and ends a failure to write.
	errSuspect = errors.New("the node's folder may be damaged")
	// errBehind has the folder replaced.
	errBehind = errors.New("the archive's log no longer continues this node's")
	// errMending is what readers get meanwhile.
	errMending = fmt.Errorf("%w: this node is reopening its folder, or starting again from the archive", sqlerr.ErrUnavailable)
)

// live runs until the node stops. In each round the node follows and may then lead, and the error that ends the round says what to mend.
func (n *Node) live() {
	var pause time.Duration
	for n.life.Err() == nil {
		began := time.Now()
		err := n.mend()
		if err == nil {
			err = n.serve()
		}
		if time.Since(began) > n.opts.Timeout/5 {
			pause = 0
		}
		switch {
		case err == nil || n.life.Err() != nil:
		case errors.Is(err, ErrForgotten):
			_ = n.halt(err) // callers get it from the node's life
		case errors.Is(err, coord.ErrNoCluster) || errors.Is(err, kv.ErrDiverged):
			_ = n.halt(fmt.Errorf("%w: %w", ErrForgotten, err))
		case errors.Is(err, errBehind):
			n.closeFolder(err)
		case errors.Is(err, errSuspect):
			n.logger.Warn("the node reopens its folder", "error", err)
			n.trouble.Store(&err)
			n.closeFolder(nil)
		default:
			n.logger.Warn("the node cannot follow the cluster's log, and goes on trying", "error", err)
			n.trouble.Store(&err)
		}
		// A node whose rounds keep ending early leaves the election to the others.
		sleep(n.life, pause)
		pause = min(max(2*pause, n.tick()/4), n.opts.Timeout/2)
	}
}

// closeFolder has the next round reopen the folder, or if a reason is given, replace it.
func (n *Node) closeFolder(reason error) {
	n.window.hide(errMending)
	if err := n.folder.close(); err != nil {
		n.logger.Warn("the node's folder did not close cleanly", "error", err)
	}
	n.folder.damage = reason
}

// mend sees to it that the folder has an open store.
func (n *Node) mend() error {
	f := &n.folder
	if f.store == nil && f.damage == nil {
		if err := f.open(); err != nil {
			return err
		}
	}
	if f.store != nil && f.member.Cluster != n.keys.cluster {
		return errors.Join(fmt.Errorf("the folder %q now holds other data: %w", f.opts.Dir, ErrForeign), f.close())
	}
	if f.store == nil {
		if err := n.startFromArchive(n.life); err != nil {
			return err
		}
		n.trouble.Store(nil)
	}
	return nil
}

// serve follows until the node is elected, and then leads. It returns nil after a term.
func (n *Node) serve() error {
	ctx, stop := context.WithCancelCause(n.life)
	defer stop(nil)
	n.background.Go(func() {
		select {
		case <-n.recheck:
			stop(fmt.Errorf("%w, as a reader has found", errSuspect))
		case <-ctx.Done():
		}
	})
	store := n.folder.store
	held, err := n.follow(ctx, store)
	if err == nil {
		err = n.lead(ctx, store, held)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Recheck is for a reader that has met sqlerr.ErrCorrupt. It does not wait. The node verifies its folder, at most
// once a minute, and starts again from the archive if that is damaged.
func (n *Node) Recheck() {
	last, now := n.rechecked.Load(), int64(clock.Elapsed())
	if (last == 0 || now-last >= int64(time.Minute)) && n.rechecked.CompareAndSwap(last, now) {
		signal(n.recheck)
	}
}

// blameFolder marks a failure of the node's own store, unless reopening that cannot help.
func blameFolder(err error) error {
	for _, passing := range []error{nil, sqlerr.ErrFull, sqlerr.ErrReadOnly, kv.ErrDiverged, commitlog.ErrMalformed, context.Canceled} {
		if errors.Is(err, passing) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", errSuspect, err)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
