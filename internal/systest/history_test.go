package systest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/settdb/sett"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// serialModel takes each transaction for one operation on the whole database. A
// history that is linearizable under it is strictly serializable.
var serialModel = porcupine.Model{
	Init: func() any { return world{} },
	Step: func(state, input, output any) (bool, any) {
		w := state.(world)
		rows, refusal := input.(operation).model(&w)
		return fmt.Sprint(rows, refusal) == output, w
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprint(input.(operation).name, " -> ", output) },
}

func outcome(t *testing.T, op operation, db *sett.DB) string {
	rows, err := op.run(t.Context(), db)
	if err == nil {
		return fmt.Sprint(rows, "")
	}
	known := slices.IndexFunc(refusals, func(words string) bool { return strings.Contains(err.Error(), words) })
	if known < 0 {
		t.Errorf("%s: %v", op.name, err)
		return err.Error()
	}
	return fmt.Sprint(rows, refusals[known])
}

// recordHistory runs random operations from several goroutines, and notes when each began and ended.
func recordHistory(t *testing.T, db *sett.DB, seed, clients, each int) []porcupine.Operation {
	var clock atomic.Int64
	var group sync.WaitGroup
	history := make([]porcupine.Operation, clients*each)
	for client := range clients {
		group.Go(func() {
			r := rand.New(rand.NewPCG(uint64(seed), uint64(client)))
			for i := range each {
				op, began := randomOperation(r), clock.Add(1)
				output := outcome(t, op, db)
				history[client*each+i] = porcupine.Operation{ClientId: client, Input: op, Output: output, Call: began, Return: clock.Add(1)}
			}
		})
	}
	group.Wait()
	return history
}

// overlapping counts the operations that began while another was under way.
func overlapping(history []porcupine.Operation) (n int) {
	var busyUntil int64
	for _, op := range slices.SortedFunc(slices.Values(history), func(a, b porcupine.Operation) int { return int(a.Call - b.Call) }) {
		if op.Call < busyUntil {
			n++
		}
		busyUntil = max(busyUntil, op.Return)
	}
	return n
}

func TestConcurrentHistoriesAreStrictlySerializable(t *testing.T) {
	const clients, each = 6, 100
	histories, overlaps := 4, 0
	if *thorough {
		histories = 200
	}
	for seed := range histories {
		// Syncs leave commits waiting while others read them, and a small buffer makes transactions spill.
		db := must(openSpilling([]string{t.TempDir(), ":memory:"}[seed/2%2], seed%2*(4<<10)))
		exec(t, db, historySchema)
		history := recordHistory(t, db, seed, clients, each)
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		mustDo(db.Close())
		overlaps += overlapping(history)
		if result, info := porcupine.CheckOperationsVerbose(serialModel, history, time.Minute); result != porcupine.Ok {
			picture := must(os.CreateTemp("", "sett-history-*.html")) //nolint:usetesting // it must outlast the test
			mustDo(porcupine.Visualize(serialModel, info, picture))
			mustDo(picture.Close())
			t.Fatalf("history %d: porcupine says %s: see %s", seed, result, picture.Name())
		}
	}
	total := histories * clients * each
	stale := staleSnapshots.Swap(0)
	if t.Logf("%d of %d operations overlapped another, and %d snapshots were stale", overlaps, total, stale); overlaps < total/2 || stale == 0 {
		t.Error("that is too few to show anything")
	}
}

// A laggingStore gives each reader the snapshot that the one before it should have had. Its histories are
// serializable, but not strictly.
type laggingStore struct {
	kv.Store
	lagging  bool
	previous atomic.Pointer[kv.Snapshot]
}

func (s *laggingStore) Snapshot() (kv.Snapshot, error) {
	snapshot, err := s.Store.Snapshot()
	if err != nil || !s.lagging || !inRead.here() {
		return snapshot, err
	}
	if previous := s.previous.Swap(&snapshot); previous != nil {
		return *previous, nil
	}
	return s.Store.Snapshot()
}

func TestHistoryWithStaleReadsIsRejected(t *testing.T) {
	inRead.expect(t)
	for _, lagging := range []bool{false, true} {
		store := &laggingStore{Store: must(local.Open(kv.Options{})), lagging: lagging}
		db := must(openOver(store))
		exec(t, db, historySchema)
		if accepted := porcupine.CheckOperations(serialModel, recordHistory(t, db, 0, 2, 150)); accepted == lagging {
			t.Errorf("with stale reads %t, the history was accepted: %t", lagging, accepted)
		}
		mustDo(db.Close())
	}
}
