package catalog

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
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
func storeOfADeadProcess(t *testing.T) (kv.Store, *Table) {
	store := openStore(t)
	c := openCatalog(t, store)
	c.Close()
	definition := users()
	definition.Owner = c.NewSession()
	tx := must(store.Begin(t.Context()))
	table := createFilled(t, c, tx, definition, 10)
	check(t, putRecord(tx, layout.Building.KeyOf(100), Space(100)))
	check(t, retire(tx, 101))
	check(t, tx.Commit())
	return store, table
}

func TestAStoreThatRefusesWritesOpensAndHidesWhatADeadProcessLeft(t *testing.T) {
	for _, reason := range []error{sqlerr.ErrReadOnly, sqlerr.ErrFull} {
		store, _ := storeOfADeadProcess(t)
		c := openCatalog(t, refusing(store, reason))
		snapshot := must(store.Snapshot())
		if must(c.Schema(snapshot)).For(c.NewSession()).Table(Anywhere, "users") != nil {
			t.Errorf("%v: a new session sees a dead one's table", reason)
		}
		snapshot.Close()
		openCatalog(t, refusing(openStore(t), reason)) // an empty store, which has no header
	}
}

func TestTheCleanUpIsRetriedOnceTheDiskHasRoom(t *testing.T) {
	store, table := storeOfADeadProcess(t)
	full := refusing(store, sqlerr.ErrFull)
	openCatalog(t, full)
	full.reason.Store(new(error))
	waitForEmpty(t, store, table.Rows.Span(), layout.Objects.Span(), layout.Building.Span(), layout.Retired.Span())
}

func TestRefusedBackgroundWorkNeitherSpinsNorFloodsTheLog(t *testing.T) {
	const workers, seconds = 3, 59
	for reason, most := range map[error]struct{ asked, logged int }{
		sqlerr.ErrReadOnly: {asked: 1},
		sqlerr.ErrFull:     {asked: workers * (seconds + 2), logged: workers},
	} {
		store, _ := storeOfADeadProcess(t)
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			refuser := refusing(store, reason)
			c := must(Open(refuser))
			c.SetLogger(slog.New(slog.NewTextHandler(&log, nil)))
			for range 1000 {
				c.DropTemporary(c.NewSession())
			}
			time.Sleep(seconds * time.Second)
			before := time.Now()
			if c.Close(); time.Since(before) > 0 {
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
	c := openCatalog(t, store)
	tx := must(store.Begin(t.Context()))
	c.Tally(createFilled(t, c, tx, users(), 500).ID).Add(500)
	check(t, tx.Commit())
	c.Close()

	counted := refusing(store, nil)
	openCatalog(t, counted).Close()
	if asked := counted.asked.Load(); asked != 0 {
		t.Errorf("it began %d", asked)
	}
}

func TestAFullDiskDoesNotThrottleAWriter(t *testing.T) {
	c := openCatalog(t, refusing(openStore(t), sqlerr.ErrFull))
	c.Posted(map[Space]int64{layout.FirstUserSpace: 2 * MaxBacklog})
	check(t, c.Throttle(t.Context()))
}
