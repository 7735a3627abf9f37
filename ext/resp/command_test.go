package resp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
)

// The replies here are Redis's. bench/redis compares many more with a real server.

func TestRepliesHaveRedisShapes(t *testing.T) {
	open(t, ":memory:").dial().talk(`
		zadd z 1 a 0.1 b 1e17 c -inf d 2.5 min 1e16 ? => :6
		ZRANGE z 0 -1 withscores => *12 d -inf b 0.10000000000000001 a 1 min 2.5 ? 10000000000000000 c 1e+17
		ZADD z INCR 2 a => 3
		ZADD z NX INCR 2 a => $-1
		ZSCORE z min => 2.5
		ZSCORE z absent => $-1
		ZMSCORE z a absent => *2 3 $-1
		ZRANK z b => :1
		ZRANK z absent => $-1
		ZREVRANK z c WITHSCORE => *2 :0 1e+17
		ZRANK z absent WITHSCORE => *-1
		ZRANDMEMBER absent => $-1
		ZRANDMEMBER absent 2 => *0
		ZSCAN z 0 MATCH a => *2 0 *2 a 3
		ZPOPMIN z => *2 d -inf
		ZPOPMIN absent => *0
		ZMPOP 2 max z MAX COUNT 2 => *2 z *2 *2 c 1e+17 *2 ? 10000000000000000
		ZMPOP 1 absent MIN => *-1
		BZPOPMAX absent z 0 => *3 z a 3
		BZPOPMIN absent 0.001 => *-1
		BZMPOP 0.001 1 absent MIN => *-1
		ZCLAIM z 1 9 => *2 b 0.10000000000000001
		TYPE z => +zset
		RENAME z y => +OK
		KEYS * => *1 y
		SCAN 0 => *2 0 *1 y
		TTL y => :-1
		DEL y z => :1`)
}

func TestErrorsAreInRedisWords(t *testing.T) {
	for _, name := range []string{":memory:", ":memory:?compat=sqlite"} {
		open(t, name).dial().talk(`
			GET k v => -ERR unknown command 'GET', with args beginning with: 'k' 'v'
			ZADD z 1 => -ERR wrong number of arguments for 'zadd' command
			ZRANK z a b c => -ERR wrong number of arguments for 'zrank' command
			ZADD z one a => -ERR value is not a valid float
			ZADD z 1 a 2 => -ERR syntax error
			ZADD z NX XX 1 a => -ERR XX and NX options at the same time are not compatible
			ZRANGE z 0 1 BOGUS => -ERR syntax error
			ZRANGEBYLEX z a b => -ERR min or max not valid string range item
			ZUNION 0 z => -ERR at least 1 input key is needed for 'zunion' command
			ZSCAN z x => -ERR invalid cursor
			EXPIRE z 1 soon => -ERR Unsupported option soon
			EXPIRE z 9223372036854775807 => -ERR invalid expire time in 'expire' command
			RENAME z y => -ERR no such key
			ZADD z inf a => :1
			ZINCRBY z -inf a => -ERR resulting score is not a number (NaN)`)
	}
}

func TestCommandsOfTheConnection(t *testing.T) {
	c := open(t, ":memory:").dial()
	c.talk(`
		PING => +PONG
		PING hi => hi
		PING a b => -ERR wrong number of arguments for 'ping' command
		ECHO hi => hi
		HELLO 3 => -NOPROTO unsupported protocol version
		HELLO 2 SETNAME ann => *14 server redis version 7.2.0 proto :2 id :1 mode standalone role master modules *0
		HELLO 2 foo => -ERR Syntax error in HELLO option 'foo'
		AUTH x => -ERR AUTH <password> called without any password...
		AUTH default x => +OK
		SELECT 0 => +OK
		SELECT 1 => -ERR DB index is out of range
		CLIENT GETNAME => ann
		CLIENT SETNAME é => -ERR Client names cannot contain spaces, newlines or special characters.
		CLIENT SETINFO lib-name mine => +OK
		CLIENT ID => :1
		CLIENT ID x => -ERR wrong number of arguments for 'client|id' command
		CLIENT INFO => id=1 addr=...
		CLIENT foo => -ERR unknown subcommand 'foo'. Try CLIENT HELP.
		CLIENT HELP => *6 +CLIENT ID...
		COMMAND INFO bzpopmin get => *2 *10 bzpopmin :-3 *2 +write +blocking :1 :-2 :1 *0 *0 *0 *0 $-1
		COMMAND DOCS get zcard => *2 zcard *6 summary...
		INFO => # Server...
		INFO cluster => # Cluster...`)
	if count, all := c.do("COMMAND COUNT"), c.do("COMMAND"); !strings.HasPrefix(all, "*"+count[1:]+" ") {
		t.Errorf("the count is %s, and the list starts %.20q", count, all)
	}
	c.write("\r\n*0\r\nPING\r\nECHO \"a b\\x21\\n\"\nECHO 'it\\'s'\r\nQUIT\r\nPING\r\n")
	c.expect("+PONG", "a b!\n", "it's", "+OK", "closed")
}

func TestCommandsThatDifferInTheirArgumentsShareAPlan(t *testing.T) {
	s := open(t, ":memory:")
	c := s.dial()
	for i := range 100 {
		c.talk(fmt.Sprintf("ZADD set%d GT %[1]d member%[1]d => :1\nZUNION 2 set%[1]d absent => *1 member%[1]d", i))
	}
	if stats := s.Stats(); stats.CacheMisses > 20 {
		t.Errorf("%d of 200 commands were planned", stats.CacheMisses)
	}
}

