package repl

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gomodule/redigo/redis"
)

// A mockRedis speaks as much of Redis's protocol as an import needs, in pages of two.
type mockRedis struct {
	keys     []string // as SCAN gives them
	values   map[string]*mockValue
	password string
	// before may change the keys ahead of a command, or answer in its place: with a reply, or with hangUp.
	before func(words []string) (reply any)
}

type mockValue struct {
	kind     string
	pairs    []string // a member, then its score
	deadline int64
}

// A rawReply is written as it is.
type rawReply string

const hangUp rawReply = ""

func mockSet(pairs ...string) *mockValue { return &mockValue{kind: "zset", pairs: pairs, deadline: -1} }

// start returns HOST:PORT.
func (m *mockRedis) start(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			m.serve(conn)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return listener.Addr().String()
}

func (m *mockRedis) serve(conn net.Conn) {
	defer conn.Close()
	requests, replies, admitted := redis.NewConn(conn, 0, 0), bufio.NewWriter(conn), m.password == ""
	for words, err := redis.Strings(requests.Receive()); err == nil; words, err = redis.Strings(requests.Receive()) {
		var reply any
		if m.before != nil {
			reply = m.before(words)
		}
		switch {
		case reply == hangUp:
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
			return
		case reply != nil:
		case words[0] == "AUTH" && strings.Join(words[1:], " ") == m.password:
			admitted, reply = true, "OK"
		case words[0] == "AUTH":
			reply = fmt.Errorf("ERR no such login as %q", words[1:])
		case !admitted:
			reply = errors.New("NOAUTH Authentication required")
		default:
			reply = m.answer(words)
		}
		writeReply(replies, reply)
		_ = replies.Flush()
	}
}

func (m *mockRedis) answer(words []string) any {
	page := func(items []string, cursor string, size int) any {
		from, _ := strconv.Atoi(cursor)
		if from+size >= len(items) {
			return []any{"0", items[min(from, len(items)):]}
		}
		return []any{strconv.Itoa(from + size), items[from : from+size]}
	}
	v := m.values[words[1]]
	if v == nil {
		v = &mockValue{kind: "none", deadline: -2}
	}
	switch {
	case words[0] == "SCAN":
		return page(m.keys, words[1], 2)
	case words[0] == "ZSCAN" && v.kind != "zset" && v.kind != "none":
		return errors.New("WRONGTYPE Operation against a key holding the wrong kind of value")
	case words[0] == "ZSCAN":
		return page(v.pairs, words[2], 4)
	case words[0] == "TYPE":
		return v.kind
	case words[0] == "PEXPIRETIME":
		return v.deadline
	}
	return errors.New("ERR unknown command")
}

func writeReply(w io.Writer, reply any) {
	switch reply := reply.(type) {
	case rawReply:
		fmt.Fprint(w, reply)
	case error:
		fmt.Fprintf(w, "-%s\r\n", reply)
	case int64:
		fmt.Fprintf(w, ":%d\r\n", reply)
	case string:
		fmt.Fprintf(w, "$%d\r\n%s\r\n", len(reply), reply)
	case []string:
		fmt.Fprintf(w, "*%d\r\n", len(reply))
		for _, item := range reply {
			writeReply(w, item)
		}
	case []any:
		fmt.Fprintf(w, "*%d\r\n", len(reply))
		for _, item := range reply {
			writeReply(w, item)
		}
	}
}

func TestImportFromRedisKeepsEveryByteAndSaysWhatItSkipped(t *testing.T) {
	long := []string{"a", "1", "b", "2", "c", "3"}
	m := &mockRedis{
		keys: []string{"\xff\x00", "text", "gone", "\xff\x00", "vanishes", "turns", "", "huge", "text"},
		values: map[string]*mockValue{
			"\xff\x00": mockSet(" a\r\n", "-inf", "\x00", "inf", " a\r\n", "0.30000000000000004", "", "4.9406564584124654e-324"),
			"":         {kind: "zset", pairs: []string{"m", "1"}, deadline: 4102444800123},
			"text":     {kind: "string", deadline: -1},
			"vanishes": mockSet(long...), "turns": mockSet(long...),
			"huge": mockSet(append(slices.Clone(long), strings.Repeat("\x00", 17_000), "4")...),
		},
	}
	m.before = func(words []string) any {
		if slices.Equal(words[:min(3, len(words))], []string{"ZSCAN", "vanishes", "4"}) {
			m.values["vanishes"] = nil
		} else if slices.Equal(words[:min(3, len(words))], []string{"ZSCAN", "turns", "4"}) {
			m.values["turns"].kind = "hash"
		}
		return nil
	}
	expect(t, outcome{
		Stdout: "1\n|6D|1\nFF00||5e-324\nFF00|00|inf\nFF00|20610D0A|0.30000000000000004\n7475726E73|6F6C64|9\n4102444800123\n-1\n",
		Stderr: `Imported 2 sorted sets with 4 members; 1 set with an expiry.
Skipped 1 key of type string: "text"
Skipped 3 keys that vanished or changed type meanwhile: "gone", "vanishes", "turns"
Skipped 1 key whose name and some member take over 32 KB: "huge"
`}, pipe(t, `ZADD turns 9 old
		.import --or replace redis://`+m.start(t)+` zsets
		SELECT hex(key), hex(member), iif(score = 1e999, 'inf', iif(score = 5e-324, '5e-324', iif(score = 0.1 + 0.2, '0.30000000000000004', CAST(score AS INT))))
		FROM zsets ORDER BY key = 'turns', key, member;
		PEXPIRETIME ""
		TTL "\xff\x00"`))
}

