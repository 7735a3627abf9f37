package kvtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// The ledger is a counter, and a counted space with one entry for each step of it
// but those of the oldest half, which are deleted.
var (
	ledgerCounter = []byte("n")
	ledgerSpace   = []byte("s")
)

func ledgerKey(n int) []byte { return fmt.Appendf(nil, "s%08d", n) }

func readCounter(r kv.Reader) (int, error) {
	value, found, err := r.Get(ledgerCounter)
	if err != nil || !found {
		return 0, err
	}
	return strconv.Atoi(string(value))
}

// extendLedger adds steps in one transaction, which it commits or rolls back.
func extendLedger(ctx context.Context, store kv.Store, steps int, commit bool) error {
	tx, err := store.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // only reached with another error, or after the end
	n, err := readCounter(tx)
	for ; steps > 0 && err == nil; steps-- {
		err = cmp.Or(tx.Put(ledgerKey(n), nil), tx.Put(ledgerCounter, strconv.AppendInt(nil, int64(n+1), 10)))
		if n++; err == nil && n%2 == 0 {
			err = tx.Delete(ledgerKey(n/2 - 1))
		}
	}
	if err == nil && n%7 == 0 {
		err = auditLedger(ctx, tx)
	}
	if err != nil {
		return err
	}
	if commit {
		return tx.Commit()
	}
	return tx.Rollback()
}

func auditLedger(ctx context.Context, r kv.Reader) error {
	n, err := readCounter(r)
	if err != nil || n == 0 {
		return err
	}
	all := kv.PrefixRange(ledgerSpace)
	count, err := r.Count(ctx, ledgerSpace, all)
	if err != nil {
		return err
	}
	if count != int64(n-n/2) {
		return fmt.Errorf("%d entries at step %d", count, n)
	}
	for want, c := range map[int]kv.Cursor{
		n - 1 - int(count/3): r.ScanFrom(ctx, ledgerSpace, all, true, count/3),
		n / 2:                r.Scan(all, false),
	} {
		if !c.Next() || string(c.Key()) != string(ledgerKey(want)) {
			return cmp.Or(c.Err(), fmt.Errorf("found %q at step %d, want %q", c.Key(), n, ledgerKey(want)))
		}
		c.Close()
	}
	return nil
}

func auditSnapshot(ctx context.Context, store kv.Store) error {
	snapshot, err := store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return auditLedger(ctx, snapshot)
}

func concurrentSnapshotsSeeWholeCommits(f *fixture) {
	const writers, steps = 8, 5
	rounds := scaled(100)
	var writing, reading sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for round := range rounds {
				if round%25 == 0 {
					f.store.Forget(ledgerSpace) // so that counts are built beside writers
				}
				err := cmp.Or(extendLedger(f.Context(), f.store, round%10, false), extendLedger(f.Context(), f.store, steps, true))
				if err != nil {
					f.Error(err)
					return
				}
			}
		})
	}
	ctx, stop := context.WithCancel(f.Context())
	for range 2 {
		reading.Go(func() {
			for ctx.Err() == nil {
				if err := auditSnapshot(f.Context(), f.store); err != nil {
					f.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	stop()
	reading.Wait()

	last := f.snapshot()
	defer last.Close()
	n, err := readCounter(last)
	f.check(cmp.Or(err, auditLedger(f.Context(), last)))
	f.equal("counter", writers*rounds*steps, n)
}

func closeFailsWorkInFlight(f *fixture) {
	for range scaled(10) {
		var started, working sync.WaitGroup
		for worker := range 6 {
			work := func() error { return auditSnapshot(f.Context(), f.store) }
			if worker > 1 {
				work = func() error { return extendLedger(f.Context(), f.store, 10, worker > 2) }
			}
			started.Add(1)
			working.Go(func() {
				err := work()
				started.Done()
				for err == nil {
					err = work()
				}
				if !errors.Is(err, sqlerr.ErrClosed) {
					f.Errorf("work ended with %v, want ErrClosed", err)
				}
			})
		}
		started.Wait()
		f.check(f.store.Close())
		working.Wait()
		f.open()
		f.check(auditSnapshot(f.Context(), f.store))
	}
}
