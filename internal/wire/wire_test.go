package wire

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A host is a database in memory with a server. Its connections are pipes, which have no buffer: a write blocks until it is read.
type host struct {
	*engine.DB
	server *Server
	self   Identity
}

func (host) Rank() Rank                        { return Program }
func (host) Yield(context.Context, Rank) error { return sqlerr.ErrLocked }

func newHost(t testing.TB, name string, key []byte) *host {
	config, err := dsn.Parse(name)
	check(t, err)
	h := &host{self: Identity{Rank: Program, Key: key, Options: config.GuestOptions()}}
	h.DB, err = engine.Open(config)
	check(t, err)
	h.server = NewServer(h, key, h.BusyTimeout())
	t.Cleanup(func() {
		h.server.Close()
		check(t, h.Close())
	})
	return h
}

func (h *host) dial(context.Context) (net.Conn, error) {
	ours, theirs := net.Pipe()
	go h.server.Serve(theirs)
	return ours, nil
}

func (h *host) call(t testing.TB) (*Caller, error) {
	conn, _ := h.dial(t.Context())
	t.Cleanup(func() { conn.Close() })
	return Call(t.Context(), conn)
}

// raw returns a connection that has shaken hands, on which the test speaks for itself.
func (h *host) raw(t testing.TB) *Caller {
	c, err := h.call(t)
	check(t, err)
	check(t, c.introduce(t.Context(), forSessions, &h.self))
	return c
}

func (h *host) connect(t testing.TB) session.Session {
	client := NewClient(Config{Identity: h.self, Dial: h.dial})
	t.Cleanup(func() { check(t, client.Close()) })
	return client.Connect()
}

func exec(ctx context.Context, s session.Session, text string) error {
	statement, err := s.Prepare(ctx, text)
	if err == nil {
		_, err = s.Exec(ctx, statement, nil)
	}
	return err
}

func encoded(requests ...request) []byte {
	var w writer
	for _, r := range requests {
		if err := w.request(&r, nil); err != nil {
			panic(err)
		}
	}
	return w.buffer
}

func TestABadFrameEndsItsOwnConnection(t *testing.T) {
	h := newHost(t, ":memory:", nil)
	bystander := h.connect(t)
	check(t, exec(t.Context(), bystander, "CREATE TEMP TABLE mine (x)"))
	for name, sent := range map[string][]byte{
		"too long a frame":      appendHeader(nil, byte(kindExec), maxFrame+1),
		"a short part":          appendHeader(nil, byte(kindExec)|continued, 0),
		"an unknown kind":       append(appendHeader(nil, 63, 1), 0),
		"no fields":             appendHeader(nil, byte(kindExec), 0),
		"a field too many":      append(appendHeader(nil, byte(kindEnd), 3), 0, 0, 0),
		"a list beyond its end": append(appendHeader(nil, byte(kindCommand), 5), 0, 0xff, 0xff, 0xff, 0x01),
		"an unknown mode":       append(appendHeader(nil, byte(kindBegin), 2), 0, 99),
	} {
		c := h.raw(t)
		_, err := c.conn.Write(sent)
		check(t, err)
		if k, payload, err := c.in.next(); err != nil || k != kindGoodbye || !bytes.Contains(payload, []byte("malformed")) {
			t.Errorf("%s: got a message of kind %d: %q (%v)", name, k, payload, err)
		}
		if _, _, err := c.in.next(); !errors.Is(err, io.EOF) {
			t.Errorf("%s: the connection goes on (%v)", name, err)
		}
	}
	check(t, exec(t.Context(), bystander, "SELECT * FROM mine"))
}

func TestAStrangerMaySendOnlyALittle(t *testing.T) {
	c, err := newHost(t, ":memory:", nil).call(t)
	check(t, err)
	_, err = c.conn.Write(appendHeader(nil, byte(kindHello), maxHandshake+1))
	check(t, err)
	if err := receive(&c.link, kindWelcome, new(welcome)); err == nil || !bytes.Contains([]byte(err.Error()), []byte("longer than")) {
		t.Errorf("got %v", err)
	}
}

