// Package kvtest checks that a kv.Store keeps the interface's promises.
//
//	func TestConformance(t *testing.T) {
//		kvtest.Run(t, kvtest.Subject{Open: local.Open, Options: kv.Options{SpillBytes: 1000}})
//	}
//
// This package is the engine's inside and may change.
package kvtest

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/kv"
)

// A Subject is an implementation and one way to configure it.
type Subject struct {
	Open    func(kv.Options) (kv.Store, error)
	Options kv.Options
	// OnDisk gives each test a new folder, and has it reopen the store now and then.
	OnDisk bool
}

// Run runs the whole suite.
func Run(t *testing.T, subject Subject) {
	for _, test := range []struct {
		name string
		run  func(*fixture)
	}{
		{"RandomOperationsMatchTheModel", randomOperationsMatchTheModel},
		{"ConcurrentSnapshotsSeeWholeCommits", concurrentSnapshotsSeeWholeCommits},
		{"ReadsMatchDirectOnesBesideWriters", readsMatchDirectOnesBesideWriters},
		{"BadKeysAreRefused", badKeysAreRefused},
		{"EndedReadersFail", endedReadersFail},
		{"WaitingWriterObeysItsContext", waitingWriterObeysItsContext},
		{"OnlyAnIdleTransactionMakesOthersBusy", onlyAnIdleTransactionMakesOthersBusy},
		{"WatchSignalsVisiblePutsAndClose", watchSignalsVisiblePutsAndClose},
		{"LoadedKeysShowWhereverReadersHaveBeen", loadedKeysShowWhereverReadersHaveBeen},
		{"ALoadCorrectsAnEarlierOneAndNeedsNoTurn", aLoadCorrectsAnEarlierOneAndNeedsNoTurn},
		{"CloseFailsWorkInFlight", closeFailsWorkInFlight},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := &fixture{T: t, subject: subject}
			if subject.OnDisk {
				f.subject.Options.Dir = t.TempDir()
			}
			f.open()
			defer func() { f.check(f.store.Close()) }()
			test.run(f)
		})
	}
}

type fixture struct {
	*testing.T
	subject Subject
	store   kv.Store
}

func (f *fixture) open() {
	var err error
	f.store, err = f.subject.Open(f.subject.Options)
	f.check(err)
}

func (f *fixture) reopen() {
	f.check(f.store.Close())
	f.open()
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, want, got any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (f *fixture) begin() kv.Tx {
	f.Helper()
	tx, err := f.store.Begin(f.Context())
	f.check(err)
	return tx
}

func (f *fixture) snapshot() kv.Snapshot {
	f.Helper()
	snapshot, err := f.store.Snapshot()
	f.check(err)
	return snapshot
}

// commit puts keys with empty values in a transaction of their own.
func (f *fixture) commit(keys ...string) {
	f.Helper()
	tx := f.begin()
	for _, key := range keys {
		f.check(tx.Put([]byte(key), nil))
	}
	f.check(tx.Commit())
}

// scaled shrinks a number of rounds for -short.
func scaled(rounds int) int {
	if testing.Short() {
		return rounds / 5
	}
	return rounds
}
