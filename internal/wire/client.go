package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

const (
	// mostIdle bounds the connections that a client keeps for later sessions.
	mostIdle = 64
	// mostStatements bounds the texts whose descriptions it keeps.
	mostStatements = 1024
	// answerTimeout is how long it waits for an owner that has no reason to be slow.
	answerTimeout = 10 * time.Second
)

// An Identity is what a client tells an owner.
type Identity struct {
	Rank Rank
	// Key is the database's, or nil.
	Key []byte
	// Options are as in session.Guest.
	Options string
	// Logger gets what the owner logs of the client's statements. It may be nil.
	Logger *slog.Logger
}

// A Config is all that a Client needs.
type Config struct {
	Identity
	// Dial connects to whichever process owns the database now. Its errors are as those of Call.
	Dial func(context.Context) (net.Conn, error)
	// SameProgram says that the owner is taken to register the functions that this process does, as the nodes of a cluster are.
	SameProgram bool
	// Start is the status of a new session.
	Start session.Status
	// Times and CompatTimes are the conventions of sessions without and with compat=sqlite.
	Times, CompatTimes govalue.TimeFormat
}

// A Client implements session.Resumer by calling a Server. A session takes a
// connection at its first call, and leaves it to a later session when it closes.
type Client struct {
	config Config
	closed atomic.Bool

	statements     sync.Map // a text to its *statement
	statementCount atomic.Int32

	mu   sync.Mutex
	all  map[*connection]struct{}
	idle []*connection
}

// NewClient makes no connection yet.
func NewClient(config Config) *Client {
	return &Client{config: config, all: map[*connection]struct{}{}}
}

// Connect implements session.Database.
func (c *Client) Connect() session.Session { return c.newSession(session.State{}) }

// Resume implements session.Resumer. The owner hears of the state with the first call.
func (c *Client) Resume(from session.State) (session.Resumable, error) {
	return c.newSession(from), nil
}

// Backup implements session.Database.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.copyData(ctx, kindBackup, w)
}

// Counters implements session.Database. They are zero if the owner cannot be asked.
func (c *Client) Counters() session.Counters {
	counters, _ := c.AskCounters(context.Background())
	return counters
}

// AskCounters is Counters with an error.
func (c *Client) AskCounters(ctx context.Context) (counters session.Counters, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var text bytes.Buffer
	if err = c.copyData(ctx, kindCounters, &text); err == nil {
		err = json.Unmarshal(text.Bytes(), &counters)
	}
	return counters, err
}

// copyData makes a request that needs no session, and whose answer is bytes.
func (c *Client) copyData(ctx context.Context, k kind, w io.Writer) (err error) {
	conn, err := c.take(ctx)
	if err != nil {
		return err
	}
	var o *outcome
	defer func() { // also if w panics
		if o == nil {
			c.discard(conn)
		} else {
			c.put(conn)
		}
	}()
	if err := conn.out.request(&request{kind: k}, nil); err != nil {
		return err
	}
	if err := conn.send(ctx, c.config.Logger); err != nil {
		return c.explain(err)
	}
	for {
		k, payload, err := conn.receive(ctx, c.config.Logger)
		switch {
		case err != nil:
			return c.explain(err)
		case k == kindData:
			if _, err := w.Write(payload); err != nil {
				return err
			}
		case k == kindDone:
			var last outcome
			if err := last.decode(ctx, payload); err != nil {
				return &Lost{Cause: err}
			}
			o = &last
			return o.err
		default:
			return &Lost{Cause: errMalformed}
		}
	}
}

// explain blames the loss of a connection on Close, if that has been called.
func (c *Client) explain(err error) error {
	if c.closed.Load() {
		return sqlerr.ErrClosed
	}
	return err
}

// take returns an idle connection, or makes one.
func (c *Client) take(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		conn := c.idle[last]
		c.idle = c.idle[:last]
		c.mu.Unlock()
		return conn, nil
	}
	c.mu.Unlock()
	if c.closed.Load() {
		return nil, sqlerr.ErrClosed
	}
	caller, err := c.dial(ctx)
	if err != nil {
		if _, lost := errors.AsType[*Lost](err); lost && ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, c.explain(err)
	}
	conn := newConnection(caller.link)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		caller.Close()
		return nil, sqlerr.ErrClosed
	}
	c.all[conn] = struct{}{}
	return conn, nil
}

func (c *Client) dial(ctx context.Context) (*Caller, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	conn, err := c.config.Dial(ctx)
	if err != nil {
		return nil, err
	}
	caller, err := Call(ctx, conn)
	if err != nil {
		return nil, err
	}
	return caller, caller.introduce(ctx, forSessions, &c.config.Identity)
}

// put takes back a connection that awaits no answer, and whose session holds nothing.
func (c *Client) put(conn *connection) {
	c.mu.Lock()
	_, isCurrent := c.all[conn]
	keeps := isCurrent && !conn.stale && len(c.idle) < mostIdle
	if keeps {
		c.idle = append(c.idle, conn)
	}
	c.mu.Unlock()
	if !keeps {
		c.discard(conn)
	}
}

func (c *Client) discard(conn *connection) {
	_ = conn.conn.Close() // all that was sent has been answered or given up
	conn.settle()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.all, conn)
}

// ForgetOwner is called when the owner leaves. It closes the idle connections, and lets the others finish their sessions.
func (c *Client) ForgetOwner() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		_ = conn.conn.Close()
		delete(c.all, conn)
	}
	for conn := range c.all {
		conn.stale = true
	}
	c.idle = nil
	c.forgetStatements() // another release may describe them differently
}

// Close implements session.Database. The owner rolls back what is open.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed.Store(true)
	for conn := range c.all {
		_ = conn.conn.Close()
	}
	clear(c.all)
	c.idle = nil
	return nil
}

func (c *Client) remember(s *statement) {
	if len(s.text) > longestKept {
		return
	}
	if c.statementCount.Add(1) > mostStatements { // those in use cost one round trip each to learn again
		c.forgetStatements()
	}
	c.statements.Store(s.text, s)
}

func (c *Client) forgetStatements() {
	c.statements.Clear()
	c.statementCount.Store(0)
}