// These clients skip the checks that a proper one makes of itself.
func TestTheOwnerChecksTheHello(t *testing.T) {
	key := []byte("sixteen byte key")
	h := newHost(t, ":memory:", key)
	earlier, err := h.call(t)
	check(t, err)
	for name, test := range map[string]struct {
		change func(*hello, greeting)
		want   error
	}{
		"a proper one":       {func(*hello, greeting) {}, nil},
		"no proof":           {func(h *hello, _ greeting) { h.Proof = nil }, sqlerr.ErrKey},
		"another key":        {func(h *hello, g greeting) { h.Proof = prove([]byte("another key here"), "client", g, *h) }, sqlerr.ErrKey},
		"an old proof":       {func(h *hello, _ greeting) { h.Proof = prove(key, "client", earlier.greeting, *h) }, sqlerr.ErrKey},
		"the owner's proof":  {func(h *hello, g greeting) { h.Proof = prove(key, "owner", g, *h) }, sqlerr.ErrKey},
		"a later version":    {func(h *hello, _ greeting) { h.Version++ }, sqlerr.ErrLocked},
		"an unknown purpose": {func(h *hello, _ greeting) { h.Purpose = "teleport" }, errors.ErrUnsupported},
		"an unknown option":  {func(h *hello, _ greeting) { h.Options = `{"Teleport":true,` + h.Options[1:] }, errors.ErrUnsupported},
	} {
		c, err := h.call(t)
		check(t, err)
		greeted := hello{Version: newestVersion, Purpose: forSessions, Options: h.self.Options, Challenge: "c"}
		greeted.Proof = prove(key, "client", c.greeting, greeted)
		test.change(&greeted, c.greeting)
		check(t, send(&c.link, kindHello, greeted))
		if err := receive(&c.link, kindWelcome, new(welcome)); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestTheClientChecksTheOwner(t *testing.T) {
	for _, test := range []struct {
		greeting greeting
		want     error
	}{
		{greeting{OldestVersion: 1, NewestVersion: 9, Challenge: "c"}, sqlerr.ErrKey}, // it cannot answer the client's challenge
		{greeting{OldestVersion: 8, NewestVersion: 9, Challenge: "c"}, sqlerr.ErrLocked},
	} {
		ours, theirs := net.Pipe()
		go func() {
			l, h := newLink(theirs), hello{}
			if send(&l, kindGreeting, test.greeting) == nil && receive(&l, kindHello, &h) == nil && h.Version == newestVersion {
				_ = send(&l, kindWelcome, welcome{h.Proof})
			}
			theirs.Close()
		}()
		c, err := Call(t.Context(), ours)
		check(t, err)
		if err := c.Join(t.Context(), &Identity{Key: []byte("sixteen byte key")}); !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v, want %v", test.greeting, err, test.want)
		}
	}
}

func TestConnectionsHaveALimit(t *testing.T) {
	h := newHost(t, ":memory:", nil)
	var last *Caller
	for range MaxConnections {
		last = h.raw(t)
	}
	s := h.connect(t)
	err := exec(t.Context(), s, "SELECT 1")
	if !errors.Is(err, sqlerr.ErrBusy) {
		t.Fatalf("one more got %v", err)
	}
	for last.Close(); errors.Is(err, sqlerr.ErrBusy); time.Sleep(time.Millisecond) {
		err = exec(t.Context(), s, "SELECT 1")
	}
	check(t, err)
}

func TestAClientThatStopsReadingHoldsNobodyUp(t *testing.T) {
	h := newHost(t, ":memory:?busy_timeout=50ms", nil)
	other := h.connect(t)
	check(t, exec(t.Context(), other, "CREATE TABLE t (x UNIQUE)"))

	writer := h.raw(t)
	_, err := writer.conn.Write(encoded(request{kind: kindQuery, resumes: true, text: "BEGIN; INSERT INTO t VALUES (1) RETURNING x"}))
	check(t, err)
	_, err = writer.conn.Read(make([]byte, 1)) // so the transaction has begun
	check(t, err)
	check(t, exec(t.Context(), other, "INSERT INTO t VALUES (1)"))

	// The first in a queue's line keeps its place until it has claimed the job.
	first, due := h.connect(t), session.DueMember{Set: "later"}
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if _, err := first.Wait(t.Context(), due); err != nil {
			t.Error(err)
		}
	})
	time.Sleep(20 * time.Millisecond)
	check(t, exec(t.Context(), other, "ZADD later 0 job"))
	waiting.Wait()
	own := h.Connect()
	defer own.Close()
	_, err = own.Wait(t.Context(), due)
	check(t, err)
}

func TestAStoppedProcessHoldsOthersUpOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, ":memory:?busy_timeout=10s", nil)
		own := h.Connect()
		defer own.Close()
		stopIn := func(r request) {
			for range 5 {
				_, err := h.raw(t).conn.Write(encoded(r))
				check(t, err)
			}
			synctest.Wait()
		}
		stopIn(request{kind: kindWait, resumes: true, until: session.DueMember{Set: "q"}})
		check(t, exec(t.Context(), own, "ZADD q 0 job"))
		began := time.Now()
		if _, err := own.Wait(t.Context(), session.DueMember{Set: "q"}); err != nil || time.Since(began).Round(time.Second) != 10*time.Second {
			t.Errorf("a claim waited for %v (%v)", time.Since(began), err)
		}

		stopIn(request{kind: kindBegin, resumes: true, mode: session.ReadWrite})
		began = time.Now()
		if err := exec(t.Context(), own, "ZADD q 1 job"); err != nil || time.Since(began).Round(time.Second) != 10*time.Second {
			t.Errorf("a write waited for %v (%v)", time.Since(began), err)
		}
	})
}

// A counted connection counts the writes to it, each of which is one system call on a socket.
type counted struct {
	net.Conn
	writes chan struct{}
}

func (c counted) Write(data []byte) (int, error) {
	c.writes <- struct{}{}
	return c.Conn.Write(data)
}

func TestAKnownStatementTakesOneRoundTrip(t *testing.T) {
	h, writes := newHost(t, ":memory:", nil), make(chan struct{}, 100)
	client := NewClient(Config{Identity: h.self, Dial: func(ctx context.Context) (net.Conn, error) {
		conn, err := h.dial(ctx)
		return counted{conn, writes}, err
	}})
	defer client.Close()
	for i := range 5 {
		before, s := len(writes), client.Connect()
		check(t, errors.Join(exec(t.Context(), s, "SELECT 1"), s.Close()))
		if sent := len(writes) - before; sent != 1 && i > 0 {
			t.Errorf("a session with one statement made %d requests", sent)
		}
	}
}

func TestErrorsKeepTheirIdentity(t *testing.T) {
	refusal := &sqlerr.ConstraintError{Kind: "UNIQUE", Table: "t", Constraint: "t.x", Detail: "x = '\xff' is taken"}
	full := fmt.Errorf("%w: %w", sqlerr.ErrFull, &os.PathError{Op: "write", Path: "log", Err: syscall.ENOSPC})
	all := []error{
		errors.New("plain"), refusal, fmt.Errorf("line 2: %w", refusal), errors.Join(refusal, sqlerr.ErrCorrupt), full, sqlerr.Unsupported("it"),
		&sqlerr.SyntaxError{Line: 1, Column: 2, Message: "m"}, sqlerr.NoSuch("table", "t", "hint"), value.ErrTooBig,
	}
	for _, err := range all {
		all = append(all, sqlerr.ForSQLite(err))
	}
	for _, s := range sentinels {
		all = append(all, s.err, fmt.Errorf("wrapped: %w", s.err))
	}
	// describe gives all that a caller could learn of an error.
	describe := func(err error) (found []string) {
		for _, s := range sentinels {
			found = append(found, fmt.Sprint(s.name, errors.Is(err, s.err), err == s.err)) //nolint:errorlint // callers do
		}
		translated, _ := err.(sqlerr.SQLiteError) //nolint:errorlint // callers do
		constraint, _ := errors.AsType[*sqlerr.ConstraintError](err)
		syntax, _ := errors.AsType[*sqlerr.SyntaxError](err)
		unknown, _ := errors.AsType[*sqlerr.UnknownNameError](err)
		return append(found, err.Error(), fmt.Sprintf("%#v %#v %#v", constraint, syntax, unknown),
			fmt.Sprint(int(translated.Code), int(translated.ExtendedCode), translated.SystemErrno, errors.Is(err, syscall.ENOSPC)))
	}
	for _, sent := range all {
		var w writer
		w.error(sent)
		if diff := cmp.Diff(describe(sent), describe(goodbyeOf(w.buffer))); diff != "" {
			t.Errorf("%v (-sent +received):\n%s", sent, diff)
		}
	}
}

