package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

// The defaults of KeeperOptions.
const (
	DefaultKeep     = 7 * 24 * time.Hour
	DefaultLogLimit = kv.DefaultLogLimit
)

// keeperTries is low because a Keeper never gives up, and should soon say what is wrong.
const keeperTries = 3

// KeeperOptions may all be zero.
type KeeperOptions struct {
	// Keep is how far back a restore can go. Zero means DefaultKeep.
	Keep time.Duration
	// LogLimit bounds the bytes of log that wait in the folder. Zero means DefaultLogLimit.
	LogLimit int64
	// Cluster is the identity of the cluster whose log this is, or empty for a lone database.
	Cluster string
	// Interval is the time between segments. Zero means a second.
	Interval time.Duration
	// Clock must agree with the times in the log. Nil means the system's.
	Clock  clock.Clock
	Logger *slog.Logger
}

// Status is what a Keeper knows.
type Status struct {
	// History is the one being written, or zero while the Keeper knows of none from which its database can be restored.
	History int
	// Confirmed is the last commit that can be restored.
	Confirmed commitlog.Position
	// Lag is how long the oldest commit after Confirmed has waited, at most.
	Lag time.Duration
	// Err is the present trouble, or nil.
	Err error
	// GapFrom and GapTo bound the last span that cannot be restored because a part of the log was not kept, or are zero.
	GapFrom, GapTo time.Time
}

// A Keeper sends a log to the archive, and trims from it what the archive has confirmed. It only reads
// what is already committed, on goroutines of its own, so it can never hold up a commit.
//
// This file is the Keeper's loop, and what others see of it. Each round is a step of the sender, in send.go.
type Keeper struct {
	archive *Archive
	log     kv.Log
	opts    KeeperOptions

	hurry   chan struct{} // somebody is waiting for a commit
	closing chan struct{}
	close   func()
	cancel  context.CancelFunc
	done    chan struct{}

	mu      sync.Mutex
	status  Status
	since   time.Time     // no commit after status.Confirmed is older
	changed chan struct{} // closed and replaced with each change of status
}

// Keep starts the log if it is not started, and a Keeper for it. It sends no request itself: call Check first.
func (a *Archive) Keep(ctx context.Context, log kv.Log, opts KeeperOptions) (*Keeper, error) {
	s, err := a.newSender(ctx, log, opts)
	if err != nil {
		return nil, err
	}
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go s.run(ctx)
	return s.Keeper, nil
}

func (a *Archive) newKeeper(log kv.Log, opts KeeperOptions) (*Keeper, error) {
	if opts.Keep < 0 || opts.LogLimit < 0 || opts.Interval < 0 {
		return nil, fmt.Errorf("the archive's retention (%v), limit of the log (%d) and interval (%v) must not be negative", opts.Keep, opts.LogLimit, opts.Interval)
	}
	opts.Keep, opts.LogLimit, opts.Interval = cmp.Or(opts.Keep, DefaultKeep), cmp.Or(opts.LogLimit, DefaultLogLimit), cmp.Or(opts.Interval, time.Second)
	opts.Clock = cmp.Or[clock.Clock](opts.Clock, clock.System{})
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)).With("archive", a.name)
	k := &Keeper{
		archive: a.withTries(keeperTries), log: log, opts: opts, since: opts.Clock.Now(),
		hurry: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}), changed: make(chan struct{}),
	}
	k.close = sync.OnceFunc(func() { close(k.closing) })
	return k, nil
}

// backOff returns the pause after a number of failures in a row.
func (k *Keeper) backOff(failures int) time.Duration {
	return k.opts.Interval / 16 << min(failures-1, 6)
}

func (s *sender) run(ctx context.Context) {
	defer close(s.done)
	defer s.leave()
	for failures, closing := 0, s.closing; ctx.Err() == nil; {
		began, sent := s.opts.Clock.Now(), s.sent
		err := s.step(ctx)
		if ctx.Err() != nil {
			return
		}
		s.report(err)
		if s.finishing && (s.Status().Lag == 0 || isRefusal(cmp.Or(err, s.checkpointErr))) {
			return
		}
		if err == nil || s.sent != sent {
			failures = 0
		}
		next, hurry := began.Add(s.opts.Interval), s.hurry
		if err != nil {
			failures++
			next, hurry = s.opts.Clock.Now().Add(s.backOff(failures)), nil
		} else if !s.writing.published { // sending sooner would confirm nothing
			hurry = nil
		}
		if err == nil && s.finishing {
			next = began.Add(s.backOff(1))
		}
		rings, cancel := s.opts.Clock.Alarm(next)
		select {
		case <-rings:
		case <-hurry:
		case <-s.wake:
		case <-ctx.Done():
		case <-closing:
			s.finishing, closing, failures = true, nil, 0
		}
		cancel()
	}
}

func (k *Keeper) update(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
	close(k.changed)
	k.changed = make(chan struct{})
}

// report publishes a step's error, or the standing trouble of the jobs beside it. It logs the start
// and the end of trouble, and a reminder once a minute.
func (s *sender) report(err error) {
	err = s.archive.named(cmp.Or(err, s.checkpointErr, s.superseded, s.pruneErr))
	before, now := s.Status(), s.opts.Clock.Now()
	switch {
	case err != nil && (before.Err == nil || now.Sub(s.loggedAt) >= time.Minute):
		s.loggedAt = now
		s.opts.Logger.Error("archiving has met an error, and goes on trying", "error", err, "lag", before.Lag)
	case err == nil && before.Err != nil:
		s.opts.Logger.Info("archiving works again", "lag", before.Lag)
	}
	s.update(func() {
		if s.status.Err = err; s.log.Span().End == s.status.Confirmed {
			s.since = now
		}
	})
}

// Status reads no key and sends no request.
func (k *Keeper) Status() Status {
	k.mu.Lock()
	defer k.mu.Unlock()
	status := k.status
	if k.log.Span().End != status.Confirmed {
		status.Lag = max(k.opts.Clock.Now().Sub(k.since), 1)
	}
	return status
}

// Await returns once the commit of that number can be restored. So with zero it waits for the first checkpoint.
// It has the commit sent without waiting for the interval. It waits through an outage, but not through a refusal.
func (k *Keeper) Await(ctx context.Context, number uint64) error {
	for ended := error(nil); ; {
		k.mu.Lock()
		status, changed := k.status, k.changed
		k.mu.Unlock()
		switch {
		case status.History != 0 && status.Confirmed.Number >= number:
			return nil
		case ended != nil:
			return errors.Join(ended, status.Err)
		}
		if number <= k.log.Span().End.Number && status.History != 0 {
			signal(k.hurry)
		}
		select {
		case <-changed:
			if err := k.Status().Err; isRefusal(err) && !errors.Is(err, errNotPruned) {
				ended = errors.New("the commit is not archived")
			}
		case <-ctx.Done():
			ended = ctx.Err()
		case <-k.done:
			ended = sqlerr.ErrClosed
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Close sends what is left until ctx ends, and returns an error if some remains. That stays in the log
// for the next Keeper. With a context that has ended, it stops at once.
func (k *Keeper) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, k.cancel)()
	k.close()
	<-k.done
	k.cancel()
	if status := k.Status(); status.Lag > 0 {
		return fmt.Errorf("some commits are not in the archive yet, and wait in the database's folder: %w", cmp.Or(status.Err, k.archive.named(ctx.Err()), sqlerr.ErrClosed))
	}
	return nil
}
