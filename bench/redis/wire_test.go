package redis_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	_ "github.com/settdb/sett/ext/resp"
)

// serveSett returns the socket of a new database.
func serveSett(t testing.TB, dir string) string {
	socket := filepath.Join(t.TempDir(), "s")
	db, err := sett.Open(dir + "?redis=unix:" + socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return socket
}

// A wire is a connection that keeps the type of each reply, which go-redis does not.
type wire struct {
	t    testing.TB
	conn net.Conn
	in   *bufio.Reader
}

// A frame is a reply. Its line is the first that was sent, or for a bulk string '$' and its text.
type frame struct {
	line  string
	items []frame
}

func (f frame) String() string {
	if f.items == nil {
		return strconv.Quote(f.line)
	}
	return fmt.Sprint(f.items)
}

func dialWire(t testing.TB, socket string) *wire {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return &wire{t, conn, bufio.NewReader(conn)}
}

// pipeline sends the commands in one write.
func (w *wire) pipeline(commands ...[]string) (replies []frame) {
	var data []byte
	for _, words := range commands {
		data = fmt.Appendf(data, "*%d\r\n", len(words))
		for _, word := range words {
			data = fmt.Appendf(data, "$%d\r\n%s\r\n", len(word), word)
		}
	}
	if err := w.conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		w.t.Fatal(err)
	} else if _, err := w.conn.Write(data); err != nil {
		w.t.Fatal(err)
	}
	for range commands {
		replies = append(replies, w.read())
	}
	return replies
}

func (w *wire) do(words ...string) frame { return w.pipeline(words)[0] }

func (w *wire) read() frame {
	line, err := w.in.ReadString('\n')
	if err != nil {
		w.t.Fatal(err)
	}
	f := frame{line: strings.TrimSuffix(line, "\r\n")}
	switch n, _ := strconv.Atoi(f.line[1:]); {
	case line[0] == '$' && n < 0:
		f.line = "nil"
	case line[0] == '$':
		text := make([]byte, n+2)
		if _, err := io.ReadFull(w.in, text); err != nil {
			w.t.Fatal(err)
		}
		f.line = "$" + string(text[:n])
	case line[0] == '*':
		for range n {
			f.items = append(f.items, w.read())
		}
	}
	return f
}

// A wirePair is two clients of Sett and two of Redis, which are to get equal replies.
type wirePair struct {
	*pair
	sett, real [2]*wire
	// outcomes counts the replies of EXEC by their kind.
	outcomes map[string]int
}

func TestRandomCommandsAgreeWithRedisOverTheWire(t *testing.T) {
	p := &wirePair{pair: &pair{T: t, generator: &generator{Rand: rand.New(rand.NewPCG(*seed, 1))}, redis: startRedis(t)}, outcomes: map[string]int{}}
	socket, rounds := serveSett(t, ":memory:"), 4000
	for i := range p.sett {
		p.sett[i], p.real[i] = dialWire(t, socket), dialWire(t, p.redis.Options().Addr)
	}
	if testing.Short() {
		rounds /= 10
	}
	for round := range rounds {
		switch client := p.IntN(2); p.IntN(4) {
		case 0:
			p.transact(client)
		case 1:
			p.agree(client, p.commands(2+p.IntN(8))...)
		default:
			p.agree(client, p.commands(1)...)
		}
		p.agree(0, []string{"ZRANGE", p.word("anykey"), "0", "-1", "WITHSCORES"})
		if round%100 == 0 {
			large := []string{"ZADD", p.word("key")}
			for i := range 300 {
				large = append(large, strconv.Itoa(i%7), fmt.Sprint("many", i))
			}
			p.agree(0, large, []string{"WATCH", large[1]}, []string{"DEL", large[1]}, []string{"MULTI"}, []string{"EXEC"})
		}
	}
	if t.Logf("EXEC: %v", p.outcomes); len(p.outcomes) < 4 {
		t.Error("some outcome of EXEC never came")
	}
}

// commands leaves out what isIncomparable does, and what can be compared only by asking Redis more in between: a scan, which
// may take Redis several pages, and an expiry that counts from now. The comparison without the wire has those.
func (p *wirePair) commands(n int) (commands [][]string) {
	for len(commands) < n {
		words := p.command()
		switch name := strings.ToUpper(words[0]); {
		case p.oneIn(50):
			commands = append(commands, strings.Fields(p.oneOf("PING", "PING a", "PING a b", "ECHO a", "ECHO", "SELECT 0", "SELECT x", "UNWATCH",
				"NOSUCH a b", "CLIENT SETNAME ann", "CLIENT GETNAME", "CLIENT NOSUCH", "HELLO 4", "AUTH a", "AUTH a b")))
		case name == "SCAN" && len(words) > 1 && words[1] == "0":
			commands = append(commands, append(words, "COUNT", "1000"))
		case name == "ZSCAN" && len(words) > 2 && words[2] == "0":
			commands = append(commands, []string{"ZSCAN", words[1], "0", "MATCH", p.word("pattern"), "COUNT", "1000"})
		case name == "ZSCAN", p.isIncomparable(name, words):
		case (name == "EXPIRE" || name == "PEXPIRE") && len(words) > 2 && isLater(words[2]):
		case strings.HasSuffix(name, "RANK") && len(words) == 4: // WITHSCORE has changed their arity since Redis 7.0
		default:
			commands = append(commands, words)
		}
	}
	return commands
}

