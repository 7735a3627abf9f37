package catalog

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// Background work is whatever no statement waits for: reclaiming dropped data, updating
// asynchronous indexes, refreshing statistics and cleaning up. A failure is logged and the
// work is tried again, since an open transaction or a full disk may be gone by then. A store
// that is read-only stays so, and that ends all work that writes.

const (
	retryDelay = time.Second
	// logInterval is the least time between two reports of failures of the same work.
	logInterval = time.Minute
)

// SetLogger names who hears of failures in the background. It may be nil.
func (c *Catalog) SetLogger(logger *slog.Logger) { c.logger.Store(logger) }

// isRefusal reports whether a sound store has declined to write.
func isRefusal(err error) bool {
	return errors.Is(err, sqlerr.ErrReadOnly) || errors.Is(err, sqlerr.ErrFull)
}

// report logs the outcome of some background work, if it is a failure that is worth telling.
func (c *Catalog) report(work string, err error) {
	logger := c.logger.Load()
	if err == nil || logger == nil || c.closing.Err() != nil || errors.Is(err, sqlerr.ErrReadOnly) {
		return
	}
	if last, ok := c.loggedAt.Load(work); !ok || time.Since(last.(time.Time)) >= logInterval {
		c.loggedAt.Store(work, time.Now())
		logger.Error("background work failed", "work", work, "error", err)
	}
}

// repeat does some work now and at each signal, until the catalog closes or the store proves read-only.
func (c *Catalog) repeat(name string, work func() error, wanted <-chan struct{}) {
	for !c.readOnly.Load() {
		err := guard(work)
		c.report(name, err)
		if err != nil {
			if !c.sleep(retryDelay) {
				return
			}
			continue
		}
		select {
		case <-c.closing.Done():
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

// sleep ends early, and reports false, if the catalog closes.
func (c *Catalog) sleep(d time.Duration) bool {
	select {
	case <-c.closing.Done():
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

// inBackground starts work, unless the catalog is closing.
func (c *Catalog) inBackground(work func()) {
	c.starting.Lock()
	defer c.starting.Unlock()
	if c.closing.Err() == nil {
		c.background.Go(work)
	}
}

// view calls read with the latest snapshot and its schema.
func (c *Catalog) view(read func(kv.Reader, *Schema) error) (err error) {
	defer sqlerr.Catch(&err)
	snapshot, err := c.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	schema, err := c.Schema(snapshot)
	if err != nil {
		return err
	}
	return read(snapshot, schema)
}

// update runs change in a transaction of its own.
func (c *Catalog) update(ctx context.Context, change func(kv.Tx) error) (err error) {
	defer func() {
		if errors.Is(err, sqlerr.ErrReadOnly) {
			c.readOnly.Store(true)
		}
	}()
	defer sqlerr.Catch(&err)
	tx, err := c.store.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Rollback()) }()
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}
