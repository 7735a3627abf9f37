package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A scanCountingStore counts the scans of its transactions, and can refuse their commits.
type scanCountingStore struct {
	kv.Store
	scans atomic.Int64
	full  atomic.Bool
}

type scanCountingTx struct {
	kv.Tx
	store *scanCountingStore
}

func (s *scanCountingStore) Begin(ctx context.Context) (kv.Tx, error) {
	tx, err := s.Store.Begin(ctx)
	return scanCountingTx{tx, s}, err
}

func (tx scanCountingTx) Scan(r kv.Range, reverse bool) kv.Cursor {
	tx.store.scans.Add(1)
	return tx.Tx.Scan(r, reverse)
}

func (tx scanCountingTx) Commit() error {
	if tx.store.full.Load() {
		return sqlerr.ErrFull
	}
	return tx.Tx.Commit()
}

// postBesideIdleIndexes makes many asynchronous indexes, and returns the one for which an event waits.
func postBesideIdleIndexes(t *testing.T, w *workers, store kv.Store) *catalog.Index {
	definition := users()
	definition.Indexes = nil
	for i := range 200 {
		definition.Indexes = append(definition.Indexes, &catalog.Index{Name: fmt.Sprint("x", i), Parts: []catalog.KeyPart{{Column: 1}}, Async: true})
	}
	tx := must(store.Begin(t.Context()))
	index := createFilled(t, w, tx, definition, 0).Indexes[7]
	var entry, event layout.Entry
	index.Encode(&entry, []value.Value{value.Int(1), value.Text("ann")})
	index.Outbox.Rows.Encode(&event, []value.Value{value.Int(1), value.Text("insert"), value.Null, catalog.EntryAsEvent(&entry)})
	check(t, tx.Put(event.Key, event.Record))
	check(t, catalog.SetLastEvent(tx, index.Outbox, 1))
	check(t, tx.Commit())
	w.notePosted(map[catalog.Space]int64{index.Space: 1})
	return index
}

func TestTheApplierLooksOnlyAtIndexesThatHaveEvents(t *testing.T) {
	store := &scanCountingStore{Store: openStore(t)}
	index := postBesideIdleIndexes(t, openWorkers(t, store), store)
	waitForEmpty(t, store, index.Outbox.Rows.Span())
	if scans := store.scans.Load(); scans > 4 {
		t.Errorf("one event took %d scans", scans)
	}
}

func TestEventsWaitAgainAfterARefusedCommitAndAfterReopening(t *testing.T) {
	store := &scanCountingStore{Store: openStore(t)}
	w := openWorkers(t, store)
	w.close() // so that the test is the only applier
	index := postBesideIdleIndexes(t, w, store)
	store.full.Store(true)
	if err := w.catchUp(t.Context(), index, 1); !isRefusal(err) || w.backlog.total.Load() != 1 {
		t.Errorf("catching up gave %v, and left a count of %d", err, w.backlog.total.Load())
	}
	store.full.Store(false)
	openWorkers(t, store)
	waitForEmpty(t, store, index.Outbox.Rows.Span())
}
