package wire

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

const (
	// MaxConnections is the most that a server holds at once, unless it is given another limit. A client has one for itself, and one for each session.
	MaxConnections = 1000

	// leavingGrace is how long a server that closes lets transactions, scripts and open rows go on.
	leavingGrace = 200 * time.Millisecond
	// stuckTimeout is how long it then waits for a statement that takes no notice of its context, as in a Go function.
	stuckTimeout = 5 * time.Second
)

// The reasons of a goodbye.
var (
	errLeaving = errors.New("the owner has closed the database")
	errIdle    = errors.New("it sat idle past the busy timeout, while it could be holding others up")
)

// ErrRequeued is the reason for dropping a request that stood in line, when another connection of its process is evicted. It may be sent again at once.
var ErrRequeued = errors.New("another connection of its process sat idle past the busy timeout")

// A Host is the process that owns a database, as its server sees it.
type Host interface {
	// Rank is told to every caller.
	Rank() Rank
	// Admit returns the database for one connection, or refuses it. The server closes it.
	Admit(session.Guest) (session.Resumer, error)
	// Yield closes the server and lets go of the database, for a process of higher rank. The context
	// ends when that process has either taken the database or given up.
	Yield(ctx context.Context, to Rank) error
}

// A Server runs the sessions of other processes. It trusts whoever it is given a connection from with all that the key allows.
type Server struct {
	// Limit bounds the connections. It may be changed before the first is served.
	Limit int

	host        Host
	key         []byte
	busyTimeout time.Duration

	mu      sync.Mutex
	guests  map[*guest]struct{}
	closing bool
	emptied chan struct{} // is closed when a closing server has no guests left
}

// NewServer returns a server for a database with this encryption key, or nil for none.
func NewServer(host Host, key []byte, busyTimeout time.Duration) *Server {
	return &Server{Limit: MaxConnections, host: host, key: key, busyTimeout: busyTimeout, guests: map[*guest]struct{}{}, emptied: make(chan struct{})}
}

// Serve takes over a connection, and serves it in a goroutine of its own.
func (s *Server) Serve(conn net.Conn) {
	g := newGuest(s, conn)
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // which fails only if the next read does
	if err := s.add(g); err != nil {
		Refuse(conn, err)
		return
	}
	go func() {
		defer s.remove(g)
		g.leave(g.serve())
	}()
}

// Refuse tells a caller why it is not served, and closes the connection.
func Refuse(conn net.Conn, reason error) {
	l := link{conn: conn}
	l.sayGoodbye(reason, nil)
	_ = conn.Close()
}

func (l *link) sayGoodbye(reason error, records []slog.Record) {
	_ = l.conn.SetWriteDeadline(time.Now().Add(lastWriteTimeout))
	l.out = writer{}
	for _, record := range records {
		l.out.record(record)
	}
	l.out.begin(kindGoodbye)
	l.out.error(reason)
	_, _ = l.out.end(), l.out.flush(l.conn) // a client that does not get it supposes the worst
}

func (s *Server) add(g *guest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing:
		return errLeaving
	case len(s.guests) >= s.Limit:
		return fmt.Errorf("%w: its owner already has the most connections that it takes, %d", sqlerr.ErrBusy, s.Limit)
	}
	s.guests[g] = struct{}{}
	return nil
}

func (s *Server) list() []*guest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.guests))
}

// remove may be called twice.
func (s *Server) remove(g *guest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, present := s.guests[g]
	if delete(s.guests, g); present && s.closing && len(s.guests) == 0 {
		close(s.emptied)
	}
}

// Close ends all connections, so that each client knows what has become of its work. A lone statement is answered,
// or else stopped, and can then be sent to the next owner. What could not be is given a moment to finish.
func (s *Server) Close() {
	for _, force := range []bool{false, true} {
		s.mu.Lock()
		s.closing = true
		left := len(s.guests)
		for g := range s.guests {
			g.dismiss(errLeaving, force)
		}
		s.mu.Unlock()
		if left == 0 {
			return
		}
		patience := leavingGrace
		if force {
			patience = stuckTimeout
		}
		select {
		case <-s.emptied:
			return
		case <-time.After(patience):
		}
	}
}
