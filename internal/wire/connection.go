package wire

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"
)

// cancelTimeout is how long a client waits for the answer to a request that it has cancelled, before it
// gives up the connection. The answer is worth waiting for, since it says whether the request took effect.
const cancelTimeout = 3 * time.Second

// A connection is the client's end. It has at most one request that awaits its answer.
type connection struct {
	link
	// stale says that its owner is leaving. The client's lock guards it.
	stale bool

	// writing keeps a cancel behind its request.
	writing sync.Mutex
	// unwatch is nil unless the end of a context would send a cancel. That has been sent once cancelled has a value.
	unwatch   func() bool
	onCancel  func()
	cancelled chan struct{}
	// hurried says that a cancel has set a deadline.
	hurried bool
}

func newConnection(l link) *connection {
	c := &connection{link: l, cancelled: make(chan struct{}, 1)}
	c.onCancel = func() {
		c.cancel()
		c.cancelled <- struct{}{}
	}
	return c
}

var cancelFrame = appendHeader(nil, byte(kindCancel), 0)

// cancel asks the owner to stop the request. If it cannot, the wait for the answer fails too.
func (c *connection) cancel() {
	_ = c.conn.SetDeadline(time.Now().Add(cancelTimeout))
	c.writing.Lock()
	defer c.writing.Unlock()
	c.hurried = true
	_, _ = c.conn.Write(cancelFrame)
}

// send writes the request that is in the buffer. Its error is a *Lost.
func (c *connection) send(ctx context.Context, logger *slog.Logger) error {
	c.writing.Lock()
	if ctx.Done() != nil {
		c.unwatch = context.AfterFunc(ctx, c.onCancel)
	}
	err := c.out.flush(c.conn)
	c.writing.Unlock()
	if err == nil {
		return nil
	}
	// The owner runs no part of a request. It may have said why it went.
	c.settle()
	_ = c.conn.SetReadDeadline(time.Now().Add(lastWriteTimeout))
	_, _, last := c.receive(ctx, logger)
	if goodbye, isLost := errors.AsType[*Lost](last); isLost && !goodbye.MayHaveRun {
		return goodbye
	}
	return &Lost{Cause: plain(err)}
}

// plain says what a failure of the connection means to a user.
func plain(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errors.New("the owner has not answered in time")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
		return errors.New("the owner hung up without warning, as when it is killed")
	}
	return err
}

// receive returns the next message of an answer that is not for the logger. Its error is a *Lost.
func (c *connection) receive(ctx context.Context, logger *slog.Logger) (kind, []byte, error) {
	for {
		k, payload, err := c.in.next()
		if err == nil && k == kindLog {
			if err = logRecord(ctx, logger, payload); err == nil {
				continue
			}
		}
		switch {
		case err != nil:
			return 0, nil, &Lost{MayHaveRun: true, Cause: plain(err)}
		case k == kindGoodbye:
			return 0, nil, &Lost{Cause: goodbyeOf(payload)}
		case k == kindDone:
			c.settle()
		}
		return k, payload, nil
	}
}

// settle ends a request, so that no cancel which was meant for it can meet the next.
func (c *connection) settle() {
	if c.unwatch != nil && !c.unwatch() {
		<-c.cancelled
	}
	if c.unwatch = nil; c.hurried {
		c.hurried = false
		_ = c.conn.SetDeadline(time.Time{}) // which fails only if the next write does
	}
}