func TestImportFromRedisReplacesOrKeepsASetOnlyIfTold(t *testing.T) {
	url := "redis://" + (&mockRedis{keys: []string{"a"}, values: map[string]*mockValue{"a": mockSet("new", "1")}}).start(t)
	run := func(flags string) outcome {
		return pipe(t, "ZADD a 1 old\nEXPIREAT a 4102444800\n.import "+flags+" "+url+" zsets\nZRANGE a 0 -1\nEXPIRETIME a")
	}
	expectFailure(t, "1\n1\n", "line 3: "+url+`/0: set "a": it is in zsets already`, run(""))
	expect(t, outcome{Stdout: "1\n1\nnew\n-1\n", Stderr: "Imported 1 sorted set with 1 member; 0 sets with an expiry.\n"}, run("--or replace"))
	expect(t, outcome{Stdout: "1\n1\nold\n4102444800\n",
		Stderr: "Imported 0 sorted sets with 0 members; 0 sets with an expiry.\nSkipped 1 key already in zsets: \"a\"\n"}, run("--or ignore"))
}

func TestImportFromAnOlderRedisOrAClusterNode(t *testing.T) {
	m := &mockRedis{keys: []string{"a"}, values: map[string]*mockValue{"a": mockSet("m", "1")}, before: func(words []string) any {
		return map[string]any{"PEXPIRETIME": errors.New("ERR unknown command"), "PTTL": int64(3_600_000), "INFO": "cluster_enabled:1\r\n"}[words[0]]
	}}
	got := pipe(t, ".import redis://"+m.start(t)+" zsets\nTTL a")
	if ttl, _ := strconv.Atoi(strings.TrimSpace(got.Stdout)); ttl < 3000 || ttl > 3600 || !strings.Contains(got.Stderr, "one node of a cluster") {
		t.Errorf("got %+v", got)
	}
}

func TestAFailedImportFromRedisWritesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for want, fault := range map[string]func() any{
		"the server closed the connection": func() any { return hangUp },
		"NOPERM":                           func() any { return errors.New("NOPERM no access") },
		"not one that Redis gives":         func() any { return []any{"0", []string{"m", "nan"}} },
		"unexpected response line":         func() any { return rawReply("HTTP/1.1 400 Bad Request\r\n") },
		"context canceled":                 func() any { cancel(); return rawReply("$5\r\n") },
	} {
		m := &mockRedis{keys: []string{"a", "b"}, values: map[string]*mockValue{"a": mockSet("m", "1"), "b": mockSet("x", "1", "y", "2", "z", "3")}}
		m.before = func(words []string) any {
			if words[0] == "ZSCAN" && words[2] != "0" {
				return fault()
			}
			return nil
		}
		dir, during := t.TempDir(), t.Context()
		if want == "context canceled" {
			during = ctx
		}
		err := Run(during, Options{Database: dir, Scripts: []string{".import redis://" + m.start(t) + " zsets"}, Stdout: io.Discard, Stderr: io.Discard})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		expect(t, outcome{Stdout: "0\n"}, runShell(t, Options{Database: dir, Scripts: []string{"DBSIZE"}}))
	}
}

func TestAPasswordIsSentAndNeverShown(t *testing.T) {
	const secret = "hunter2"
	for login, password := range map[string]string{
		":hunter2": secret, "hunter2": secret, "ann:hunter2": "ann " + secret, ":a%40hunter2": "a@" + secret, ":1/hunter2#@?": "1/hunter2#@?",
	} {
		if got := pipe(t, ".import redis://"+login+"@"+(&mockRedis{password: password}).start(t)+" zsets"); got.Err != "" {
			t.Errorf("%s: %s", login, got.Err)
		}
	}
	host := (&mockRedis{password: "other"}).start(t)
	for line, want := range map[string]string{
		".import redis://HOST zsets":                     "NOAUTH",
		".import redis://:hunter2@HOST zsets":            "refused the user or the password",
		".import 'redis://:a hunter2@HOST' zsets":        "refused the user or the password",
		".import redis://:other@HOST/3 zsets":            "SELECT: ERR",
		".import redis://:hunter2@HOST/x zsets":          "a Redis URL is redis://[[USER:]PASSWORD@]HOST",
		".import redis://:hunter2@ zsets":                "a Redis URL is",
		".import redis:/:hunter2@HOST zsets":             "a Redis URL is",
		".import redis://HOST?password=hunter2 zsets":    "a Redis URL is",
		".import redis://:hunter2@127.0.0.1:99999 zsets": "port",
		".import redis://:%hunter2@HOST zsets":           "%25",
		".import redis://:hunter2@HOST users":            "table zsets",
		".import --csv redis://:hunter2@HOST zsets":      "no flag but --or",
		".import --or redis://:hunter2@HOST zsets":       "invalid value",
		`.import --or redis://:\hunter2@HOST zsets`:      "invalid value",
		".read redis://:hunter2@HOST":                    "redis://***@",
		"import redis://:hunter2@HOST zsets":             "expected a statement",
	} {
		line = strings.ReplaceAll(line, "HOST", host)
		if got := pipe(t, line); !strings.Contains(got.Err, want) || strings.Contains(fmt.Sprint(got), secret) {
			t.Errorf("%s: got %+v, want %s", line, got, want)
		}
		if kept := hideImportPasswords(line); strings.Contains(kept, secret) {
			t.Errorf("the history would keep %s", kept)
		}
	}
	if data := "INSERT INTO t VALUES ('redis://cache', 'ann@example.com');"; hideImportPasswords(data) != data {
		t.Errorf("the history would keep %s", hideImportPasswords(data))
	}
}

func TestImportOverTLSRefusesAnUnknownCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if got := pipe(t, ".import rediss://"+server.Listener.Addr().String()+" zsets"); !strings.Contains(got.Err, "certificate") {
		t.Errorf("got %+v", got)
	}
}
