package live

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

const (
	// headStart lets an attached program take over before a shell or a reader does, which would only have to yield.
	headStart = 50 * time.Millisecond
	// refusalPause is the time between two claims, after one has been refused.
	refusalPause = 250 * time.Millisecond
)

// A database is one whose owner may change. It implements session.Database. A goroutine
// waits for each owner's end, and then claims the folder again, so that the change does not wait for a call.
type database struct {
	claimant
	*Succession
	client *wire.Client
	// counted are the last counters that an owner gave.
	counted atomic.Pointer[session.Counters]

	stop     context.CancelFunc
	stopped  chan struct{}
	closing  sync.Once
	closeErr error // of the engine; it is set before stopped is closed
}

// follow returns the database for a claim that has been won.
func follow(c claimant, held hold) *database {
	// A takeover must not make a new database where the folder has been removed or moved.
	c.config.Store.Dir, c.config.MustExist = c.dir, true
	c.config.Archive.AfterOpening()
	c.mayAttach, c.timeout = true, max(c.timeout, c.config.Store.BusyTimeout)
	d := &database{claimant: c, Succession: NewSuccession(c.config, changeTimeout), stopped: make(chan struct{})}
	d.client = wire.NewClient(d.ClientConfig(d.dial))
	d.begin(d.tenureOf(held))

	ctx, stop := context.WithCancel(context.Background())
	d.stop = stop
	go func() {
		defer close(d.stopped)
		for won := true; won; held, won = d.claimAgain(ctx) {
			d.outlast(ctx, held)
		}
	}()
	return d
}

var errOwnerChanging = errors.New("the owner has changed")

func (d *database) dial(ctx context.Context) (net.Conn, error) {
	if t := d.current.Load(); t.db == nil || t.owned != nil {
		return nil, &wire.Lost{Cause: errOwnerChanging}
	}
	return dial(ctx, d.dir)
}

func (d *database) tenureOf(held hold) *tenure {
	if held.owned != nil {
		return &tenure{db: held.owned, owned: held.owned, inProcess: true}
	}
	process, _ := held.attached.Owner()
	return &tenure{db: d.client, process: process}
}

// outlast returns when a hold has ended and the folder may be claimed again, or the context has ended.
func (d *database) outlast(ctx context.Context, held hold) {
	if held.owned != nil {
		select {
		case <-ctx.Done():
			d.closeErr = held.owned.Close()
		case taken := <-held.owned.yielded:
			d.Vacate(nil)
			select {
			case <-ctx.Done():
			case <-taken:
			}
		}
		return
	}
	defer context.AfterFunc(ctx, held.attached.Close)()
	held.attached.Wait()
	held.attached.Close()
	d.Vacate(nil)
	if d.client.ForgetOwner(); d.rank < wire.Program {
		sleep(ctx, headStart)
	}
}

// claimAgain tries until the context ends. While it is refused, calls fail with the reason.
func (d *database) claimAgain(ctx context.Context) (_ hold, won bool) {
	for ; ctx.Err() == nil; sleep(ctx, refusalPause) {
		held, err := d.claim(ctx)
		if err == nil {
			d.begin(d.tenureOf(held))
			return held, true
		}
		d.Vacate(worded(d.config, err))
	}
	return hold{}, false
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// Connect implements session.Database.
func (d *database) Connect() session.Session {
	if t := d.current.Load(); t.owned != nil && t.owned.gate == nil {
		return t.owned.Connect() // a program that has taken over is an owner like any other
	}
	return d.Roam()
}

// ask calls the owner until it answers, or until the call says that it cannot be repeated.
func (d *database) ask(ctx context.Context, call func(*tenure) (repeatable bool, err error)) error {
	for again := new(retry); ; {
		t, err := d.await(ctx)
		if err != nil {
			return err
		}
		if g := t.gate(); g == nil || g.enter() {
			repeatable, err := func() (bool, error) {
				if g != nil {
					defer g.leave()
				}
				return call(t)
			}()
			if _, lost := errors.AsType[*wire.Lost](err); !lost || !repeatable || !again.pause(ctx, t, d.patience) {
				return err
			}
		} else {
			sleep(ctx, gatePoll)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// Backup implements session.Database.
func (d *database) Backup(ctx context.Context, w io.Writer) error {
	noting := &notingWriter{Writer: w}
	return d.ask(ctx, func(t *tenure) (bool, error) {
		err := t.db.Backup(ctx, noting)
		return !noting.written, err
	})
}

// A notingWriter notes whether it has been written to.
type notingWriter struct {
	io.Writer
	written bool
}

func (w *notingWriter) Write(data []byte) (int, error) {
	w.written = true
	return w.Writer.Write(data)
}

// Counters implements session.Database. They are the owner's, or the last that were had if there is no owner to ask.
func (d *database) Counters() (counters session.Counters) {
	ctx, cancel := context.WithTimeout(context.Background(), greetingTimeout)
	defer cancel()
	err := d.ask(ctx, func(t *tenure) (_ bool, err error) {
		if t.owned != nil {
			counters = t.owned.Counters()
		} else {
			counters, err = d.client.AskCounters(ctx)
		}
		return true, err
	})
	if err == nil {
		d.counted.Store(&counters)
	} else if last := d.counted.Load(); last != nil {
		return *last
	}
	return counters
}

// Close implements session.Database.
func (d *database) Close() (err error) {
	d.closing.Do(func() {
		d.stop()
		err = d.client.Close()
		<-d.stopped
		d.Vacate(sqlerr.ErrClosed)
		err = errors.Join(err, d.closeErr)
	})
	return err
}
