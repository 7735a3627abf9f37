package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// workers does the work that no statement waits for. Three goroutines run for as long as the engine: one
// applies events to asynchronous indexes (applier.go), one deletes the keys of dropped tables and indexes
// (reclaim.go), and one drops what ended sessions and builds have left (cleanup.go). A goroutine is also
// started for each refresh of a table's statistics (statistics.go), and one for the sweeper (sweeper.go). The catalog supplies the single steps,
// and this type decides when they run and in which transactions.
//
// Each worker writes in short, ordinary transactions, and what remains to be done can be found in the store.
// So it may be stopped or killed at any moment, and the next Open carries on. For example, DROP TABLE only
// records that the table's keys are to go, and the record goes with the last of them.
//
// A failure is logged and the work is tried again, since an open transaction or a full disk may be gone by
// then. A store that is read-only stays so, and that ends all work that writes.
type workers struct {
	store   kv.Store
	catalog *catalog.Catalog

	backlog backlog
	posted  chan struct{} // signals new events for the applier

	leftovers    leftovers
	newLeftovers chan struct{}

	logger   *slog.Logger // may be nil
	loggedAt sync.Map     // the name of some work, to the time.Time when its failure was last logged
	readOnly atomic.Bool  // the store has said that it takes no writes

	closing    context.Context
	stop       context.CancelFunc
	starting   sync.Mutex // orders new work against close
	background sync.WaitGroup
}

// startWorkers loads the catalog of a store, or starts one in an empty store. It writes only to start
// one, or to clean up after a process that died, and succeeds even if the store refuses that.
func startWorkers(store kv.Store, logger *slog.Logger) (*workers, error) {
	w := &workers{store: store, catalog: catalog.New(), logger: logger, posted: make(chan struct{}, 1), newLeftovers: make(chan struct{}, 1)}
	w.closing, w.stop = context.WithCancel(context.Background())
	err := w.view(w.load)
	if err == nil {
		err = w.cleanUp()
	}
	if err != nil && !isRefusal(err) {
		w.stop()
		return nil, err
	}
	w.background.Go(func() {
		retired := make(chan struct{}, 1)
		defer store.Watch(layout.Retired.Prefix(), retired)()
		w.repeat("reclaiming dropped data", func() error {
			_, err := w.reclaimRetired(w.closing, reclaimRest)
			return err
		}, retired)
	})
	w.background.Go(func() { w.repeat("updating asynchronous indexes", w.applyAll, w.posted) })
	w.background.Go(func() { w.repeat("cleaning up", w.cleanUp, w.newLeftovers) })
	return w, nil
}

// load reads what is kept in memory, and finds the work that an earlier process has left.
func (w *workers) load(r kv.Reader, schema *catalog.Schema) error {
	if err := w.catalog.Load(r, schema); err != nil {
		return err
	}
	owners, due, err := catalog.FindLeftovers(r, schema)
	if due {
		w.leftovers.add(owners...)
	}
	return errors.Join(err, w.backlog.load(r, schema))
}

// close stops the work and saves the statistics. It leaves the store open.
func (w *workers) close() {
	w.starting.Lock()
	w.stop()
	w.starting.Unlock()
	w.background.Wait()
	w.saveStatistics()
}

const (
	retryDelay = time.Second
	// logInterval is the least time between two reports of failures of the same work.
	logInterval = time.Minute
)

// isRefusal reports whether a sound store has declined to write.
func isRefusal(err error) bool {
	return errors.Is(err, sqlerr.ErrReadOnly) || errors.Is(err, sqlerr.ErrFull)
}

// report logs the outcome of some background work, if it is a failure that is worth telling.
func (w *workers) report(work string, err error) {
	if err == nil || w.logger == nil || w.closing.Err() != nil || errors.Is(err, sqlerr.ErrReadOnly) {
		return
	}
	if errors.Is(err, sqlerr.ErrNotPrimary) { // the change of role is logged, and the next primary does the work
		return
	}
	if last, ok := w.loggedAt.Load(work); !ok || time.Since(last.(time.Time)) >= logInterval {
		w.loggedAt.Store(work, time.Now())
		w.logger.Error("background work failed", "work", work, "error", err)
	}
}

// repeat does some work now and at each signal, until the engine closes or the store proves read-only.
func (w *workers) repeat(name string, work func() error, wanted <-chan struct{}) {
	for !w.readOnly.Load() {
		err := guard(work)
		w.report(name, err)
		if err != nil {
			if !w.sleep(retryDelay) {
				return
			}
			continue
		}
		select {
		case <-w.closing.Done():
			return
		case <-wanted:
		}
	}
}

// signal asks a worker for one more round. Its channel has room for one, so requests merge.
func signal(worker chan<- struct{}) {
	select {
	case worker <- struct{}{}:
	default:
	}
}

// sleep ends early, and reports false, if the engine closes.
func (w *workers) sleep(d time.Duration) bool {
	select {
	case <-w.closing.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// guard keeps a panic in the background from ending the user's process.
func guard(work func() error) (err error) {
	defer sqlerr.Catch(&err)
	return work()
}

// inBackground starts work, unless the engine is closing.
func (w *workers) inBackground(work func()) {
	w.starting.Lock()
	defer w.starting.Unlock()
	if w.closing.Err() == nil {
		w.background.Go(work)
	}
}

// view calls read with the latest snapshot and its schema.
func (w *workers) view(read func(kv.Reader, *catalog.Schema) error) (err error) {
	defer sqlerr.Catch(&err)
	snapshot, err := w.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	schema, err := w.catalog.Schema(snapshot)
	if err != nil {
		return err
	}
	return read(snapshot, schema)
}

// update runs change in a transaction of its own.
func (w *workers) update(ctx context.Context, change func(kv.Tx) error) (err error) {
	defer func() {
		if errors.Is(err, sqlerr.ErrReadOnly) {
			w.readOnly.Store(true)
		}
	}()
	defer sqlerr.Catch(&err)
	tx, err := w.store.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Rollback()) }()
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}
