package etcdtest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"
)

// A Link is the state of a stretch of network. The zero value lets everything pass. It is safe for concurrent use.
//
// A cut link does what a real one does to TCP: neither end is told, and what was sent arrives once it is healed.
type Link struct {
	mu      sync.Mutex
	cut     [2]bool // by direction
	delay   time.Duration
	changed chan struct{}
}

type direction int

const (
	requests direction = iota // from the end that connected
	replies
)

// Cut holds back everything.
func (l *Link) Cut() { l.set([2]bool{true, true}, 0) }

// CutReplies lets a server get requests, and holds back its answers.
func (l *Link) CutReplies() { l.set([2]bool{replies: true}, 0) }

// Delay makes everything take this much longer, each way.
func (l *Link) Delay(delay time.Duration) { l.set([2]bool{}, delay) }

// Heal ends a cut or a delay.
func (l *Link) Heal() { l.set([2]bool{}, 0) }

func (l *Link) set(cut [2]bool, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut, l.delay = cut, delay; l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// pass waits until bytes that were sent at some time may arrive.
func (l *Link) pass(ctx context.Context, way direction, sent time.Time) {
	for ctx.Err() == nil {
		l.mu.Lock()
		cut, left := l.cut[way], l.delay-time.Since(sent)
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		changed := l.changed
		l.mu.Unlock()
		var due <-chan time.Time
		if !cut {
			if left <= 0 {
				return
			}
			due = time.After(left)
		}
		select {
		case <-due:
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// A Proxy forwards TCP connections to one address over a link, until the test ends.
type Proxy struct {
	*Link
	listener net.Listener
	target   string
	// sender, if set, picks a second link for a connection from its first bytes.
	sender func(request []byte) *Link
}

// NewProxy listens on a free loopback port.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	return newProxy(t, target, new(Link), nil)
}

// NewProxy returns a proxy on this link, which may have several.
func (l *Link) NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	return newProxy(t, target, l, nil)
}

func newProxy(t testing.TB, target string, link *Link, sender func([]byte) *Link) *Proxy {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Link: link, listener: listener, target: target, sender: sender}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(ctx, client) })
		}
	})
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	})
	return p
}

// Address returns the HOST:PORT to connect to.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	links, first := []*Link{p.Link}, []byte(nil)
	if p.sender != nil {
		first = make([]byte, 4096)
		n, _ := client.Read(first) // forward meets any error again
		first = first[:n]
		links = append(links, p.sender(first))
	}
	for _, link := range links {
		link.pass(ctx, requests, time.Time{})
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if _, err := server.Write(first); err != nil {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { forward(ctx, server, client, requests, links); cancel() })
	both.Go(func() { forward(ctx, client, server, replies, links); cancel() })
	both.Wait()
}

// forward returns once the end of its input has crossed the links too.
func forward(ctx context.Context, to, from net.Conn, way direction, links []*Link) {
	type packet struct {
		data []byte
		sent time.Time
	}
	// Reading goes on beside the waiting, so that the delays of packets overlap and do not add up.
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		buffer := make([]byte, 32<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = from.Read(buffer)
			select {
			case packets <- packet{bytes.Clone(buffer[:n]), time.Now()}:
			case <-ctx.Done():
			}
		}
	}()
	for p := range packets {
		for _, link := range links {
			link.pass(ctx, way, p.sent)
		}
		if ctx.Err() != nil {
			return
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
