package sett

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/settdb/sett/internal/session"
)

// Work runs handle on the queue's jobs, on up to workers of them at once, until the context ends. It then claims
// no more, waits for the handlers that are running, records their outcomes and returns nil.
//
// If handle returns nil its job is acknowledged. If it returns an error or panics, the job fails with that, as by Nack.
// A handler may instead end the claim itself, such as with Ack in the transaction that holds its result.
//
// Leases are extended while their handlers run, so the lease says only how soon the jobs of a process that has died
// fall due again. It must be at least a millisecond. A handler's context has the values of ctx, and outlasts it. It ends
// with the cause ErrClaimLost if an extension finds that the claim no longer holds the job.
//
// Work waits out ErrBusy and a change of the database's owner. At any other error it ends the handlers' contexts, waits for them,
// records what it can and returns the error. A job whose outcome was not recorded falls due when its lease ends.
func (q *Queue) Work(ctx context.Context, workers int, lease time.Duration, handle func(context.Context, Claim) error) error {
	switch {
	case workers < 1:
		return fmt.Errorf("queue %q: the number of workers must be at least 1, but is %d", q.name, workers)
	case lease < time.Millisecond:
		return fmt.Errorf("queue %q: the lease of Work must be at least 1ms, but is %v", q.name, lease)
	case handle == nil:
		return fmt.Errorf("queue %q: the handler is nil", q.name)
	}
	d := &dispatcher{
		queue: q, workers: workers, lease: lease, handle: handle,
		lasting: context.WithoutCancel(ctx), running: map[*task]struct{}{}, returned: make(chan *task, min(workers, 1024)),
	}
	ctx, stopWaiting := context.WithCancel(ctx)
	err := d.run(ctx)
	if stopWaiting(); d.woken != nil {
		(<-d.woken).leaveLine()
	}
	if err != nil {
		d.abort(err)
	}
	return err
}

// A dispatcher is one call of Work.
//
// A worker that committed its own claim and its own acknowledgement would wait for the disk twice for each job. So
// one goroutine does all the writing, in rounds. A round is one transaction: it records the outcomes that have come in,
// extends the leases if it is time to, and claims a job for each idle worker. Eight quick handlers thus share one sync.
//
// Nothing is claimed ahead, and a handler starts only after its claim has committed. So a kill costs
// an attempt only to jobs that a worker was given, and no handler runs on an attempt that was not counted.
type dispatcher struct {
	queue   *Queue
	workers int
	lease   time.Duration
	handle  func(context.Context, Claim) error
	// lasting is Work's context without its end, for the handlers and for what must be recorded about them.
	lasting context.Context

	running  map[*task]struct{}
	returned chan *task
	finished []*task // whose outcomes are yet to be recorded
	extendAt time.Time
	// woken gets the end of the wait for a due job. It is nil while there is no such wait.
	woken chan wakeup
}

// A task is one run of the handler.
type task struct {
	claim   Claim
	cancel  context.CancelCauseFunc
	outcome error
}

// A wakeup says that a job is due, unless it has an error. Its session keeps the dispatcher first in the line of those who wait.
type wakeup struct {
	session session.Session
	err     error
}

func (w wakeup) leaveLine() {
	if w.session != nil {
		_ = w.session.Close() // it has no transaction to lose
	}
}

func (d *dispatcher) run(ctx context.Context) error {
	for ctx.Err() == nil || len(d.running) > 0 {
		woke := d.await(ctx)
		err := woke.err
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrUnavailable) { // a round waits for a cluster to come back
			err = d.roundUnlessBusy(ctx)
		}
		if woke.leaveLine(); err != nil {
			return err
		}
	}
	return nil
}

// await returns when there may be something for a round to do, or ctx has just ended.
func (d *dispatcher) await(ctx context.Context) (woke wakeup) {
	var ended <-chan struct{}
	if ctx.Err() == nil || len(d.running) == 0 {
		ended = ctx.Done()
	}
	if d.woken == nil && d.idle(ctx) > 0 {
		d.woken = make(chan wakeup, 1)
		go func(woken chan<- wakeup) { woken <- d.queue.awaitJob(ctx) }(d.woken)
	}
	var extend <-chan time.Time
	if len(d.running) > 0 {
		extend = time.After(time.Until(d.extendAt))
	}
	select {
	case t := <-d.returned:
		d.collect(t)
	case woke = <-d.woken:
		d.woken = nil
	case <-extend:
	case <-ended:
	}
	return woke
}

func (q *Queue) awaitJob(ctx context.Context) wakeup {
	s, err := q.in.waitingSession(ctx)
	if s != nil {
		_, err = s.Wait(ctx, session.DueMember{Set: q.name})
	} else if err == nil {
		err = fmt.Errorf("queue %q: Work cannot run within a transaction", q.name)
	}
	return wakeup{s, err}
}

