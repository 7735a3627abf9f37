package kvtest

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// fails expects an error, which is target unless that is nil.
func (f *fixture) fails(what string, err, target error) {
	f.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		f.Fatalf("%s: got error %v, want %v", what, err, target)
	}
}

func badKeysAreRefused(f *fixture) {
	tx := f.begin()
	longest := bytes.Repeat([]byte{0xff}, kv.MaxKeySize)
	tooLong := append(bytes.Clone(longest), 0)
	f.fails("Put of a long key", tx.Put(tooLong, nil), kv.ErrKeyTooLong)
	f.fails("Delete of a long key", tx.Delete(tooLong), kv.ErrKeyTooLong)
	for _, key := range [][]byte{nil, {1}, {kv.MinKeyByte - 1, 'a'}} {
		f.fails("Put of a low key", tx.Put(key, nil), nil)
		f.fails("Delete of a low key", tx.Delete(key), nil)
		_, _, err := tx.Get(key)
		f.fails("Get of a low key", err, nil)
	}
	f.fails("Scan without an end", tx.Scan(kv.Range{Start: []byte("a")}, false).Err(), nil)

	f.check(tx.Put(longest, make([]byte, 1<<20)))
	f.check(tx.Commit())
	snapshot := f.snapshot()
	defer snapshot.Close()
	for _, reverse := range []bool{false, true} {
		c := snapshot.Scan(kv.Range{End: bytes.Repeat(longest, 3)}, reverse)
		f.equal("a scan of everything finds the one key", true, c.Next() && bytes.Equal(c.Key(), longest) && !c.Next())
	}
	_, found, err := snapshot.Get(bytes.Repeat(longest, 3))
	f.check(err)
	f.equal("found a long key", false, found)
}

func endedReadersFail(f *fixture) {
	f.commit("a1", "a2")
	all := kv.PrefixRange([]byte("a"))
	expectEnd := func(r kv.Reader, end func(), target error) {
		f.Helper()
		c := r.Scan(all, false)
		f.equal("Next before the end", true, c.Next())
		end()
		_, err := c.Value()
		f.fails("Value", err, target)
		f.equal("Next after the end", false, c.Next())
		f.fails("the cursor", c.Err(), target)
		c.Close()
		c.Close()
		_, _, err = r.Get([]byte("a1"))
		f.fails("Get", err, target)
		_, err = r.Count(f.Context(), all.Start, all)
		f.fails("Count", err, target)
		f.fails("Scan", r.Scan(all, true).Err(), target)
	}
	snapshot := f.snapshot()
	expectEnd(snapshot, snapshot.Close, nil)
	snapshot.Close()

	tx := f.begin()
	view := tx.View()
	expectEnd(view, view.Close, nil)
	released := tx.Savepoint()
	tx.Release(released)
	tx.Savepoint()
	f.fails("RollbackTo a released savepoint", tx.RollbackTo(released), nil)
	expectEnd(tx.View(), func() { f.check(tx.Commit()) }, sqlerr.ErrTxDone)
	f.fails("Put", tx.Put([]byte("a3"), nil), sqlerr.ErrTxDone)
	f.fails("a second Commit", tx.Commit(), sqlerr.ErrTxDone)
	f.check(tx.Rollback())

	tx = f.begin()
	expectEnd(f.snapshot(), func() { f.check(f.store.Close()) }, sqlerr.ErrClosed)
	f.fails("Commit", tx.Commit(), sqlerr.ErrClosed)
	_, err := f.store.Snapshot()
	f.fails("Snapshot", err, sqlerr.ErrClosed)
	_, err = f.store.Begin(f.Context())
	f.fails("Begin", err, sqlerr.ErrClosed)
}

func (f *fixture) beginWithin(limit time.Duration) error {
	ctx, cancel := context.WithTimeout(f.Context(), limit)
	defer cancel()
	tx, err := f.store.Begin(ctx)
	if err != nil {
		return err
	}
	return tx.Rollback()
}

func waitingWriterObeysItsContext(f *fixture) {
	tx := f.begin()
	f.fails("Begin", f.beginWithin(time.Millisecond), context.DeadlineExceeded)
	f.check(tx.Rollback())
	f.commit("a")
}

func onlyAnIdleTransactionMakesOthersBusy(f *fixture) {
	f.subject.Options.BusyTimeout = time.Millisecond
	f.reopen()
	tx := f.begin()
	f.fails("Begin behind a busy writer", f.beginWithin(20*time.Millisecond), context.DeadlineExceeded)
	tx.SetIdle(true)
	err := f.beginWithin(time.Minute)
	f.fails("Begin behind an idle writer", err, sqlerr.ErrBusy)
	f.equal("the error names the cause", true, strings.Contains(err.Error(), "left open"))
	f.check(tx.Commit())

	next := f.begin()
	tx.SetIdle(true) // it has ended, so this is not about next
	f.fails("Begin behind the next writer", f.beginWithin(20*time.Millisecond), context.DeadlineExceeded)
	f.check(next.Rollback())
}

func watchSignalsVisiblePutsAndClose(f *fixture) {
	wake, stopped := make(chan struct{}, 1), make(chan struct{}, 1)
	defer f.store.Watch([]byte("q"), wake)()
	f.store.Watch([]byte("q"), stopped)()

	f.commit("p", "r")
	tx := f.begin()
	f.check(tx.Put([]byte("q1"), nil))
	f.equal("signals before the commit", 0, len(wake))
	f.check(tx.Commit())
	f.commit("q2") // finds the channel full
	<-wake

	tx = f.begin()
	f.check(tx.Put([]byte("q3"), nil))
	f.check(tx.Put([]byte("r"), make([]byte, 6<<20)))
	f.check(tx.Commit())
	<-wake

	f.check(f.store.Close())
	<-wake
	f.equal("signals after stop", 0, len(stopped))
}
