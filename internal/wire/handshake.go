package wire

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
)

// The owner speaks first, with a greeting. The client answers with a hello, and gets a welcome or a goodbye. The
// first three are JSON, whose readers pass over what they do not know, so any two releases get as far as comparing versions.
//
// If the database is encrypted, each side sends a random challenge, and the other proves that it has the key with an
// HMAC of both. The client goes first, so that a stranger learns nothing. The key itself is never sent.

// The versions of the protocol that this release speaks. A connection uses the highest that both sides do.
const oldestVersion, newestVersion = 1, 1

// handshakeTimeout is how long the owner waits for a hello.
const handshakeTimeout = 10 * time.Second

// A Rank says how strong a process's claim to a folder is. An owner yields to a higher rank.
type Rank uint8

// The ranks. Their numbers are part of the protocol.
const (
	Shell Rank = iota + 1
	Reader
	Program
)

// A purpose is what a client wants of a connection.
type purpose string

const (
	forSessions purpose = "sessions"
	forWatching purpose = "watch" // nothing more is said, until the owner leaves
	forYielding purpose = "yield" // the welcome comes when the owner has let go of the folder
)

type greeting struct {
	OldestVersion, NewestVersion int
	Process                      int
	Rank                         Rank
	Challenge                    string // empty unless the database is encrypted
}

type hello struct {
	Version   int
	Purpose   purpose
	Process   int
	Rank      Rank
	Options   string
	Logs      bool
	Challenge string
	Proof     []byte
}

type welcome struct{ Proof []byte }

// prove returns nil without a key. The side is a part of the proof, so that one side's cannot be sent back as the other's.
func prove(key []byte, side string, g greeting, h hello) []byte {
	if key == nil {
		return nil
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "sett attach %q %q %q", side, g.Challenge, h.Challenge)
	return mac.Sum(nil)
}

func challengeFor(key []byte) string {
	if key == nil {
		return ""
	}
	return rand.Text()
}

// A link is one end of a connection.
type link struct {
	conn net.Conn
	in   reader
	out  writer
}

func newLink(conn net.Conn) link { return link{conn: conn, in: newReader(conn)} }

func send[T greeting | hello | welcome](l *link, k kind, message T) error {
	text, _ := json.Marshal(message) // these types always have a form
	l.out.begin(k)
	l.out.buffer = append(l.out.buffer, text...)
	return errors.Join(l.out.end(), l.out.flush(l.conn))
}

// receive returns the reason of a goodbye as its error. Any other failure is a *Lost.
func receive[T greeting | hello | welcome](l *link, want kind, message *T) error {
	switch k, payload, err := l.in.next(); {
	case errors.Is(err, errMalformed):
		return err
	case err != nil:
		return &Lost{Cause: err}
	case k == kindGoodbye:
		reason := goodbyeOf(payload)
		if errors.Is(reason, errLeaving) {
			return &Lost{Cause: reason}
		}
		return reason
	case k != want || json.Unmarshal(payload, message) != nil:
		return fmt.Errorf("%w: it is not a part of Sett's handshake", errMalformed)
	}
	return nil
}

func goodbyeOf(payload []byte) error {
	f := fields{rest: string(payload)}
	reason := f.error(context.Background())
	if reason == nil || f.end() != nil {
		return fmt.Errorf("%w: a goodbye without a reason", errMalformed)
	}
	return reason
}

// challenge is the owner's part, up to the welcome, which it returns unsent.
func (l *link) challenge(key []byte, rank Rank) (h hello, w welcome, err error) {
	g := greeting{oldestVersion, newestVersion, os.Getpid(), rank, challengeFor(key)}
	if err = send(l, kindGreeting, g); err == nil {
		err = receive(l, kindHello, &h)
	}
	switch {
	case err != nil:
	case h.Version < oldestVersion || h.Version > newestVersion:
		err = errVersions(g, h.Version, h.Version)
	case !hmac.Equal(h.Proof, prove(key, "client", g, h)):
		err = fmt.Errorf("%w: the database's owner has opened it with another", sqlerr.ErrKey)
	default:
		w.Proof, l.in.limit = prove(key, "owner", g, h), maxMessage
	}
	return h, w, err
}

func errVersions(g greeting, oldest, newest int) error {
	return fmt.Errorf("%w: process %d, which speaks versions %d to %d of the protocol for attaching, and this one %d to %d",
		sqlerr.ErrLocked, g.Process, g.OldestVersion, g.NewestVersion, oldest, newest)
}

// A Caller is a connection whose owner has greeted it, and now waits to hear what it wants.
type Caller struct {
	link
	greeting greeting
}

// Call reads the owner's greeting, and closes the connection if that fails. An error
// of this or a later step is a *Lost, unless it is a refusal that another try would meet too.
func Call(ctx context.Context, conn net.Conn) (*Caller, error) {
	c := &Caller{link: newLink(conn)}
	if err := c.within(ctx, func() error { return receive(&c.link, kindGreeting, &c.greeting) }); err != nil {
		return nil, err
	}
	return c, nil
}

// within closes the connection if the step fails, or the context ends before it does.
func (c *Caller) within(ctx context.Context, step func() error) error {
	stop := context.AfterFunc(ctx, c.Close)
	err := step()
	if !stop() {
		err = &Lost{Cause: ctx.Err()}
	}
	if err != nil {
		c.Close()
	}
	return err
}

// Owner describes the process at the other end.
func (c *Caller) Owner() (process int, rank Rank) { return c.greeting.Process, c.greeting.Rank }

// Close may be called more than once, and from any goroutine.
func (c *Caller) Close() { _ = c.conn.Close() }

// introduce is the client's part, after the greeting.
func (c *Caller) introduce(ctx context.Context, p purpose, self *Identity) error {
	return c.within(ctx, func() error {
		g := c.greeting
		h := hello{
			Version: min(g.NewestVersion, newestVersion), Purpose: p, Process: os.Getpid(), Rank: self.Rank,
			Options: self.Options, Logs: self.Logger != nil, Challenge: challengeFor(self.Key),
		}
		switch {
		case h.Version < max(g.OldestVersion, oldestVersion):
			return errVersions(g, oldestVersion, newestVersion)
		case g.Challenge != "" && self.Key == nil:
			return fmt.Errorf("%w: the database is encrypted, and no key was given", sqlerr.ErrKey)
		case g.Challenge == "" && self.Key != nil:
			return fmt.Errorf("%w: the database is not encrypted, and a key was given", sqlerr.ErrKey)
		}
		h.Proof = prove(self.Key, "client", g, h)
		if err := send(&c.link, kindHello, h); err != nil {
			return &Lost{Cause: err}
		}
		var w welcome
		if err := receive(&c.link, kindWelcome, &w); err != nil {
			return err
		}
		if !hmac.Equal(w.Proof, prove(self.Key, "owner", g, h)) {
			return fmt.Errorf("%w: the process that serves the database does not have it", sqlerr.ErrKey)
		}
		c.in.limit = maxMessage
		return nil
	})
}

// Join checks that the owner admits a client. The connection is then good only for Wait.
func (c *Caller) Join(ctx context.Context, self *Identity) error {
	return c.introduce(ctx, forWatching, self)
}

// Wait returns when the owner has begun to leave, or has died, or Close is called.
func (c *Caller) Wait() { _, _, _ = c.in.next() }

// AskToYield returns when the owner has let go of the folder. It keeps away from it until Close is called.
func (c *Caller) AskToYield(ctx context.Context, self *Identity) error {
	return c.introduce(ctx, forYielding, self)
}
