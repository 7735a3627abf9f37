package resp

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/redcon"
	"go.uber.org/goleak"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/live"
	"github.com/settdb/sett/internal/ownertest"
)

func TestMain(m *testing.M) {
	ownertest.Main()
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

const (
	password = "open sesame"
	// patience ends a test that would otherwise hang.
	patience = time.Minute
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// socketPath is short, which one in t.TempDir may not be.
func socketPath(t testing.TB) string {
	if live.SameUser() == nil {
		t.Skip("this system has no private Unix sockets")
	}
	dir := must(os.MkdirTemp("", "resp")) //nolint:usetesting // See above.
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return filepath.Join(dir, "s")
}

func passwordFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// A served is a database with a socket.
type served struct {
	*sett.DB
	t      *testing.T
	socket string
}

// open takes a data source name without the option redis.
func open(t *testing.T, name string, options ...sett.Option) served {
	s := served{t: t, socket: socketPath(t)}
	separator := "?"
	if strings.Contains(name, "?") {
		separator = "&"
	}
	s.DB = must(sett.Open(name+separator+"redis=unix:"+s.socket, options...))
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// openWithLimits returns the socket of a database in memory.
func openWithLimits(t *testing.T, options string, adjust func(*limits)) string {
	socket, limits := socketPath(t), standardLimits
	adjust(&limits)
	config := must(dsn.Parse(":memory:?redis=unix:" + socket + options))
	db := must(engine.Open(config))
	server := start(db, config, must(listen(config.Redis)), limits)
	t.Cleanup(func() { check(t, errors.Join(server.Close(), db.Close())) })
	return socket
}

func (s served) dial() *caller { return dial(s.t, "unix", s.socket) }

func (s served) exec(script string) {
	s.t.Helper()
	_, err := s.Exec(s.t.Context(), script)
	check(s.t, err)
}

// A caller is a client that shows replies as they are sent, with a space for each line's end and without the lengths of strings.
type caller struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

func dial(t *testing.T, network, address string) *caller {
	t.Helper()
	conn, err := net.Dial(network, address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return &caller{conn, t, bufio.NewReader(conn)}
}

func encode(words ...string) []byte {
	request := redcon.AppendArray(nil, len(words))
	for _, word := range words {
		request = redcon.AppendBulkString(request, word)
	}
	return request
}

func (c *caller) write(data string) {
	c.t.Helper()
	_, err := io.WriteString(c, data)
	check(c.t, err)
}

// send writes the commands at once.
func (c *caller) send(commands ...string) {
	c.t.Helper()
	var data []byte
	for _, command := range commands {
		data = append(data, encode(strings.Fields(command)...)...)
	}
	c.write(string(data))
}

// read returns "closed" in place of a reply if the connection has ended.
func (c *caller) read() string {
	c.t.Helper()
	line, err := c.in.ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal(err)
	} else if err != nil {
		return "closed"
	}
	line = strings.TrimSuffix(line, "\r\n")
	switch n, _ := strconv.Atoi(line[1:]); {
	case line[0] == '$' && n >= 0:
		text := make([]byte, n+2)
		if _, err := io.ReadFull(c.in, text); err != nil {
			return "closed"
		}
		return string(text[:n])
	case line[0] == '*':
		items := []string{line}
		for range n {
			items = append(items, c.read())
		}
		return strings.Join(items, " ")
	}
	return line
}

func (c *caller) do(command string) string {
	c.t.Helper()
	c.send(command)
	return c.read()
}

// expect reads replies. One that ends in "..." gives only its start.
func (c *caller) expect(replies ...string) {
	c.t.Helper()
	for i, want := range replies {
		got := c.read()
		if start, isStart := strings.CutSuffix(want, "..."); got != want && (!isStart || !strings.HasPrefix(got, start)) {
			c.t.Fatalf("reply %d is %.200q, want %q", i+1, got, want)
		}
	}
}

// talk takes lines of the form "command => reply".
func (c *caller) talk(dialogue string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(dialogue)) {
		command, want, found := strings.Cut(strings.TrimSpace(line), " => ")
		if !found && command == "" {
			continue
		}
		got := strings.TrimSpace(c.do(command))
		if start, isStart := strings.CutSuffix(want, "..."); got != want && (!isStart || !strings.HasPrefix(got, start)) {
			c.t.Fatalf("%s gives %.200q, want %q", command, got, want)
		}
	}
}

// awaitInfo returns once INFO has a line.
func (c *caller) awaitInfo(line string) {
	c.t.Helper()
	for !strings.Contains(c.do("INFO clients"), line+"\r\n") {
		time.Sleep(time.Millisecond)
	}
}
