package resp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/redcon"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/session"
)

// parting is how long a connection that the server ends has for its last replies.
const parting = 250 * time.Millisecond

// A server serves one database at one address.
type server struct {
	db       session.Database
	config   dsn.Config
	limits   limits
	listener net.Listener
	started  time.Time

	stop    context.CancelFunc
	running sync.WaitGroup

	// accepted numbers the clients. The others count those that are connected, and those of them that wait in a pop.
	accepted, connected, blocked atomic.Int64
}

func serve(db session.Database, config dsn.Config) (io.Closer, error) {
	listener, err := listen(config.Redis)
	if err != nil {
		return nil, fmt.Errorf("cannot serve Redis's protocol at %s: %w", config.Redis.Address, err)
	}
	return start(db, config, listener, standardLimits), nil
}

func start(db session.Database, config dsn.Config, listener net.Listener, limits limits) *server {
	ctx, stop := context.WithCancel(session.Promptly(context.Background()))
	s := &server{db: db, config: config, limits: limits, listener: listener, started: time.Now(), stop: stop}
	s.running.Go(func() { s.accept(ctx) })
	s.log(slog.LevelInfo, "serving Redis's protocol", slog.String("address", listener.Addr().String()))
	return s
}

func (s *server) log(level slog.Level, message string, attrs ...slog.Attr) {
	if logger := s.config.Store.Logger; logger != nil {
		logger.LogAttrs(context.Background(), level, message, attrs...)
	}
}

func (s *server) accept(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as a lack of descriptors, which may pass
			time.Sleep(10 * time.Millisecond)
		case s.connected.Load() >= int64(s.limits.clients):
			turnAway(conn, "ERR max number of clients reached")
		default:
			s.connected.Add(1)
			id := s.accepted.Add(1)
			s.running.Go(func() {
				defer s.connected.Add(-1)
				newClient(s, id, conn).serve(ctx)
			})
		}
	}
}

// turnAway does not wait, since a new socket has room for a line.
func turnAway(conn net.Conn, reason string) {
	_ = conn.SetWriteDeadline(time.Now().Add(parting))
	_, _ = conn.Write(redcon.AppendError(nil, reason)) // the client may have gone
	_ = conn.Close()
}

// Close frees the address, and returns when every client's session has ended. A write that has committed still gets its reply.
func (s *server) Close() error {
	err := s.listener.Close()
	s.stop()
	s.running.Wait()
	return err
}
