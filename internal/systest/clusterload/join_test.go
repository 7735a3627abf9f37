package clusterload

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
)

func TestANewNodeJoinsUnderLoad(t *testing.T) {
	c, rows := newCluster(t, sized(1, 3)), sized(50_000, 1_000_000)
	primary := c.node(longLease)
	fillAccounts(t, primary, rows)

	// Each write adds one to the sum of the balances.
	var answered atomic.Int64
	var stopped atomic.Bool
	var writers sync.WaitGroup
	stop := func() { stopped.Store(true); writers.Wait() }
	defer stop()
	for seed := range uint64(8) {
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 0)); !stopped.Load(); answered.Add(1) {
				if _, err := primary.Exec(t.Context(), "UPDATE accounts SET balance = balance + 1 WHERE id = ?", 1+random.IntN(rows)); err != nil {
					t.Errorf("a write failed: %v", err)
					return
				}
			}
		})
	}
	totals := func(db *sett.DB) (count int, sum int64) {
		must(t, db.QueryRow(t.Context(), "SELECT count(*), sum(balance) FROM accounts").Scan(&count, &sum))
		return count, sum
	}
	for answered.Load() < 100 && !t.Failed() {
		time.Sleep(10 * time.Millisecond)
	}

	before, began := answered.Load(), time.Now()
	joined := c.node("&reads=local") // which would show it if Open returned too early
	took, meanwhile := time.Since(began), answered.Load()-before
	t.Logf("the node joined %d rows in %v, while %d writes were answered", rows, took.Round(time.Millisecond), meanwhile)
	if count, sum := totals(joined); count != rows || sum < before || meanwhile == 0 {
		t.Errorf("it has %d rows and %d writes, and %d were answered before it began", count, sum, before)
	}

	stop()
	must(t, primary.Close())
	run(t, joined, "UPDATE accounts SET balance = balance + 1 WHERE id = 1")
	if count, sum := totals(joined); count != rows || sum != answered.Load()+1 {
		t.Errorf("as the primary it has %d rows and %d writes, want %d and %d", count, sum, rows, answered.Load()+1)
	}
	var verdict string
	if must(t, joined.QueryRow(t.Context(), "PRAGMA integrity_check").Scan(&verdict)); verdict != "ok" {
		t.Errorf("its integrity check says %q", verdict)
	}
}
