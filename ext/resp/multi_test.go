package resp

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/testhook"
)

func TestMulti(t *testing.T) {
	s := open(t, ":memory:")
	s.exec(refusals)
	s.dial().talk(`
		EXEC => -ERR EXEC without MULTI
		DISCARD => -ERR DISCARD without MULTI
		MULTI => +OK
		MULTI => -ERR MULTI calls can not be nested
		WATCH z => -ERR WATCH inside MULTI is not allowed
		ZADD z 1 a => +QUEUED
		ZADD z 1 b x c => +QUEUED
		PING => +QUEUED
		BZPOPMIN absent 0 => +QUEUED
		ZCARD z => +QUEUED
		EXEC => *5 :1 -ERR value is not a valid float +PONG *-1 :1

		MULTI => +OK
		DEL z => +QUEUED
		DISCARD => +OK
		MULTI => +OK
		DEL z => +QUEUED
		ZADD z => -ERR wrong number of arguments for 'zadd' command
		EXEC => -EXECABORT Transaction discarded because of previous errors.
		MULTI => +OK
		DEL z => +QUEUED
		ZADD z 1 bad => +QUEUED
		EXEC => -ERR the transaction was rolled back: not that
		MULTI => +OK
		DEL z held => +QUEUED
		EXEC => -ERR FOREIGN KEY...
		ZCARD z => :1`)
}

func TestWatchSeesEveryChangeAndNoOther(t *testing.T) {
	const large = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300) INSERT INTO zsets SELECT 'z', i, i FROM n`
	s := open(t, ":memory:")
	c := s.dial()
	for _, test := range []struct {
		before, between string
		disturbs        bool
	}{
		{"", "ZADD z 2 b", true},
		{"", "ZADD z 2 b; ZREM z b", true},
		{"", "UPDATE zsets SET score = 5", true},
		{"", "DELETE FROM zsets", true},
		{"", "RENAME z y", true},
		{"RENAME z y", "RENAME y z", true},
		{large, "DEL z", true},
		{"", "EXPIRE z 1000", true},
		{"", "EXPIRE z 0", true},
		{"EXPIRE z 1000", "PERSIST z", true},
		{"", "ZADD other 1 a; ZADD z 1 a; ZINCRBY z 0 a; ZREM z absent; PERSIST z; COPY z y", false},
		{"", "BEGIN; ZADD z 2 b; ROLLBACK", false},
		{"DEL z", "ZUNIONSTORE z 1 absent", false},
	} {
		s.exec("DELETE FROM zsets; ZADD z 1 a;" + test.before)
		c.talk("WATCH absent z => +OK")
		s.exec(test.between)
		c.send("WATCH z", "MULTI", "ZADD done 1 a", "EXEC")
		c.expect("+OK", "+OK", "+QUEUED")
		if got := c.read() + c.do("EXISTS done"); got != map[bool]string{true: "*-1:0", false: "*1 :1:1"}[test.disturbs] {
			t.Errorf("after %q, EXEC and EXISTS give %s", test.between, got)
		}
	}
	c.send("WATCH z "+strings.Repeat("long", 100_000), "ZADD z 9 own", "MULTI", "EXEC", "WATCH z", "DEL z", "UNWATCH", "MULTI", "EXEC")
	c.expect("+OK", ":1", "+OK", "*-1", "+OK", ":1", "+OK", "+OK", "*0")
}

func TestWatchSeesASetExpire(t *testing.T) {
	now := clock.NewManual(time.Unix(2e9, 0))
	now.Hold(true)
	s := open(t, ":memory:", testhook.WithClock(now).(sett.Option))
	c := s.dial()
	c.talk("ZADD z 1 a => :1\nEXPIRE z 10 => :1\nWATCH z => +OK")
	now.Advance(10 * time.Second)
	c.talk("MULTI => +OK\nEXEC => *-1\nWATCH z => +OK")
	s.exec("PRAGMA remove_expired") // of a set that was gone when the watch began
	c.talk("MULTI => +OK\nEXEC => *0")
}

// A commit is visible only after its sync. A watch that began in between, and missed it, would lose an update.
func TestWatchLosesNoUpdate(t *testing.T) {
	const clients, each = 4, 40
	s := open(t, t.TempDir())
	s.exec("ZADD z 0 n")
	var all sync.WaitGroup
	for range clients {
		c := s.dial()
		all.Go(func() {
			for done := 0; done < each; {
				c.send("WATCH z", "ZSCORE z n")
				c.expect("+OK")
				c.send("MULTI", fmt.Sprintf("ZADD z %d n", must(strconv.Atoi(c.read()))+1), "EXEC")
				if c.expect("+OK", "+QUEUED"); c.read() != "*-1" {
					done++
				}
			}
		})
	}
	all.Go(func() {
		for range each {
			s.exec("UPDATE zsets SET score = score + 1")
		}
	})
	all.Wait()
	s.dial().talk(fmt.Sprint("ZSCORE z n => ", (clients+1)*each))
}

func TestAClientThatSitsOrDiesInMultiHoldsNobodyUp(t *testing.T) {
	s := open(t, ":memory:")
	c := s.dial()
	c.talk("WATCH z => +OK\nMULTI => +OK\nZADD z 1 never => +QUEUED")
	other := s.dial()
	other.talk("ZADD z 1 a => :1")
	check(t, c.Close())
	other.awaitInfo("connected_clients:1")
	other.talk("ZRANGE z 0 -1 => *1 a")
}
