package repl

import (
	"strings"
	"testing"
)

func TestARedisCommandThatSettLacksSaysWhatToUse(t *testing.T) {
	for script, want := range map[string]string{
		"GET name\nSELECT 1;":     "line 1: GET is a Redis command that Sett lacks: keep values in a table",
		"\n  hset user:1 a \"b":   "line 2: HSET is a Redis command that Sett lacks: a hash is a row",
		"BEGIN; END; lpush q 1;":  "line 1: LPUSH is a Redis command that Sett lacks: use ZADD",
		"INCR hits":               "line 1: INCR is a Redis command that Sett lacks: count in a sorted set",
		"set k v":                 "line 1: SET is a Redis command",
		".help multi":             "line 1: MULTI is a Redis command that Sett lacks: use BEGIN",
		"SET search_path = main;": "syntax error",
	} {
		if got := pipe(t, script); got.Stdout != "" || !strings.Contains(got.Err, want) {
			t.Errorf("%q: got %+v, want %s", script, got, want)
		}
	}
	expect(t, outcome{Stdout: "2\n"}, pipe(t, "CREATE TABLE t (\nget\n); INSERT INTO t VALUES (1); UPDATE t\nSET get = 2;\nSELECT\nget FROM t;"))
}