func isLater(span string) bool {
	n, err := strconv.ParseInt(span, 10, 64)
	return err == nil && n > 0 && n < 1<<62
}

// transact has either client write between WATCH and EXEC, and sends the rest in one piece or one by one.
func (p *wirePair) transact(client int) {
	if !p.oneIn(4) {
		p.agree(client, []string{"WATCH", p.word("anykey"), p.word("anykey")})
		p.agree(p.IntN(2), p.commands(p.IntN(4))...)
	}
	queued := p.commands(p.IntN(5))
	if p.oneIn(20) {
		queued = append(queued, strings.Fields(p.oneOf("MULTI", "WATCH a")))
	}
	p.agree(client, append([][]string{{"MULTI"}}, queued...)...)
	p.agree(1-client, p.commands(p.IntN(2))...)

	end := strings.Fields(p.oneOf("EXEC", "EXEC", "EXEC", "EXEC", "EXEC", "EXEC", "DISCARD", "EXEC now"))
	got, want := p.sett[client].do(end...), p.real[client].do(end...)
	if len(got.items) == len(want.items) {
		for i := range want.items {
			p.check(queued[i], got.items[i], want.items[i])
		}
	}
	if got.line != want.line {
		p.Fatalf("%q after %q\nSett:  %v\nRedis: %v", end, queued, got, want)
	}
	if want.line[0] == '*' && want.line != "*-1" {
		want.line = "ran"
	}
	p.outcomes[strings.Fields(want.line)[0]]++
}

func (p *wirePair) agree(client int, commands ...[]string) {
	got, want := p.sett[client].pipeline(commands...), p.real[client].pipeline(commands...)
	for i, words := range commands {
		p.check(words, got[i], want[i])
	}
}

// check compares types, texts and errors exactly, but for what Redis leaves to chance, to the clock or to its encoding.
func (p *wirePair) check(words []string, got, want frame) {
	name := strings.ToUpper(words[0])
	got, want = settled(name, got), settled(name, want)
	if strings.HasSuffix(name, "TTL") && got.line[0] == ':' && want.line[0] == ':' {
		ours, _ := strconv.ParseInt(got.line[1:], 10, 64)
		theirs, _ := strconv.ParseInt(want.line[1:], 10, 64)
		if isNear(ours, theirs, map[string]int64{"TTL": slack / 1000, "PTTL": slack}[name]) {
			return
		}
	}
	if got.String() == want.String() {
		return
	}
	p.Errorf("%q\nSett:  %v\nRedis: %v", words, got, want)
	if got.line[0] != '-' || want.line[0] != '-' {
		p.FailNow() // the two may hold different sets from here on
	}
}

func settled(name string, f frame) frame {
	switch {
	case name == "ZRANDMEMBER" && f.line[0] == '$':
		f.line = "$"
	case f.line == "$-0": // one of Redis's encodings keeps the sign
		f.line = "$0"
	}
	var items []frame
	for _, item := range f.items {
		items = append(items, settled(name, item))
	}
	isList := len(items) > 0 && items[len(items)-1].line[0] == '$'
	if width := map[string]int{"KEYS": 1, "SCAN": 1, "ZSCAN": 2}[name]; width > 0 && isList {
		items = slices.Concat(slices.SortedFunc(slices.Chunk(items, width), func(a, b []frame) int {
			return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
		})...)
	}
	return frame{f.line, items}
}

func TestCommandDescribesKeysAsRedisDoes(t *testing.T) {
	ours, theirs := dialWire(t, serveSett(t, ":memory:")), dialWire(t, startRedis(t).Options().Addr)
	for _, got := range ours.do("COMMAND").items {
		name := got.items[0].line[1:]
		if name == "zclaim" {
			continue
		}
		want := theirs.do("COMMAND", "INFO", name).items[0]
		for _, field := range []int{1, 3, 4, 5} { // the arity, the first and the last key, and the step
			if got.items[field].line != want.items[field].line && (field != 1 || name != "zrank" && name != "zrevrank") {
				t.Errorf("%s: field %d is %v, and Redis's %v", name, field, got.items[field], want.items[field])
			}
		}
	}
}
