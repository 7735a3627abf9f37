package resp

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"runtime"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

const (
	// longestBatch is the most requests that are parsed ahead, and so the most writes that share a transaction.
	longestBatch = 512
	// usualOutput is how many bytes of replies are gathered before they are sent, if more requests are waiting.
	usualOutput = 64 << 10
)

// A client is one connection.
type client struct {
	server *server
	id     int64
	conn   net.Conn
	reader io.Reader // of conn
	in     requestReader
	sender *sender
	// session is nil until a command needs it, so that a stranger has none.
	session session.Watcher

	// batch has the requests that have arrived, and words has all their words.
	batch []request
	words []string
	// out has the replies that are yet to be sent.
	out []byte

	authenticated bool
	// leaving says that no more requests are to be run.
	leaving bool
	multi   multi
	// name, library and libraryVersion are what the client has said of itself.
	name, library, libraryVersion string
	connected                     time.Time
}

// A request is a command's name and arguments. Its command is nil if there is none of that name.
type request struct {
	*command
	words []string
}

func newClient(s *server, id int64, conn net.Conn) *client {
	c := &client{server: s, id: id, conn: conn, reader: readerOf(conn), sender: newSender(conn, s.limits.stall), connected: time.Now()}
	c.in.allowed = &s.limits.stranger
	return c
}

func (c *client) serve(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { c.endWithin(parting) })()
	defer c.sender.close()
	defer c.closeSession()
	defer c.recoverPanic()
	if c.server.config.Redis.Password == nil {
		c.admit(ctx)
	} else {
		c.setReadDeadline(ctx, time.Now().Add(c.server.limits.greeting))
	}
	for !c.leaving && ctx.Err() == nil {
		err := c.parseBatch()
		if len(c.batch) > 0 {
			c.runBatch(ctx)
		} else if c.flush(); err == nil && !c.leaving {
			// A client that has just been answered has seldom sent more yet. Once the others have been served it often
			// has, which spares a read that finds nothing, a wait in the poller, and the waking of a thread.
			runtime.Gosched()
			err = c.in.fill(c.reader)
		}
		if err != nil && !c.leaving {
			c.end(err)
		}
	}
	c.flush()
}

// endWithin stops the connection's reads now, and its writes after a time.
func (c *client) endWithin(grace time.Duration) {
	now := time.Now()
	_, _ = c.conn.SetReadDeadline(now), c.conn.SetWriteDeadline(now.Add(grace)) // which fail only once it is closed
}

// setReadDeadline does not undo the deadline that the end of the context has set.
func (c *client) setReadDeadline(ctx context.Context, deadline time.Time) {
	if _ = c.conn.SetReadDeadline(deadline); ctx.Err() != nil {
		c.endWithin(parting)
	}
}

// end follows a read that has failed. It tells the client why, if its own bytes are the cause.
func (c *client) end(err error) {
	c.leaving = true
	if _, malformed := errors.AsType[protocolError](err); !malformed {
		return
	}
	c.closeSession()
	c.replyError("ERR " + err.Error())
	c.flush()
	// Closing a socket that has unread bytes resets it, and the client could then lose the error.
	if socket, ok := c.conn.(interface{ CloseWrite() error }); ok && c.sender.await(0) == nil && socket.CloseWrite() == nil {
		_ = c.conn.SetReadDeadline(time.Now().Add(parting))
		_, _ = io.Copy(io.Discard, c.conn)
	}
}

// recoverPanic keeps a fault in this package from ending the program that it is a guest of.
func (c *client) recoverPanic() {
	if recovered := recover(); recovered != nil {
		c.server.log(slog.LevelError, "a Redis client's connection has failed", slog.Any("error", sqlerr.FromPanic(recovered)))
	}
}

func (c *client) admit(ctx context.Context) {
	c.authenticated, c.in.allowed = true, &c.server.limits.member
	c.setReadDeadline(ctx, time.Time{})
}

func (c *client) db() session.Watcher {
	if c.session == nil {
		c.session = c.server.db.Connect().(session.Watcher)
	}
	return c.session
}

func (c *client) closeSession() {
	if c.session != nil {
		_ = c.session.Close() // it has nothing to commit
		c.session = nil
	}
}

// parseBatch takes the whole requests that wait in the buffer. An error is that of the bytes after them.
func (c *client) parseBatch() (err error) {
	clear(c.batch)
	clear(c.words)
	if c.batch, c.words = c.batch[:0], c.words[:0]; cap(c.words) > usualBuffer {
		c.words = nil
	}
	// A stranger's request may be AUTH, which raises the allowance for the next.
	for len(c.batch) == 0 || c.authenticated && len(c.batch) < longestBatch {
		before := len(c.words)
		if c.words, err = c.in.next(c.words); len(c.words) == before {
			break
		}
		c.batch = append(c.batch, request{lookUp(c.words[before]), c.words[before:]})
	}
	return err
}

// flush is never called within a transaction. So no reply is sent before its write is durable, and a slow client holds up no other.
func (c *client) flush() {
	if len(c.out) == 0 {
		return
	}
	if c.sender.send(c.out, c.in.allowed.backlog) != nil {
		c.leaving = true
	}
	if c.out = c.out[:0]; cap(c.out) > 2*usualOutput {
		c.out = nil
	}
}
