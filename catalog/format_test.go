package catalog

import (
	"testing"

	"github.com/settdb/sett/kv"
)

func TestOnlyALastingTriggerRaisesTheFormat(t *testing.T) {
	for owner, want := range map[Session]int{0: 2, 7: 1} {
		store := openStore(t)
		c := must(loadCatalog(store))
		tx := must(store.Begin(t.Context()))
		edit := must(c.Edit(tx))
		check(t, edit.PutTrigger(Trigger{Object: Object{Name: "g", Owner: owner}, On: must(edit.PutTable(users())).ID}))
		check(t, edit.Finish())
		if got := must(readHeader(tx)).Format; got != want {
			t.Errorf("with the owner %d the format is %d, want %d", owner, got, want)
		}
		check(t, tx.Rollback())
	}
}

func TestFormatRisesWithTheTransactionThatNeedsIt(t *testing.T) {
	store := openStore(t)
	c := must(loadCatalog(store))
	formatAfter := func(end func(kv.Tx) error, change func(*Edit) error) int {
		tx := must(store.Begin(t.Context()))
		edit := must(c.Edit(tx))
		check(t, change(edit))
		check(t, edit.Finish())
		check(t, end(tx))
		snapshot := must(store.Snapshot())
		defer snapshot.Close()
		return must(readHeader(snapshot)).Format
	}
	var stored *Table
	put := func(name string, newer bool) func(*Edit) error {
		return func(edit *Edit) (err error) {
			table := users()
			table.Name, table.Indexes[0].Name, table.Indexes[0].NewerSQL = name, "by_"+name, newer
			stored, err = edit.PutTable(table)
			return err
		}
	}
	for _, step := range []struct {
		name   string
		end    func(kv.Tx) error
		change func(*Edit) error
		want   int
	}{
		{"a plain table", kv.Tx.Commit, put("plain", false), 1},
		{"a newer index, rolled back", kv.Tx.Rollback, put("undone", true), 1},
		{"another plain table", kv.Tx.Commit, put("other", false), 1},
		{"a newer index", kv.Tx.Commit, put("newer", true), 2},
		{"its drop", kv.Tx.Commit, func(edit *Edit) error { return edit.DropTable(stored) }, 2},
	} {
		if got := formatAfter(step.end, step.change); got != step.want {
			t.Errorf("after %s the format is %d, want %d", step.name, got, step.want)
		}
	}
}