// FuzzMessages gives bytes to the reader of frames, and each message to every decoder of both sides.
func FuzzMessages(f *testing.F) {
	state := session.State{Pragmas: "{}", Changes: -1, Feed: "f", FeedID: 300, Temporary: true}
	f.Add(encoded(
		request{kind: kindQuery, resumes: true, state: state, text: "SELECT ?", args: []driver.NamedValue{{Name: "a", Value: 1.5}, {Value: []byte{}}, {Value: -7}}},
		request{kind: kindCommand, waivesSync: true, words: []string{"ZCARD", ""}}, request{kind: kindBegin, mode: session.Deferred},
		request{kind: kindWait, until: session.FeedChanges{Feed: "f", After: 2}}, request{kind: kindFetch, cursor: 1}, request{kind: kindBackup},
	))
	var w writer
	w.outcome(&outcome{err: sqlerr.ForSQLite(&sqlerr.ConstraintError{Kind: "CHECK"}), rowsErr: sqlerr.ErrBusy, state: state})
	f.Add(w.buffer)
	f.Add(appendHeader(nil, byte(kindExec)|continued, maxFrame))
	f.Fuzz(func(t *testing.T, data []byte) {
		for in := newReader(bytes.NewReader(data)); ; {
			k, payload, err := in.next()
			if err != nil {
				return
			} else if len(payload) > min(len(data), in.limit) {
				t.Fatalf("%d bytes gave a message of %d", len(data), len(payload))
			}
			_, _ = new(outcome).decode(t.Context(), payload), logRecord(t.Context(), nil, payload)
			_, _ = goodbyeOf(payload), (&cursor{statement: new(statement)}).setColumns(payload)
			var r, again request
			if r.decode(k, payload) != nil {
				continue
			}
			if err := again.decode(k, encoded(r)[headerSize:]); err != nil || !reflect.DeepEqual(r, again) {
				t.Fatalf("%+v came back as %+v (%v)", r, again, err)
			}
		}
	})
}

// FuzzRequests sends well-formed requests in any order. The server must answer each, and go on serving others.
func FuzzRequests(f *testing.F) {
	f.Add([]byte{0, 1, 3, 4, 5, 6, 9})
	f.Add([]byte{5, 6, 2, 0, 2, 7, 3, 8, 4, 10, 5})
	choices := []request{
		{kind: kindBegin, resumes: true}, {kind: kindExec, text: "INSERT INTO t VALUES (1)"}, {kind: kindBegin, mode: session.Nested},
		{kind: kindQuery, text: "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200) SELECT i FROM n"},
		{kind: kindEnd, outcome: session.Commit}, {kind: kindFetch, cursor: 1}, {kind: kindCloseRows, cursor: 1}, {kind: kindEnd},
		{kind: kindCloseSession}, {kind: kindCounters}, {kind: kindCommand}, {kind: kindCheck, text: "x"}, {kind: kindBackup},
	}
	h := newHost(f, ":memory:", nil)
	other := h.connect(f)
	check(f, exec(f.Context(), other, "CREATE TABLE t (x)"))
	f.Fuzz(func(t *testing.T, picks []byte) {
		c := h.raw(t)
		for _, pick := range picks {
			r := choices[int(pick)%len(choices)]
			_, err := c.conn.Write(encoded(r))
			for k := kind(0); k != kindDone && err == nil; {
				k, _, err = c.in.next()
			}
			if err != nil {
				t.Fatalf("%+v got no answer: %v", r, err)
			}
		}
		c.Close()
		check(t, exec(t.Context(), other, "DELETE FROM t"))
	})
}
