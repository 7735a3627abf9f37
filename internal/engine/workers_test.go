package engine

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// A refusingStore counts the transactions that are asked for, and refuses them while it has a reason.
type refusingStore struct {
	kv.Store
	reason atomic.Pointer[error]
	asked  atomic.Int64
}

func refusing(store kv.Store, reason error) *refusingStore {
	s := &refusingStore{Store: store}
	s.reason.Store(&reason)
	return s
}

func (s *refusingStore) Begin(ctx context.Context) (kv.Tx, error) {
	s.asked.Add(1)
	if reason := *s.reason.Load(); reason != nil {
		return nil, reason
	}
	return s.Store.Begin(ctx)
}

// storeOfADeadProcess has a temporary table of session 1, an abandoned build, and a space to reclaim.
func storeOfADeadProcess(t *testing.T) (kv.Store, *catalog.Table) {
	store := openStore(t)
	w := openWorkers(t, store)
	w.close()
	definition := users()
	definition.Owner = w.catalog.NewSession()
	tx := must(store.Begin(t.Context()))
	table := createFilled(t, w, tx, definition, 10)
	check(t, tx.Put(layout.Building.KeyOf(100), []byte("100")))
	check(t, tx.Put(layout.Retired.KeyOf(101), []byte("101")))
	check(t, tx.Commit())
	return store, table
}

func TestAStoreThatRefusesWritesOpensAndHidesWhatADeadProcessLeft(t *testing.T) {
	for _, reason := range []error{sqlerr.ErrReadOnly, sqlerr.ErrFull} {
		store, _ := storeOfADeadProcess(t)
		w := openWorkers(t, refusing(store, reason))
		snapshot := must(store.Snapshot())
		if must(w.catalog.Schema(snapshot)).For(w.catalog.NewSession()).Table(catalog.Anywhere, "users") != nil {
			t.Errorf("%v: a new session sees a dead one's table", reason)
		}
		snapshot.Close()
		openWorkers(t, refusing(openStore(t), reason)) // an empty store, which has no header
	}
}

func TestTheCleanUpIsRetriedOnceTheDiskHasRoom(t *testing.T) {
	store, table := storeOfADeadProcess(t)
	full := refusing(store, sqlerr.ErrFull)
	openWorkers(t, full)
	full.reason.Store(new(error))
	waitForEmpty(t, store, table.Rows.Span(), layout.Objects.Span(), layout.Building.Span(), layout.Retired.Span())
}

func TestRefusedBackgroundWorkNeitherSpinsNorFloodsTheLog(t *testing.T) {
	const goroutines, seconds = 3, 59
	for reason, most := range map[error]struct{ asked, logged int }{
		sqlerr.ErrReadOnly: {asked: 1},
		sqlerr.ErrFull:     {asked: goroutines * (seconds + 2), logged: goroutines},
	} {
		store, _ := storeOfADeadProcess(t)
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			refuser := refusing(store, reason)
			w := must(startWorkers(refuser, slog.New(slog.NewTextHandler(&log, nil))))
			for range 1000 {
				w.cleanUpLater(w.catalog.NewSession())
			}
			time.Sleep(seconds * time.Second)
			before := time.Now()
			if w.close(); time.Since(before) > 0 {
				t.Errorf("%v: Close waited", reason)
			}
			if asked, logged := int(refuser.asked.Load()), strings.Count(log.String(), "\n"); asked > most.asked || logged > most.logged {
				t.Errorf("%v: %d transactions and %d lines of log, want at most %+v", reason, asked, logged, most)
			}
		})
	}
}

func TestOpeningAndClosingAnUnchangedStoreBeginsNoTransaction(t *testing.T) {
	store := openStore(t)
	w := openWorkers(t, store)
	tx := must(store.Begin(t.Context()))
	w.catalog.Tracker(createFilled(t, w, tx, users(), 500).ID).Add(500)
	check(t, tx.Commit())
	w.close()

	counted := refusing(store, nil)
	openWorkers(t, counted).close()
	if asked := counted.asked.Load(); asked != 0 {
		t.Errorf("it began %d", asked)
	}
}

func TestAFullDiskDoesNotThrottleAWriter(t *testing.T) {
	w := openWorkers(t, refusing(openStore(t), sqlerr.ErrFull))
	w.notePosted(map[catalog.Space]int64{layout.FirstUserSpace: 2 * MaxBacklog})
	check(t, w.throttle(t.Context()))
}

func openWorkers(t *testing.T, store kv.Store) *workers {
	w := must(startWorkers(store, nil))
	t.Cleanup(w.close)
	return w
}

