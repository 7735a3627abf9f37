package systest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// A waiverLog is a store that notes, for each commit, whether it waived its sync.
type waiverLog struct {
	kv.Store
	mu     sync.Mutex
	waived []bool
}

type loggedTx struct {
	kv.Tx
	log    *waiverLog
	waived bool
}

func (l *waiverLog) Begin(ctx context.Context) (kv.Tx, error) {
	tx, err := l.Store.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return &loggedTx{Tx: tx, log: l}, nil
}

// take returns the notes since its last call.
func (l *waiverLog) take() (waived []bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	waived, l.waived = l.waived, nil
	return waived
}

func (tx *loggedTx) WaiveSync() {
	tx.waived = true
	tx.Tx.WaiveSync()
}

func (tx *loggedTx) Commit() error {
	tx.log.mu.Lock()
	tx.log.waived = append(tx.log.waived, tx.waived)
	tx.log.mu.Unlock()
	return tx.Tx.Commit()
}

func TestOnlyTheTransactionThatAsksWaivesItsSync(t *testing.T) {
	log := &waiverLog{Store: must(local.Open(kv.Options{}))}
	db := must(testhook.OpenOver(log)).(*sett.DB)
	defer db.Close()
	pool := db.SQL()
	defer pool.Close()
	pool.SetMaxOpenConns(1)
	exec(t, db, "CREATE TABLE t (x)")

	const insert = "INSERT INTO t VALUES (1)"
	plain, waiving := t.Context(), sett.WithoutSync(t.Context())
	run := func(ctx context.Context, script string) func() error {
		return func() error { _, err := pool.ExecContext(ctx, script); return err }
	}
	inTx := func(begin, statement context.Context, end func(*sql.Tx) error) func() error {
		return func() error {
			tx := must(pool.BeginTx(begin, nil))
			_, err := tx.ExecContext(statement, insert)
			return errors.Join(err, end(tx))
		}
	}
	for _, c := range []struct {
		name string
		work func() error
		want []bool
	}{
		{"a statement", run(waiving, insert), []bool{true}},
		{"a command", run(waiving, "ZADD hits 1 ann"), []bool{true}},
		{"a blocking pop", run(waiving, "BZPOPMIN hits 1"), []bool{true}},
		{"a script", run(waiving, insert+"; BEGIN; "+insert+"; COMMIT"), []bool{true, true}},
		{"SQL", run(plain, insert+"; BEGIN WITHOUT SYNC; "+insert+"; COMMIT; "+insert), []bool{false, true, false}},
		{"SQL that rolls back", run(plain, "BEGIN WITHOUT SYNC; "+insert+"; ROLLBACK"), nil},
		{"SQLite's pragma", run(plain, "PRAGMA synchronous = OFF; "+insert), []bool{false}},
		{"BeginTx", inTx(waiving, plain, (*sql.Tx).Commit), []bool{true}},
		{"BeginTx that rolls back", inTx(waiving, plain, (*sql.Tx).Rollback), nil},
		{"a statement within a transaction", inTx(plain, waiving, (*sql.Tx).Commit), []bool{false}},
		{"a handle", func() error { return db.SortedSet("hits").Add(waiving, "bob", 1) }, []bool{true}},
		{"Update", func() error {
			return db.Update(waiving, func(tx *sett.Tx) error { return tx.SortedSet("hits").Add(plain, "bob", 2) })
		}, []bool{true}},
	} {
		log.take()
		if err := errors.Join(c.work(), run(plain, insert)()); err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		if got, want := log.take(), slices.Concat(c.want, []bool{false}); !slices.Equal(got, want) {
			t.Errorf("%s, and then a plain write on the same connection: the commits waived %v, want %v", c.name, got, want)
		}
	}
}
