package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

// One goroutine reads a connection's request, runs it and writes the answer, since handing work from one goroutine to
// another would cost more than a small statement does. So nobody is reading while a request runs, and a cancel or the
// client's death would go unnoticed. A timer makes up for that: while the connection is in use it fires once a tick,
// and if it finds the same request running twice, it stays to watch the connection until something arrives.

const (
	tick = 5 * time.Millisecond
	// lastWriteTimeout is how long a write may block once the client is being dropped.
	lastWriteTimeout = 100 * time.Millisecond
)

// A guest is the owner's end of a connection.
type guest struct {
	link
	server *Server
	calls

	// writing guards link.out and batch, for the sake of early rows.
	writing sync.Mutex
	batch   batch

	ticker *time.Timer
	// lineTimer drops a client that keeps its place at the head of a line, and does nothing with it.
	lineTimer *time.Timer

	mu sync.Mutex // guards the rest, and is never held through a read or a write
	// started counts the requests, and seen is that count at the last tick.
	started, seen uint64
	ticking       bool
	// cancel ends the context of the request that is running, and is nil between requests.
	cancel context.CancelFunc
	// watched is set when the timer starts to watch, and is closed when it has stopped reading.
	watched chan struct{}
	// engaged says that something would be lost if the connection were dropped now.
	engaged bool
	// dismissal is why the connection is to be dropped: at once if that is forced, and else when it is not engaged.
	dismissal error
	forced    bool
	// process is the client's, and inLine says that the running request may be waiting for its turn, and has nothing to lose but its place.
	process int
	inLine  bool
	// streams says that the running request may have rows to send early.
	streams bool
	records []slog.Record // for the client's logger
}

func newGuest(s *Server, conn net.Conn) *guest { return &guest{link: newLink(conn), server: s} }

// serve returns why the connection ends.
func (g *guest) serve() error {
	h, w, err := g.challenge(g.server.key, g.server.host.Rank())
	if _, lost := errors.AsType[*Lost](err); lost {
		return errNoPromise
	} else if err != nil {
		return err
	}
	if h.Purpose == forYielding {
		return g.yield(h.Rank, w)
	} else if h.Purpose != forSessions && h.Purpose != forWatching {
		return sqlerr.Unsupported(fmt.Sprintf("connections for the purpose %q", h.Purpose))
	}
	if err := g.clearDeadline(); err != nil {
		return err
	}
	g.mu.Lock()
	g.process = h.Process
	g.mu.Unlock()
	admitted := session.Guest{Process: h.Process, Options: h.Options, Evict: g.evict}
	if h.Logs {
		admitted.Logger = slog.New(relay{g})
	}
	if g.db, err = g.server.host.Admit(admitted); err != nil {
		return err
	}
	err = send(&g.link, kindWelcome, w)
	for err == nil {
		err = g.serveRequest()
	}
	return err
}

// clearDeadline ends the handshake's time limit, unless a dismissal has set its own.
func (g *guest) clearDeadline() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.dismissal != nil {
		return g.dismissal
	}
	return g.conn.SetDeadline(time.Time{})
}

// yield serves a process that wants the folder. It holds the connection until that process closes it.
func (g *guest) yield(to Rank, w welcome) error {
	g.server.remove(g) // or closing the server would wait for this
	if err := g.clearDeadline(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = g.in.Peek(1)
	}()
	if err := g.server.host.Yield(ctx, to); err != nil {
		return err
	}
	_ = g.conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if send(&g.link, kindWelcome, w) == nil {
		<-ctx.Done()
	}
	return errLeaving
}

// errNoPromise ends a connection without a goodbye, since the client may lack the answer to a request that has run.
var errNoPromise = errors.New("the connection has failed")

// serveRequest reads one and answers it. An error ends the connection.
func (g *guest) serveRequest() error {
	k, payload, err := g.in.next()
	if err == nil && k == kindCancel { // it has come too late, or the timer has seen it
		return nil
	}
	var r request
	if err == nil {
		err = r.decode(k, payload)
	}
	if err == nil && r.resumes {
		err = g.resume(r.state)
	} else if err == nil && r.adopts && g.session != nil {
		err = g.session.Adopt(r.state)
	}
	if err != nil {
		return cmp.Or(g.dropping(), err)
	}
	scope := g.scopeFor(&r)
	if err := g.start(&r, scope); err != nil {
		return err
	}
	var o outcome
	if g.run(scope, &r, &o) != nil {
		_, _, _ = g.finish(false) // no answer follows, so there is nobody to tell
		return errNoPromise
	}
	if g.session != nil {
		o.status, o.state = g.session.Status(), g.session.State()
	}
	records, watched, dismissal := g.finish(o.status.InTransaction || len(g.cursors) > 0)
	// A cluster's node may have passed the statement on, and then cannot tell whether it has stopped.
	if dismissal != nil && errors.Is(o.err, context.Canceled) && !errors.Is(o.err, sqlerr.ErrCommitUnknown) {
		if o.effect != session.Unbounded { // a cancelled statement changes nothing
			return dismissal
		}
		o.err = fmt.Errorf("the script stopped part of the way, because %s: %s", dismissal.Error(), o.err.Error())
	} else if dismissal != nil && errors.Is(o.rowsErr, context.Canceled) {
		o.rowsErr = &Lost{Cause: dismissal}
	}
	g.limitTimeInLine(o.state.InLine)
	if g.answer(records, &o, dismissal != nil) != nil {
		return errNoPromise
	}
	if err := g.dropping(); err != nil {
		return err
	}
	if watched != nil {
		<-watched
	}
	return nil
}

