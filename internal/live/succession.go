package live

import (
	"cmp"
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/wire"
)

// A Succession is the owners of a database, one after the other, as one opener sees them. They are the processes that
// hold a folder's lock, or a cluster's primaries. Whoever learns of a change tells the succession, and its sessions follow.
type Succession struct {
	opener dsn.Config
	start  session.Status // of a new session
	// patience is how long a call is sent again to an owner that keeps failing to answer it.
	patience time.Duration
	current  atomic.Pointer[tenure]
}

// NewSuccession returns one that waits for its first owner.
func NewSuccession(opener dsn.Config, patience time.Duration) *Succession {
	s := &Succession{opener: opener, patience: patience, start: session.Status{Compat: opener.Settings.Compat, BeginsImmediate: opener.BeginsImmediate}}
	s.Vacate(nil)
	return s
}

// ClientConfig describes the opener to an owner in another process.
func (s *Succession) ClientConfig(dial func(context.Context) (net.Conn, error)) wire.Config {
	compatTimes := s.opener.Times
	compatTimes.Driver = cmp.Or(s.opener.Imitates, govalue.Mattn)
	return wire.Config{Identity: *identityOf(&s.opener), Dial: dial, Start: s.start, Times: s.opener.Times, CompatTimes: compatTimes}
}

// Vacate ends the present tenure. Until the next, calls fail with the reason, or wait if that is nil.
func (s *Succession) Vacate(reason error) { s.begin(&tenure{err: reason}) }

// BeginTerm makes a cluster's primary the owner. That is a client of another node, or else an engine in this process.
func (s *Succession) BeginTerm(primary session.Resumer) {
	_, isRemote := primary.(*wire.Client)
	s.begin(&tenure{db: primary, inProcess: !isRemote, term: true})
}

// Roam returns a new session, which follows the owners.
func (s *Succession) Roam() Roamer { return &roamer{db: s, status: s.start} }

// A tenure is the time of one owner, or the time between two.
type tenure struct {
	db session.Resumer // nil between owners
	// err is why there is no owner to be had. If it is nil too, there soon will be one.
	err error
	// owned is set if the owner is this process, and else process is its id.
	owned   *Owned
	process int
	// inProcess says that db is an engine here. term says that it is a cluster's primary, which can be deposed at any moment.
	inProcess, term bool
	// over is closed when the next tenure has begun.
	over chan struct{}
}

func (t *tenure) gate() *gate {
	if t.owned == nil {
		return nil
	}
	return t.owned.gate
}

func (t *tenure) isOver() bool {
	select {
	case <-t.over:
		return true
	default:
		return false
	}
}

func (s *Succession) begin(t *tenure) {
	t.over = make(chan struct{})
	if before := s.current.Swap(t); before != nil {
		close(before.over)
	}
}

// await returns the present tenure, once that has an owner.
func (s *Succession) await(ctx context.Context) (*tenure, error) {
	for {
		t := s.current.Load()
		if t.db != nil || t.err != nil {
			return t, t.err
		}
		select {
		case <-t.over:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// A retry paces the repeats of a call that an owner has failed to answer.
type retry struct {
	under *tenure
	since time.Time // of the first failure under that tenure
}

// pause gives the end of an owner time to be noticed. It reports whether another try is worth while.
func (r *retry) pause(ctx context.Context, t *tenure, patience time.Duration) bool {
	if r.under != t {
		r.under, r.since = t, time.Now()
		return true // perhaps only that connection was dropped
	}
	select {
	case <-t.over:
	case <-ctx.Done():
	case <-time.After(min(time.Millisecond+time.Since(r.since)/4, refusalPause)):
	}
	return time.Since(r.since) < patience
}
