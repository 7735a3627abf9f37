package differential

import (
	"fmt"
	"testing"
)

// This test gives all its statements to webs of triggers, which get only a few of the other tests'.
func TestTriggersAgreeWithSQLite(t *testing.T) {
	var writes tally
	for i := range uint64((*statements + statementsPerSeed - 1) / statementsPerSeed) {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) {
			start := newTrial
			if seed%2 == 0 {
				start = newCompatTrial
			}
			tr := start(t, seed, nil, nil)
			for batch, left := tr.setUpWeb(), statementsPerSeed; left > 0; batch, left = tr.web.work(), left-len(batch) {
				for _, s := range batch {
					if a, compared := tr.compare(s); s.kind == writing || s.kind == returning {
						writes.add(a, compared)
					}
				}
			}
			tr.compare(statement{kind: reading, sql: "PRAGMA integrity_check"})
		})
	}
	t.Logf("writes: %d compared, %d succeeded, %d changed rows", writes.compared, writes.succeeded, writes.withRows)
	if writes.withRows < writes.compared/5 {
		t.Error("too few changed rows")
	}
}