func (g *guest) answer(records []slog.Record, o *outcome, dismissed bool) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	for _, record := range records {
		g.out.record(record)
	}
	g.out.outcome(o)
	if dismissed {
		_ = g.conn.SetWriteDeadline(time.Now().Add(lastWriteTimeout))
	}
	return g.out.flush(g.conn)
}

func (g *guest) limitTimeInLine(inLine bool) {
	if inLine {
		g.lineTimer = time.AfterFunc(g.server.busyTimeout, g.evict)
	}
}

// start notes that a request runs, unless the connection is being dropped.
func (g *guest) start(r *request, s *scope) (dismissal error) {
	if g.lineTimer != nil {
		g.lineTimer.Stop()
		g.lineTimer = nil
	}
	mayQueue := (r.kind == kindBegin || r.kind == kindWait) && g.session != nil && !g.session.State().Temporary
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.dismissal != nil && (g.forced || !g.engaged) {
		return g.dismissal
	}
	g.started++
	g.cancel, g.engaged = s.cancel, g.engaged || r.kind == kindBackup
	g.inLine, g.streams = mayQueue && !g.engaged, r.kind == kindQuery || r.kind == kindFetch
	if g.ticking {
		return nil
	}
	if g.ticking, g.seen = true, g.started; g.ticker == nil {
		g.ticker = time.AfterFunc(tick, g.watch)
	} else {
		g.ticker.Reset(tick)
	}
	return nil
}

// noteEffect follows start, for a statement that does more than read. Its rows must wait
// for its outcome, and if it is a script, it cannot be stopped without a trace.
func (g *guest) noteEffect(effect session.Effect) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.streams, g.engaged = false, g.engaged || effect == session.Unbounded
}

func (g *guest) finish(engaged bool) (records []slog.Record, watched chan struct{}, dismissal error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	records, watched = g.records, g.watched
	g.cancel, g.engaged, g.inLine, g.records, g.watched = nil, engaged, false, nil, nil
	return records, watched, g.dismissal
}

// dropping returns the reason if the connection is to be dropped now.
func (g *guest) dropping() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.forced || !g.engaged {
		return g.dismissal
	}
	return nil
}

// watch is what the timer runs.
func (g *guest) watch() {
	g.mu.Lock()
	if g.started != g.seen {
		g.seen = g.started
		g.ticker.Reset(tick)
		g.mu.Unlock()
		return
	}
	if g.ticking = false; g.cancel == nil {
		g.mu.Unlock()
		return
	}
	watched := make(chan struct{})
	defer close(watched)
	g.watched = watched
	g.mu.Unlock()

	go g.hurry(watched)
	// Whatever comes while a request runs is a cancel, or the connection's end. Afterwards it is the next request.
	_, err := g.in.Peek(1)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watched == watched && !errors.Is(err, os.ErrDeadlineExceeded) {
		g.cancel()
	}
}

// evict drops a client that holds others up. Its whole process may have stopped, and then each of its connections that stands in
// line would do the same in turn. So those are dropped first. A process that is alive sends their requests again, unnoticed.
func (g *guest) evict() {
	g.mu.Lock()
	process, evicted := g.process, g.forced
	g.mu.Unlock()
	if evicted {
		return
	}
	for _, other := range g.server.list() {
		other.mu.Lock()
		if other.process == process && other.inLine {
			other.dismissLocked(ErrRequeued, false)
		}
		other.mu.Unlock()
	}
	g.dismiss(errIdle, true)
}

// dismiss has the connection dropped. It does not block, and may be called from any goroutine.
func (g *guest) dismiss(reason error, force bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dismissLocked(reason, force)
}

func (g *guest) dismissLocked(reason error, force bool) {
	if g.forced {
		return
	}
	if g.dismissal, g.forced = reason, force; g.engaged && !force {
		return
	}
	if g.cancel != nil {
		g.cancel()
	} else {
		_ = g.conn.SetReadDeadline(time.Now()) // these fail only on a connection that has ended
	}
	if force {
		_ = g.conn.SetWriteDeadline(time.Now().Add(lastWriteTimeout))
	}
}

// leave rolls back first, so that a client which does not read holds nobody up.
func (g *guest) leave(reason error) {
	if g.lineTimer != nil {
		g.lineTimer.Stop()
	}
	_ = g.closeSession() // there is nobody to tell
	if g.db != nil {
		_ = g.db.Close()
	}
	if !errors.Is(reason, errNoPromise) {
		records, _, _ := g.finish(false)
		g.writing.Lock()
		g.sayGoodbye(reason, records)
		g.writing.Unlock()
	}
	_ = g.conn.Close()
}

// A relay is a log handler that keeps the records for the next answer. The engine uses neither groups nor preset attributes.
type relay struct{ guest *guest }

func (relay) Enabled(context.Context, slog.Level) bool { return true }
func (r relay) WithAttrs([]slog.Attr) slog.Handler     { return r }
func (r relay) WithGroup(string) slog.Handler          { return r }

func (r relay) Handle(_ context.Context, record slog.Record) error {
	const mostRecords = 1000
	r.guest.mu.Lock()
	defer r.guest.mu.Unlock()
	if len(r.guest.records) < mostRecords {
		r.guest.records = append(r.guest.records, record.Clone())
	}
	return nil
}