// idle is the number of jobs that may be claimed.
func (d *dispatcher) idle(ctx context.Context) int {
	if ctx.Err() != nil {
		return 0
	}
	return d.workers - len(d.running)
}

func (d *dispatcher) collect(t *task) {
	delete(d.running, t)
	d.finished = append(d.finished, t)
}

// collectReturned first yields the processor, so that handlers which are about to return join this round.
func (d *dispatcher) collectReturned() {
	for len(d.running) > 0 {
		if len(d.returned) == 0 {
			if runtime.Gosched(); len(d.returned) == 0 {
				return
			}
		}
		d.collect(<-d.returned)
	}
}

// roundUnlessBusy repeats a round that is refused as busy or unavailable, until only the outcomes keep Work from returning.
func (d *dispatcher) roundUnlessBusy(ctx context.Context) error {
	const pause = 50 * time.Millisecond
	for {
		d.collectReturned()
		if len(d.running)+len(d.finished) == 0 && ctx.Err() != nil {
			return nil //nolint:nilerr // The context's end is how Work is told to stop.
		}
		err := d.round(ctx)
		switch drained := ctx.Err() != nil && len(d.running) == 0; {
		case drained && len(d.finished) == 0: // at worst, a claim that nobody wants any more has failed
			return nil
		case errors.Is(err, ErrSessionLost), errors.Is(err, ErrCommitUnknown):
			// If the round did commit, its outcomes have ended their claims, and are not recorded
			// twice. The jobs that it claimed fall due when their leases end, as after a kill.
		case drained || !errors.Is(err, ErrBusy) && !errors.Is(err, ErrUnavailable):
			return err
		}
		time.Sleep(pause)
	}
}

func (d *dispatcher) round(ctx context.Context) error {
	writing := d.lasting
	if len(d.running)+len(d.finished) == 0 {
		writing = ctx // with nothing to record, the wait for the turn need not hold up Work's return
	}
	var claims []Claim
	extendAt := d.extendAt
	err := d.queue.change(writing, func(l ledger) (err error) {
		for _, t := range d.finished {
			if err := t.record(writing, l); err != nil {
				return err
			}
		}
		// Extending comes first, so that however late this round is, it cannot claim a job that is running here.
		now := time.Now()
		if !now.Before(extendAt) {
			extendAt = now.Add(d.lease / 3)
			if err := d.extendLeases(writing, l); err != nil {
				return err
			}
		}
		if idle := d.idle(ctx); idle > 0 {
			claims, _, err = l.claim(writing, now, idle, d.lease)
		}
		return err
	})
	if err != nil {
		return err
	}
	d.finished, d.extendAt = nil, extendAt
	for _, claim := range claims {
		d.start(claim)
	}
	return nil
}

func (d *dispatcher) extendLeases(ctx context.Context, l ledger) error {
	for t := range d.running {
		held, err := l.holds(ctx, t.claim)
		if held {
			err = l.lease(ctx, t.claim, d.lease)
		} else if err == nil {
			t.cancel(ErrClaimLost)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *dispatcher) start(claim Claim) {
	ctx, cancel := context.WithCancelCause(d.lasting)
	t := &task{claim: claim, cancel: cancel, outcome: errHandlerExited}
	d.running[t] = struct{}{}
	go func() {
		defer func() {
			if recovered := recover(); recovered != nil {
				t.outcome = fmt.Errorf("the handler panicked: %v\n\n%s", recovered, debug.Stack())
			}
			cancel(nil)
			d.returned <- t
		}()
		t.outcome = d.handle(ctx, claim)
	}()
}

// errHandlerExited is a task's outcome until its handler returns or panics.
var errHandlerExited = errors.New("the handler called runtime.Goexit")

// record does nothing if the claim is lost: then the handler has ended it, or the job is someone else's.
func (t *task) record(ctx context.Context, l ledger) error {
	switch held, err := l.holds(ctx, t.claim); {
	case !held:
		return err
	case t.outcome != nil:
		return l.fail(ctx, t.claim.Job, t.outcome)
	default:
		return l.remove(ctx, t.claim.Job)
	}
}

// abort records each outcome in a transaction of its own, since it may be one of them that the database refuses.
func (d *dispatcher) abort(cause error) {
	for t := range d.running {
		t.cancel(cause)
	}
	for len(d.running) > 0 {
		d.collect(<-d.returned)
	}
	for _, t := range d.finished {
		err := d.queue.change(d.lasting, func(l ledger) error { return t.record(d.lasting, l) })
		if errors.Is(err, ErrBusy) {
			return
		}
	}
}
