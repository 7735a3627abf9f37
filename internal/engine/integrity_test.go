package engine

import (
	"errors"
	"strings"
	"testing"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/session"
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
		db := mustOpen(t, ":memory:")
		c := db.Connect().(*Conn)
		report := func() string { return textOf(t, c, "PRAGMA integrity_check") }
		err := execText(t, c, `CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, age INT CHECK (age > 0));
			CREATE INDEX by_name ON users (name); CREATE INDEX by_age ON users (age) RANKED;
			INSERT INTO users VALUES (1, 'ann', 30), (2, 'bo', 40);
			WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 400) INSERT INTO users SELECT i, i, i FROM n`)
		if before := report(); err != nil || before != "ok\n" {
			t.Fatalf("before the damage: %v, %s", err, before)
		}
		check(t, c.Begin(t.Context(), session.ReadWrite))
		users := must(db.engine.catalog.Schema(c.tx.writer)).Table(catalog.Main, "users")
		err = errors.Join(damage(c.tx.writer, users.Rows, users.Indexes[0], users.Indexes[1]), c.End(t.Context(), session.Commit))
		if got := report(); err != nil || !strings.Contains(got, want) {
			t.Errorf("the check says %q (%v), want %q", got, err, want)
		}
		check(t, c.Close())
		mustClose(t, db)
	}
}
