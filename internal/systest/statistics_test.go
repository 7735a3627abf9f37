package systest

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// withoutRefreshes runs a test while all background work hangs, until it calls resume.
// The bubble's clock moves only if the test waits for something, and it must not.
func withoutRefreshes(t *testing.T, test func(t *testing.T, db *sett.DB, resume func())) {
	synctest.Test(t, func(t *testing.T) {
		store := &faultyStore{Store: must(local.Open(kv.Options{})), background: true}
		db := must(openOver(store))
		defer db.Close()
		synctest.Wait()
		resumed := make(chan struct{})
		store.setHook(func(string) error { <-resumed; return nil })
		resume := sync.OnceFunc(func() { close(resumed); synctest.Wait() })
		defer resume()
		test(t, db, resume)
	})
}

const loadedRows = 100_000

// loadOrders gives each customer ten orders. One order in a thousand has failed, and the others are paid.
func loadOrders(t *testing.T, r runner, key string) {
	exec(t, r, series+"INSERT INTO orders SELECT "+key+", i % (?1 / 10), i, iif(i % 1000 = 0, 'failed', 'paid'), 'note' FROM n", loadedRows)
}

// wantGoodPlans checks plans that are good only if the statistics know the orders' shape. The first is made with bounded work and no wait.
func wantGoodPlans(t *testing.T, db *sett.DB, r runner) {
	t.Helper()
	const notes = "SELECT note FROM orders WHERE "
	keys, start := db.Stats().KeysRead, time.Now()
	plan := explain(t, r, notes+"status = 'paid' AND customer = 7")
	if read := db.Stats().KeysRead - keys; read > 6000 || time.Since(start) > 0 {
		t.Errorf("planning read %d keys, and waited for %v", read, time.Since(start))
	}
	wantPlan(t, plan, "by_customer", "no by_status")
	wantPlan(t, explain(t, r, notes+"status = ?", "failed"), "by_status")
	wantPlan(t, explain(t, r, notes+"status = ?", "paid"), "Full scan")
	wantPlan(t, explain(t, r, notes+"customer BETWEEN 5000 AND 5005"), "by_customer")
	wantPlan(t, explain(t, r, notes+"customer > 5"), "Full scan")
	for condition, rows := range map[string]int{"status = 'paid'": loadedRows, "customer = (SELECT 7)": 10, "customer < 5000": loadedRows / 2} {
		plan := explain(t, r, notes+condition)
		if got := must(strconv.Atoi(regexp.MustCompile(`estimated rows=(\d+)`).FindStringSubmatch(plan)[1])); got < rows/2 || got > 2*rows {
			t.Errorf("%d rows have %s, but the plan is\n%s", rows, condition, plan)
		}
	}
}

const (
	makeOrders = "CREATE TABLE orders (id %s PRIMARY KEY, customer INTEGER, placed INTEGER, status TEXT, note TEXT) %s;"
	byCustomer = "CREATE INDEX by_customer ON orders (customer, placed);"
	byStatus   = "CREATE INDEX by_status ON orders (status);"
)

func TestAReadAfterALoadDoesNotWaitAndIsPlannedWell(t *testing.T) {
	for name, table := range map[string]struct{ keyType, key, options string }{
		"integer key": {"INTEGER", "i", ""},
		"text key":    {"TEXT", "printf('%08x', i * 2654435761 % 4294967296)", ""},
		"partitioned": {"INTEGER", "i", "PARTITION BY HASH (id) PARTITIONS 4"},
	} {
		t.Run(name, func(t *testing.T) {
			withoutRefreshes(t, func(t *testing.T, db *sett.DB, resume func()) {
				exec(t, db, fmt.Sprintf(makeOrders, table.keyType, table.options)+byCustomer+byStatus)
				loadOrders(t, db, table.key)
				wantGoodPlans(t, db, db)
				// The refresh then finds the 100 failed orders, which are too few for a sample, to be a value of their own.
				resume()
				wantPlan(t, explain(t, db, "SELECT id FROM orders INDEXED BY by_status WHERE status = (SELECT 'any')"), fmt.Sprint("rows=", loadedRows/2))
			})
		})
	}
}

func TestAReadAfterANewIndexDoesNotWaitAndIsPlannedWell(t *testing.T) {
	for _, script := range []string{"ANALYZE;" + byStatus, "ANALYZE; BEGIN;" + byStatus, byStatus} {
		withoutRefreshes(t, func(t *testing.T, db *sett.DB, _ func()) {
			conn := openConn(t, db)
			exec(t, conn, fmt.Sprintf(makeOrders, "INTEGER", "")+byCustomer)
			loadOrders(t, conn, "i")
			exec(t, conn, script)
			wantGoodPlans(t, db, conn)
		})
	}
}

func TestATransactionPlansWellForItsOwnLoadWithoutReadingItAll(t *testing.T) {
	withoutRefreshes(t, func(t *testing.T, db *sett.DB, _ func()) {
		mustDo(db.Update(t.Context(), func(tx *sett.Tx) error {
			exec(t, tx, fmt.Sprintf(makeOrders, "INTEGER", "")+byCustomer+byStatus)
			loadOrders(t, tx, "i")
			before := testhook.KeysRead(tx)
			wantGoodPlans(t, db, tx)
			if read := testhook.KeysRead(tx) - before; read > 6000 {
				t.Errorf("planning read %d keys", read)
			}
			return nil
		}))
	})
}

func TestAReadAfterALargeDeleteDoesNotStepOverTheDeletedKeys(t *testing.T) {
	withoutRefreshes(t, func(t *testing.T, db *sett.DB, _ func()) {
		exec(t, db, fmt.Sprintf(makeOrders, "INTEGER", "")+byCustomer)
		loadOrders(t, db, "i")
		exec(t, db, "ANALYZE; DELETE FROM orders")
		before := db.Stats().KeysRead
		wantRows(t, db, "SELECT note FROM orders WHERE customer = 7")
		if read := db.Stats().KeysRead - before; read > 100 {
			t.Errorf("it read %d keys", read)
		}
	})
}
