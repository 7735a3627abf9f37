package sett

import (
	"errors"
	"strings"
	"testing"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// These tests reach below SQL, which has no way to damage a database.
func TestIntegrityCheckReportsDamage(t *testing.T) {
	entry := func(index *catalog.Index, id int64, name string, age int64) (e layout.Entry) {
		index.Encode(&e, []value.Value{value.Int(id), value.Text(name), value.Int(age)})
		return e
	}
	put := func(tx kv.Tx, e layout.Entry) error { return tx.Put(e.Key, e.Record) }
	for want, damage := range map[string]func(tx kv.Tx, rows, byName, byAge *catalog.Index) error{
		"row (id = 2) of users is missing from index by_name": func(tx kv.Tx, _, byName, _ *catalog.Index) error {
			return tx.Delete(entry(byName, 2, "bo", 40).Key)
		},
		"index by_name has an entry for row (id = 9) of users, which does not exist": func(tx kv.Tx, _, byName, _ *catalog.Index) error {
			return put(tx, entry(byName, 9, "cy", 0))
		},
		"index by_name has a stale entry for row (id = 2)": func(tx kv.Tx, _, byName, _ *catalog.Index) error {
			return put(tx, entry(byName, 2, "old", 0))
		},
		"row (id = 2) of users has a wrong entry in index by_name": func(tx kv.Tx, _, byName, _ *catalog.Index) error {
			return put(tx, entry(byName, 2, "BO", 0))
		},
		"row (id = 2) of users fails CHECK age > 0": func(tx kv.Tx, rows, _, _ *catalog.Index) error {
			return put(tx, entry(rows, 2, "bo", -1))
		},
		"of users cannot be decoded": func(tx kv.Tx, rows, _, _ *catalog.Index) error {
			return tx.Put(entry(rows, 2, "bo", 40).Key, []byte{0x2b, 0x7f})
		},
		"ranked index by_age counts": func(tx kv.Tx, _, _, byAge *catalog.Index) error {
			return put(tx, entry(byAge, 2, "bo", 40)) // a second time, which the counts take for a new key
		},
	} {
		db, err := Open(":memory:")
		if err != nil {
			t.Fatal(err)
		}
		report := func() (faults string) {
			rows, err := db.Query(t.Context(), "PRAGMA integrity_check")
			if err != nil {
				t.Fatal(err)
			}
			for row, err := range rows.All() {
				if err != nil {
					t.Fatal(err)
				}
				faults += row.values[0].Text() + "\n"
			}
			return faults
		}
		_, err = db.Exec(t.Context(), `CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, age INT CHECK (age > 0));
			CREATE INDEX by_name ON users (name); CREATE INDEX by_age ON users (age) RANKED;
			INSERT INTO users VALUES (1, 'ann', 30), (2, 'bo', 40);
			WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 400) INSERT INTO users SELECT i, i, i FROM n`)
		if before := report(); err != nil || before != "ok\n" {
			t.Fatalf("before the damage: %v, %s", err, before)
		}
		err = db.Update(t.Context(), func(tx *Tx) error {
			schema, err := db.engine.catalog.Schema(tx.conn.tx.writer)
			users := schema.Table(catalog.Main, "users")
			return errors.Join(err, damage(tx.conn.tx.writer, users.Rows, users.Indexes[0], users.Indexes[1]))
		})
		if got := report(); err != nil || !strings.Contains(got, want) {
			t.Errorf("the check says %q (%v), want %q", got, err, want)
		}
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	}
}
