package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

// The folder's lock decides who the owner is, so there is no election. Whoever wants the database tries the lock, and
// if that is taken, calls the socket. No answer can mean two things: the owner serves nobody, or it is just now opening or
// closing the store, and in a moment there will be an answer or a free lock. To tell them apart, an owner that means to serve
// keeps a second, shared lock on the folder, from before it takes the first until after it has let that go. That is its beacon.

const (
	// changeTimeout is the least that one waits for an owner to finish opening or closing.
	changeTimeout = 10 * time.Second
	// greetingTimeout is how long one that will not attach waits to hear whether the owner would yield.
	greetingTimeout = time.Second
	longestPause    = 16 * time.Millisecond
)

// A claimant is a process's wish for a folder.
type claimant struct {
	config    dsn.Config
	dir       string // absolute
	rank      wire.Rank
	mayAttach bool
	// timeout is how long it waits for an owner that will neither admit it nor yield.
	timeout time.Duration
}

// A hold is the result of a claim. One of its fields is set.
type hold struct {
	owned *Owned
	// attached is a connection to the owner, which ends when that does.
	attached *wire.Caller
}

func identityOf(c *dsn.Config) *wire.Identity {
	return &wire.Identity{Rank: rankOf(*c), Key: c.Store.Key, Options: c.GuestOptions(), Logger: c.Store.Logger}
}

// claim tries until it has the folder or is attached, is refused, or runs out of time.
func (c *claimant) claim(ctx context.Context) (hold, error) {
	began, unannounced := time.Now(), 0
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		owned, locked := own(c)
		if !errors.Is(locked, sqlerr.ErrLocked) {
			return hold{owned: owned}, locked
		}
		held, process, err := c.approach(ctx)
		if err == nil {
			return held, nil
		}
		patience := c.timeout
		switch _, unanswered := errors.AsType[*wire.Lost](err); {
		case unanswered:
			// The beacon may have gone since the lock was tried, so it must be missing twice.
			if unannounced++; beaconIsUp(c.dir) {
				unannounced = 0
			}
			if unannounced < 2 {
				patience = max(patience, changeTimeout)
			}
			if err = locked; c.mayAttach {
				err = fmt.Errorf("%w, which %s", locked, unreachable)
			}
		case err == sqlerr.ErrLocked: //nolint:errorlint // there is no more to say
			err = locked
		case errors.Is(err, sqlerr.ErrLocked):
			err = fmt.Errorf("cannot open %q: %w", c.config.Store.Dir, err)
		default:
			return hold{}, fmt.Errorf("cannot open %q: %w", c.config.Store.Dir, err)
		}
		if time.Since(began) >= patience {
			if process = cmp.Or(process, lockHolder(c.dir)); process != 0 {
				err = fmt.Errorf("%w (process %d)", err, process)
			}
			return hold{}, err
		}
		select {
		case <-ctx.Done():
			return hold{}, sqlerr.ErrClosed
		case <-time.After(pause):
		}
	}
}

// approach calls the owner, and attaches to it or has it yield. It returns the owner's process id if it has learnt that.
func (c *claimant) approach(ctx context.Context) (_ hold, process int, _ error) {
	caller, err := c.call(ctx)
	if err != nil {
		return hold{}, 0, err
	}
	process, rank := caller.Owner()
	if rank < c.rank {
		owned, err := c.displace(ctx, caller)
		if !errors.Is(err, errInTransaction) || !c.mayAttach {
			return hold{owned: owned}, process, err
		}
		if caller, err = c.call(ctx); err != nil {
			return hold{}, process, err
		}
	} else if !c.mayAttach {
		caller.Close()
		return hold{}, process, sqlerr.ErrLocked
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	return hold{attached: caller}, process, caller.Join(ctx, identityOf(&c.config))
}

func (c *claimant) call(ctx context.Context) (*wire.Caller, error) {
	timeout := changeTimeout
	if !c.mayAttach {
		timeout = greetingTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := dial(ctx, c.dir)
	if err != nil {
		return nil, err
	}
	caller, err := wire.Call(ctx, conn)
	switch _, lost := errors.AsType[*wire.Lost](err); {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%w, which does not answer", sqlerr.ErrLocked)
	case err != nil && !lost && !c.mayAttach: // why it could not attach is of no interest
		return nil, sqlerr.ErrLocked
	}
	return caller, err
}

var errInTransaction = fmt.Errorf("%w: a shell or a reader, which will yield it once its transaction or statement ends", sqlerr.ErrLocked)

// displace has the owner yield, and takes the folder.
func (c *claimant) displace(ctx context.Context, caller *wire.Caller) (*Owned, error) {
	defer caller.Close()
	ctx, cancel := context.WithTimeout(ctx, max(cmp.Or(c.config.Live.LockTimeout, c.config.Store.BusyTimeout), time.Second))
	defer cancel()
	if err := caller.AskToYield(ctx, identityOf(&c.config)); err != nil {
		if ctx.Err() != nil {
			err = errInTransaction
		}
		return nil, err
	}
	owned, err := own(c)
	if errors.Is(err, sqlerr.ErrLocked) { // another was quicker
		err = &wire.Lost{Cause: err}
	}
	return owned, err
}