func openStore(t *testing.T) kv.Store {
	store := must(local.Open(kv.Options{}))
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func users() *catalog.Table {
	return &catalog.Table{
		Object:  catalog.Object{Name: "users"},
		Columns: []catalog.Column{{ID: 1, Name: "id", Type: "INTEGER"}, {ID: 2, Name: "name", Type: "TEXT"}},
		Key:     []catalog.KeyPart{{Column: 0}},
		Indexes: []*catalog.Index{{Name: "by_name", Parts: []catalog.KeyPart{{Column: 1}}}},
	}
}

// createFilled stores the table with rows whose names are mostly "common".
func createFilled(t *testing.T, w *workers, tx kv.Tx, definition *catalog.Table, rows int) *catalog.Table {
	edit := must(w.catalog.Edit(tx))
	table := must(edit.PutTable(definition))
	check(t, edit.Finish())
	var entry layout.Entry
	for id := range rows {
		name := "common"
		if id%10 == 0 {
			name = fmt.Sprint("rare", id)
		}
		for _, index := range table.AllIndexes() {
			index.Encode(&entry, []value.Value{value.Int(int64(id)), value.Text(name)})
			check(t, tx.Put(entry.Key, entry.Record))
		}
	}
	return table
}

func keysIn(r kv.Reader, span kv.Range) (n int) {
	cursor := r.Scan(span, false)
	defer cursor.Close()
	for cursor.Next() {
		n++
	}
	return n
}

func waitForEmpty(t *testing.T, store kv.Store, spans ...kv.Range) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for len(spans) > 0 {
		check(t, ctx.Err())
		snapshot := must(store.Snapshot())
		if keysIn(snapshot, spans[0]) == 0 {
			spans = spans[1:]
		}
		snapshot.Close()
		time.Sleep(time.Millisecond)
	}
}

func TestDroppedKeysGoInTheBackgroundButStayForOlderSnapshots(t *testing.T) {
	const rows = 2*reclaimBatch + 1
	for _, restart := range []bool{false, true} {
		store := openStore(t)
		w := openWorkers(t, store)
		tx := must(store.Begin(t.Context()))
		table := createFilled(t, w, tx, users(), rows)
		check(t, tx.Commit())
		before := must(store.Snapshot())
		if restart {
			w.close() // so that the drop is left to the next Open
		}

		tx = must(store.Begin(t.Context()))
		edit := must(w.catalog.Edit(tx))
		check(t, edit.DropTable(table))
		check(t, edit.Finish())
		check(t, tx.Commit())
		if restart {
			openWorkers(t, store)
		}
		waitForEmpty(t, store, table.Rows.Span(), table.Indexes[0].Span(), layout.Retired.Span())
		if n := keysIn(before, table.Rows.Span()); n != rows {
			t.Errorf("an older snapshot sees %d rows, want %d", n, rows)
		}
		before.Close()
	}
}

func TestOpenDropsTheTemporaryTablesOfADeadProcess(t *testing.T) {
	store := openStore(t)
	w := openWorkers(t, store)
	definition := users()
	definition.Owner = 1
	tx := must(store.Begin(t.Context()))
	table := createFilled(t, w, tx, definition, 10)
	check(t, tx.Commit())
	w.close()

	openWorkers(t, store)
	waitForEmpty(t, store, table.Rows.Span(), layout.Objects.Span())
}

func TestStatisticsSeeSkewAndOutliveTheProcess(t *testing.T) {
	const rows = 5000
	store := openStore(t)
	w := openWorkers(t, store)
	tx := must(store.Begin(t.Context()))
	table := createFilled(t, w, tx, users(), rows)
	check(t, tx.Commit())
	w.catalog.Tracker(table.ID).Add(rows)
	w.close() // the count of changes is saved, though nothing was measured

	w = openWorkers(t, store)
	w.freshen(t.Context(), w.catalog.Tracker(table.ID), table)
	w.close()

	index := table.Indexes[0]
	statistics := openWorkers(t, store).catalog.Tracker(table.ID).Statistics()
	if statistics == nil || statistics.Rows != rows || statistics.Of(index).Distinct[0] != rows/10+1 {
		t.Fatalf("statistics are %+v", statistics)
	}
	estimate := func(name string) float64 {
		return statistics.Of(index).Estimate(kv.PrefixRange(index.Parts[0].Append(index.Prefix(), value.Text(name))), 10)
	}
	if common, rare := estimate("common"), estimate("rare20"); common < 4400 || common > 4600 || rare > 10 {
		t.Errorf("estimates are %v for 4500 rows and %v for one", common, rare)
	}
}

func TestADeposedPrimarysBackgroundWorkLogsNoFailure(t *testing.T) {
	store, _ := storeOfADeadProcess(t)
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		refuser := refusing(store, sqlerr.ErrFull) // which leaves the clean-up to be done
		w := must(startWorkers(refuser, slog.New(slog.NewTextHandler(&log, nil))))
		synctest.Wait()
		log.Reset()
		refuser.reason.Store(&sqlerr.ErrNotPrimary)
		before := refuser.asked.Load()
		time.Sleep(2 * logInterval)
		if w.close(); refuser.asked.Load() == before || log.Len() > 0 {
			t.Errorf("%d more transactions, and this log: %s", refuser.asked.Load()-before, &log)
		}
	})
}