func TestPipelinedWritesShareACommit(t *testing.T) {
	s := open(t, t.TempDir())
	c := s.dial()
	var commands, replies []string
	for i := range 100 {
		commands = append(commands, fmt.Sprint("ZADD z 1 m", i), "ZCARD z", "ZADD z 1 a bad b")
		replies = append(replies, ":1", fmt.Sprint(":", i+1), "-ERR value is not a valid float")
	}
	before := s.Stats().Commits
	c.send(commands...)
	c.expect(replies[0])
	// A snapshot has only what is durable.
	if n := must(s.SortedSet("z").Count(t.Context(), 1, 1)); n == 0 {
		t.Error("a write was answered before its commit")
	}
	c.expect(replies[1:]...)
	if commits := s.Stats().Commits - before; commits > 10 {
		t.Errorf("100 writes took %d commits", commits)
	}
}

const refusals = `CREATE TRIGGER strict BEFORE INSERT ON zsets WHEN new.member = 'bad' BEGIN SELECT RAISE(ROLLBACK, 'not that'); END;
	ZADD held 1 a;
	CREATE TABLE notes (key TEXT, member TEXT, FOREIGN KEY (key, member) REFERENCES zsets DEFERRABLE INITIALLY DEFERRED);
	INSERT INTO notes VALUES ('held', 'a')`

func TestACommandThatUndoesItsGroupFailsAlone(t *testing.T) {
	s := open(t, ":memory:")
	s.exec(refusals)
	c := s.dial()
	c.send("ZINCRBY z 1 a", "ZADD z 1 bad", "ZINCRBY z 1 a")
	c.expect("1", "-ERR not that", "2")
	c.send("ZINCRBY z 1 a", "ZREM held a", "ZINCRBY z 1 a", "ZCARD held")
	c.expect("3", "-ERR FOREIGN KEY...", "4", ":1")
}

func TestAPipelineMayBeWrittenWholeBeforeItIsRead(t *testing.T) {
	c, text := open(t, ":memory:").dial(), strings.Repeat("x", 1000)
	c.send(slices.Repeat([]string{"ECHO " + text}, 5000)...) // far more than a socket holds
	c.expect(slices.Repeat([]string{text}, 5000)...)
}

func TestBlockingPops(t *testing.T) {
	s := open(t, ":memory:")
	gone, waiting, other := s.dial(), s.dial(), s.dial()
	gone.send("BZPOPMIN jobs 0")
	other.awaitInfo("blocked_clients:1")
	waiting.send("PING", "BZPOPMIN jobs 0", "ZCARD jobs")
	waiting.expect("+PONG")
	other.awaitInfo("blocked_clients:2")
	waiting.send("ECHO later")
	check(t, gone.Close())
	other.awaitInfo("blocked_clients:1")
	s.exec("INSERT INTO zsets VALUES ('jobs', 'a', 1), ('jobs', 'b', 2)")
	waiting.expect("*3 jobs a 1", ":1", "later")

	waiting.send("BZPOPMIN absent 0")
	other.awaitInfo("blocked_clients:1")
	check(t, s.Close())
	waiting.expect("closed")
	other.expect("closed")
}

func TestACancelledCommandFailsAndItsClientGoesOn(t *testing.T) {
	s := open(t, ":memory:")
	c := s.dial()
	c.send("BZPOPMIN jobs 0", "ZADD z 1 a")
	var session int
	for s.QueryRow(t.Context(), "SELECT session FROM sett_activity WHERE state = 'blocked'").Scan(&session) != nil {
		time.Sleep(time.Millisecond)
	}
	s.exec(fmt.Sprint("PRAGMA cancel_session = ", session))
	c.expect("-ERR...", ":1")
}

func TestTheSlowLogCountsTheTimeOfACommandsRows(t *testing.T) {
	const members = 20_000
	var log bytes.Buffer
	s := open(t, ":memory:?slow=1ns", sett.WithLogger(slog.New(slog.NewJSONHandler(&log, nil))))
	s.exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d) INSERT INTO zsets SELECT 'z', i, i FROM n`, members))
	s.dial().do("ZRANGE z 0 -1")
	var seconds float64
	check(t, s.QueryRow(t.Context(), "SELECT time FROM sett_statements WHERE statement = 'ZRANGE ? ? ?'").Scan(&seconds))
	check(t, s.Close())
	for line := range bytes.Lines(log.Bytes()) {
		var record struct {
			SQL      string
			Duration time.Duration
			Rows     int
		}
		if check(t, json.Unmarshal(line, &record)); record.SQL == "ZRANGE ? ? ?" {
			if record.Rows != members || math.Abs(record.Duration.Seconds()-seconds) > 1e-6 {
				t.Errorf("logged %+v, want %d rows in %g s", record, members, seconds)
			}
			return
		}
	}
	t.Errorf("the command is not in the log:\n%s", &log)
}

func TestAReadOnlyDatabaseRefusesWrites(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	first.exec("ZADD z 1 a")
	check(t, first.Close())
	c := open(t, dir+"?mode=ro").dial()
	c.send("ZADD z 1 b", "ZADD z 1 c", "WATCH z", "MULTI", "ZCARD z", "EXEC")
	c.expect("-READONLY...", "-READONLY...", "+OK", "+OK", "+QUEUED", "*1 :1")
}
