package repl

import (
	"strings"
	"testing"
)

func TestADumpKeepsTheExpiryOfSets(t *testing.T) {
	const setup = `ZADD "a;\xff ?" 1 m; PEXPIREAT "a;\xff ?" 4102444800123; ZADD lasting 1 m; ZADD over 1 m; EXPIRE over 0` + "\n"
	dump := strings.TrimPrefix(pipe(t, setup+".dump").Stdout, strings.Repeat("1\n", 5))
	expect(t, outcome{Stdout: "1\n2\n4102444800123\n-1\n"}, pipe(t, dump+`DBSIZE; PEXPIRETIME "a;\xff ?"; TTL lasting`))
}

func TestADumpHasNothingThatBelongedToAnExpiredSet(t *testing.T) {
	for _, dependent := range []string{
		"INSERT INTO sqlite_jobs (queue, job, payload) VALUES ('q', 'stale', 'p')",
		"CREATE TABLE notes (k, m, FOREIGN KEY (k, m) REFERENCES zsets ON DELETE CASCADE); INSERT INTO notes VALUES ('q', 'stale')",
	} {
		// The transaction keeps the set from being removed in the background.
		got := pipe(t, "BEGIN; ZADD q 1 stale; ZADD r 1 kept; "+dependent+"; EXPIRE q 0\n.dump\nROLLBACK;")
		if got.Err != "" || strings.Contains(got.Stdout, "stale") || !strings.Contains(got.Stdout, "kept") {
			t.Errorf("got %+v", got)
		}
	}
}
