package catalog

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) kv.Store {
	store := must(local.Open(kv.Options{}))
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func openCatalog(t *testing.T, store kv.Store) *Catalog {
	c := must(Open(store))
	t.Cleanup(c.Close)
	return c
}

func users() *Table {
	return &Table{
		Object:  Object{Name: "users"},
		Columns: []Column{{ID: 1, Name: "id", Type: "INTEGER"}, {ID: 2, Name: "name", Type: "TEXT"}},
		Key:     []KeyPart{{Column: 0}},
		Indexes: []*Index{{Name: "by_name", Parts: []KeyPart{{Column: 1}}}},
	}
}

// createFilled stores the table with rows whose names are mostly "common".
func createFilled(t *testing.T, c *Catalog, tx kv.Tx, definition *Table, rows int) *Table {
	edit := must(c.Edit(tx))
	table := must(edit.PutTable(definition))
	check(t, edit.Finish())
	var entry layout.Entry
	for id := range rows {
		name := "common"
		if id%10 == 0 {
			name = fmt.Sprint("rare", id)
		}
		for _, index := range table.AllIndexes() {
			index.Encode(&entry, []value.Value{value.Int(int64(id)), value.Text(name)})
			check(t, tx.Put(entry.Key, entry.Record))
		}
	}
	return table
}

func keysIn(r kv.Reader, span kv.Range) (n int) {
	cursor := r.Scan(span, false)
	defer cursor.Close()
	for cursor.Next() {
		n++
	}
	return n
}

func waitForEmpty(t *testing.T, store kv.Store, spans ...kv.Range) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for len(spans) > 0 {
		check(t, ctx.Err())
		snapshot := must(store.Snapshot())
		if keysIn(snapshot, spans[0]) == 0 {
			spans = spans[1:]
		}
		snapshot.Close()
		time.Sleep(time.Millisecond)
	}
}

func TestEntriesAreLaidOutAsDocumented(t *testing.T) {
	store := openStore(t)
	c := openCatalog(t, store)
	tx := must(store.Begin(t.Context()))
	defer func() { check(t, tx.Rollback()) }()
	var got []string
	for _, index := range createFilled(t, c, tx, users(), 0).AllIndexes() {
		var entry layout.Entry
		index.Encode(&entry, []value.Value{value.Int(7), value.Text("ann")})
		got = append(got, fmt.Sprintf("% x = % x", entry.Key, entry.Record))
	}
	if diff := cmp.Diff([]string{"40 1a 07 00 = 2b 03 61 6e 6e", "41 30 61 6e 6e 00 1a 07 00 = "}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRollbackUndoesTheSchemaButNeverReusesANumber(t *testing.T) {
	store := openStore(t)
	c := openCatalog(t, store)
	versions, spaces := map[uint64]bool{}, map[Space]bool{}
	for range 300 { // past the one-byte prefixes
		tx := must(store.Begin(t.Context()))
		if must(c.Schema(tx)).Table(Main, "users") != nil {
			t.Fatal("a table outlived its rollback")
		}
		table := createFilled(t, c, tx, users(), 0)
		version := must(c.Schema(tx)).Version
		if versions[version] || spaces[table.ID] || spaces[table.Indexes[0].Space] {
			t.Fatalf("version %d or space %d came twice", version, table.ID)
		}
		versions[version], spaces[table.ID], spaces[table.Indexes[0].Space] = true, true, true
		check(t, tx.Rollback())
	}
	for a := range spaces {
		for b := range spaces {
			if a != b && strings.HasPrefix(string(a.Prefix()), string(b.Prefix())) {
				t.Fatalf("space %d lies inside space %d", a, b)
			}
		}
	}
}

func TestDroppedKeysGoInTheBackgroundButStayForOlderSnapshots(t *testing.T) {
	const rows = 2*reclaimBatch + 1
	for _, restart := range []bool{false, true} {
		store := openStore(t)
		c := openCatalog(t, store)
		tx := must(store.Begin(t.Context()))
		table := createFilled(t, c, tx, users(), rows)
		check(t, tx.Commit())
		before := must(store.Snapshot())
		if restart {
			c.Close() // so that the drop is left to the next Open
		}

		tx = must(store.Begin(t.Context()))
		edit := must(c.Edit(tx))
		check(t, edit.DropTable(table))
		check(t, edit.Finish())
		check(t, tx.Commit())
		if restart {
			openCatalog(t, store)
		}
		waitForEmpty(t, store, table.Rows.Span(), table.Indexes[0].Span(), layout.Retired.Span())
		if n := keysIn(before, table.Rows.Span()); n != rows {
			t.Errorf("an older snapshot sees %d rows, want %d", n, rows)
		}
		before.Close()
	}
}

func TestOpenDropsTheTemporaryTablesOfADeadProcess(t *testing.T) {
	store := openStore(t)
	c := openCatalog(t, store)
	definition := users()
	definition.Owner = 1
	tx := must(store.Begin(t.Context()))
	table := createFilled(t, c, tx, definition, 10)
	check(t, tx.Commit())
	c.Close()

	openCatalog(t, store)
	waitForEmpty(t, store, table.Rows.Span(), layout.Objects.Span())
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	store := openStore(t)
	tx := must(store.Begin(t.Context()))
	check(t, putRecord(tx, layout.Header.Prefix(), header{Format: formatVersion + 1}))
	check(t, tx.Commit())
	if _, err := Open(store); err == nil || !strings.Contains(err.Error(), fmt.Sprint("format version ", formatVersion+1)) {
		t.Errorf("Open gave %v", err)
	}
}

func TestStatisticsSeeSkewAndOutliveTheProcess(t *testing.T) {
	const rows = 5000
	store := openStore(t)
	c := openCatalog(t, store)
	tx := must(store.Begin(t.Context()))
	table := createFilled(t, c, tx, users(), rows)
	check(t, tx.Commit())
	c.Tally(table.ID).Add(rows)
	c.Close() // the count of changes is saved, though nothing was measured

	c = openCatalog(t, store)
	c.Freshen(t.Context(), c.Tally(table.ID), table)
	c.Close()

	index := table.Indexes[0]
	statistics := openCatalog(t, store).Tally(table.ID).Statistics()
	if statistics == nil || statistics.Rows != rows || statistics.Of(index).Distinct[0] != rows/10+1 {
		t.Fatalf("statistics are %+v", statistics)
	}
	estimate := func(name string) float64 {
		return statistics.Of(index).Estimate(kv.PrefixRange(index.Parts[0].Append(index.Prefix(), value.Text(name))), 10)
	}
	if common, rare := estimate("common"), estimate("rare20"); common < 4400 || common > 4600 || rare > 10 {
		t.Errorf("estimates are %v for 4500 rows and %v for one", common, rare)
	}
}
