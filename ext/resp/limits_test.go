package resp

import (
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestABadFrameEndsItsConnectionAlone(t *testing.T) {
	s := open(t, ":memory:")
	other := s.dial()
	for frame, reason := range map[string]string{
		"*x\r\n":                           "invalid multibulk length",
		"*1\n":                             "invalid multibulk length",
		"*99999999999999999999999":         "invalid multibulk length",
		"*250001\r\n":                      "invalid multibulk length: the limit is 250000 words",
		"*1\r\n:1\r\n":                     "expected '$', got ':'",
		"*1\r\n$-2\r\n":                    "invalid bulk length",
		"*1\r\n$1\r\nabc\r\n":              "invalid bulk length",
		"*1\r\n$9999999999999\r\n":         "too big request: the limit is 33554432 bytes",
		"ECHO \"open\r\n":                  "unbalanced quotes in request",
		strings.Repeat("x", longestLine+1): "too big inline request",
	} {
		c := s.dial()
		c.write("PING\r\n" + frame)
		c.expect("+PONG", "-ERR Protocol error: "+reason, "closed")
		other.talk("PING => +PONG")
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(to []byte) (int, error) {
	for i := range to {
		to[i], e.at = e.text[e.at], (e.at+1)%len(e.text)
	}
	return len(to), nil
}

func TestMemoryFollowsTheBytesThatCameAndStopsAtTheLimit(t *testing.T) {
	allowed := allowance{words: 250_000, bytes: 1 << 20}
	for _, test := range []struct {
		input io.Reader
		most  uint64
	}{
		{strings.NewReader("*250000\r\n$1000000\r\nab"), 1 << 18},
		{io.MultiReader(strings.NewReader("*250000\r\n"), &endless{text: "$20\r\n01234567890123456789\r\n"}), 5 << 20},
		{&endless{text: "x"}, 1 << 19},
	} {
		if bytes := allocatedBy(func() {
			if requests, err := readAll(test.input, allowed); len(requests) > 0 || err == nil {
				t.Errorf("it read %d requests, and then %v", len(requests), err)
			}
		}); bytes > test.most {
			t.Errorf("it took %d bytes, want at most %d", bytes, test.most)
		}
	}
}

func TestAStrangerMaySendLittleAndNotForLong(t *testing.T) {
	option := "&redis_password_file=" + passwordFile(t, "secret")
	socket := openWithLimits(t, option, func(*limits) {})
	for _, frame := range []string{"*11\r\n", "*2\r\n$4\r\nAUTH\r\n$16384\r\n", strings.Repeat("x", 20_000)} {
		c := dial(t, "unix", socket)
		c.write(frame)
		c.expect("-ERR Protocol error...", "closed")
	}
	c, long := dial(t, "unix", socket), strings.Repeat("x", 100_000)
	c.send("AUTH secret", "ECHO "+long)
	c.expect("+OK", long)

	dial(t, "unix", openWithLimits(t, option, func(l *limits) { l.greeting = time.Millisecond })).expect("closed")
}

func TestConnectionsAreLimited(t *testing.T) {
	socket := openWithLimits(t, "", func(l *limits) { l.clients = 2 })
	first, second := dial(t, "unix", socket), dial(t, "unix", socket)
	second.talk("PING => +PONG")
	dial(t, "unix", socket).expect("-ERR max number of clients reached", "closed")
	check(t, second.Close())
	first.awaitInfo("connected_clients:1")
	dial(t, "unix", socket).talk("PING => +PONG")
}

func TestAClientThatStopsReadingHoldsNobodyUp(t *testing.T) {
	for _, stall := range []time.Duration{time.Hour, 10 * time.Millisecond} {
		socket := openWithLimits(t, "", func(l *limits) { l.member.backlog, l.stall = 1<<20, stall })
		deaf, other := dial(t, "unix", socket), dial(t, "unix", socket)
		other.talk("ZADD z 1 " + strings.Repeat("m", 30_000) + " => :1")
		deaf.send(slices.Repeat([]string{"ZINCRBY sent 1 n", "ZRANGE z 0 -1"}, 200)...)
		for other.do("EXISTS sent") == ":0" {
			time.Sleep(time.Millisecond)
		}
		for range 20 {
			other.talk("ZINCRBY other 0 n => 0")
		}
		if stall < time.Hour {
			other.awaitInfo("connected_clients:1")
		}
		// 35 replies fill the backlog, and the socket holds a few more.
		other.talk("ZCOUNT sent 100 +inf => :0")
	}
}

func TestRepliesAndTransactionsAreLimited(t *testing.T) {
	c, long := dial(t, "unix", openWithLimits(t, "&memory=64KiB", func(l *limits) { l.queued = 100_000 })), strings.Repeat("x", 40_000)
	c.talk(`ZADD z 1 a => :1
		ZRANDMEMBER z -9223372036854775807 => -ERR the reply is longer than 65536 bytes...`)
	c.send("MULTI", "DEL z", "ECHO "+long, "ECHO "+long, "EXEC")
	c.expect("+OK", "+QUEUED", "+QUEUED", "+QUEUED", "-ERR the transaction was rolled back: its replies are longer...")
	c.send("MULTI", "DEL z", "ECHO "+long, "ECHO "+long, "ECHO "+long, "EXEC", "ZCARD z")
	c.expect("+OK", "+QUEUED", "+QUEUED", "+QUEUED", "-ERR the transaction is too big...", "-EXECABORT...", ":1")
	c.send("WATCH "+strings.Repeat("k", 17<<20), "MULTI", "DEL z", "EXEC")
	c.expect("-ERR too many watched keys...", "+OK", "+QUEUED", "*-1")
}
