package local

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settdb/sett/kv"
)

// simulatedSync is the time of each write in these tests, whose clock is simulated too.
const simulatedSync = 400 * time.Microsecond

// A pacedWriter makes so many commits, and pauses after each.
type pacedWriter struct {
	commits int
	pause   time.Duration
}

// simulateWriters returns how many writes to the tree their commits have needed, and how long all that took.
func simulateWriters(t *testing.T, writers ...pacedWriter) (writes int, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, kv.Options{})
		s.persist = func(c change) error {
			writes++
			time.Sleep(simulatedSync)
			return s.writeToTree(c)
		}
		start := time.Now()
		var all sync.WaitGroup
		for i, w := range writers {
			all.Go(func() {
				for range w.commits {
					update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', i, i+1, "value") })
					time.Sleep(w.pause)
				}
			})
		}
		all.Wait()
		took = time.Since(start)
	})
	return writes, took
}

func TestWritersWhoComeBackWithinTwoSyncsShareTheNext(t *testing.T) {
	const rounds = 50
	for _, apart := range []time.Duration{simulatedSync / 10, simulatedSync / 5} {
		var writers []pacedWriter
		for i := range 8 { // as clients do that are answered one by one, over a network
			writers = append(writers, pacedWriter{rounds, time.Duration(i+1) * apart})
		}
		if writes, _ := simulateWriters(t, writers...); writes > rounds+rounds/10 {
			t.Errorf("%d rounds of commits, %v apart, took %d writes", rounds, apart, writes)
		}
	}
}

func TestWaitingForAWriterWhoStaysAwayCostsLittle(t *testing.T) {
	for _, pause := range []time.Duration{3 * simulatedSync / 2, 5 * simulatedSync / 2} {
		writes, took := simulateWriters(t, pacedWriter{400, 0}, pacedWriter{100, pause})
		if idle := took - time.Duration(writes)*simulatedSync; idle > took/10 {
			t.Errorf("with pauses of %v, nothing was being written for %v of %v", pause, idle, took)
		}
	}
}

func TestNobodyWaitsForAWriterWhoComesNowAndThen(t *testing.T) {
	for _, pause := range []time.Duration{11 * simulatedSync / 2, 41 * simulatedSync / 2} {
		writes, took := simulateWriters(t, pacedWriter{400, 0}, pacedWriter{10, pause})
		if idle := took - time.Duration(writes)*simulatedSync; idle > 0 {
			t.Errorf("with pauses of %v, nothing was being written for %v of %v", pause, idle, took)
		}
	}
}
