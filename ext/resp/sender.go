package resp

import (
	"errors"
	"net"
	"sync"
	"time"
)

// Many clients write a whole pipeline before they read any reply. If the server stopped reading whenever its own
// write had to wait, both would wait for ever. So what the socket does not take at once goes into a backlog,
// which a second goroutine writes. Only when the backlog is full do the client's requests wait.

var errStalled = errors.New("the client does not read its replies")

// A sender writes one connection's replies, in order.
type sender struct {
	conn  net.Conn
	quick *quickWriter
	stall time.Duration
	// progress is signalled after each of the second goroutine's writes.
	progress chan struct{}
	writing  sync.WaitGroup

	mu      sync.Mutex
	backlog [][]byte
	// unsent counts the bytes of the backlog and of the write under way. The second goroutine runs while there are some.
	unsent int
	err    error
}

// pieceSize is the most that is written at a time, so that a slow client's progress shows.
const pieceSize = 64 << 10

func newSender(conn net.Conn, stall time.Duration) *sender {
	return &sender{conn: conn, quick: newQuickWriter(conn), stall: stall, progress: make(chan struct{}, 1)}
}

// send does not keep data. It returns once at most backlog bytes are unsent.
func (s *sender) send(data []byte, backlog int) error {
	s.mu.Lock()
	idle, err := s.unsent == 0, s.err
	s.mu.Unlock()
	if err != nil {
		return err
	}
	if idle {
		data = data[s.quick.write(data):]
	}
	for len(data) > 0 && err == nil {
		data = data[s.enqueue(data):]
		err = s.await(backlog)
	}
	return err
}

// enqueue adds the start of data to the backlog, and returns how much that is.
func (s *sender) enqueue(data []byte) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backlog) == 0 || len(s.backlog[len(s.backlog)-1]) == pieceSize {
		s.backlog = append(s.backlog, nil)
	}
	last := &s.backlog[len(s.backlog)-1]
	n := min(len(data), pieceSize-len(*last))
	if *last = append(*last, data[:n]...); s.unsent == 0 {
		s.writing.Go(s.writeBacklog)
	}
	s.unsent += n
	return n
}

func (s *sender) writeBacklog() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.unsent > 0 && s.err == nil {
		piece := s.backlog[0]
		s.backlog[0], s.backlog = nil, s.backlog[1:]
		s.mu.Unlock()
		_, err := s.conn.Write(piece)
		s.mu.Lock()
		s.unsent, s.err = s.unsent-len(piece), err
		select {
		case s.progress <- struct{}{}:
		default:
		}
	}
}

// await returns once at most so many bytes are unsent, or the client has stalled.
func (s *sender) await(most int) error {
	for {
		s.mu.Lock()
		unsent, err := s.unsent, s.err
		s.mu.Unlock()
		if err != nil || unsent <= most {
			return err
		}
		select {
		case <-s.progress:
		case <-time.After(s.stall):
			_ = s.conn.Close() // which fails the write under way, and so all later sends
			return errStalled
		}
	}
}

// close sends what it can of the backlog, and closes the connection.
func (s *sender) close() {
	_, _ = s.await(0), s.conn.Close() // there is nobody to tell of an error
	s.writing.Wait()
}
