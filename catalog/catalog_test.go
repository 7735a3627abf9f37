package catalog

import (
	"fmt"
	"strings"
	"testing"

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

func loadCatalog(store kv.Store) (*Catalog, error) {
	snapshot := must(store.Snapshot())
	defer snapshot.Close()
	c := New()
	schema, err := c.Schema(snapshot)
	if err != nil {
		return nil, err
	}
	return c, c.Load(snapshot, schema)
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

func TestEntriesAreLaidOutAsDocumented(t *testing.T) {
	store := openStore(t)
	c := must(loadCatalog(store))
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
	c := must(loadCatalog(store))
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

func TestNewerFormatIsRefusedByName(t *testing.T) {
	store := openStore(t)
	tx := must(store.Begin(t.Context()))
	check(t, putRecord(tx, layout.Header.Prefix(), header{Format: latestFormat + 1}))
	check(t, tx.Commit())
	if _, err := loadCatalog(store); err == nil || !strings.Contains(err.Error(), fmt.Sprint("format version ", latestFormat+1)) {
		t.Errorf("Open gave %v", err)
	}
}
