package systest

import (
	"bytes"
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// Release 1 read a quoted name of the rowid as a string, and stored definitions that are now refused.
func TestADefinitionThatTookRowidForAStringStillWorks(t *testing.T) {
	dir := t.TempDir()
	db := openDB(t, dir)
	exec(t, db, `CREATE TABLE t (kind TEXT PRIMARY KEY CHECK (kind IN ("o_d", "uuid"))); CREATE VIEW v AS SELECT "o_d" FROM t`)
	succeed(t, db.Close())
	editDefinitions(t, dir, "o_d", "oid")

	db = openDB(t, dir)
	exec(t, db, "INSERT INTO t VALUES ('oid'); ALTER TABLE t ADD note; ALTER TABLE t RENAME TO u")
	_, err := db.Exec(t.Context(), "INSERT INTO u (kind) VALUES ('other')")
	wantError(t, err, "CHECK")
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
	exec(t, db, "DROP VIEW v")
}

func editDefinitions(t *testing.T, dir, from, to string) {
	store := must(local.Open(kv.Options{Dir: dir}))
	tx := must(store.Begin(t.Context()))
	const definitions = kv.MinKeyByte + 1
	cursor := tx.Scan(kv.PrefixRange([]byte{definitions}), false)
	for cursor.Next() {
		succeed(t, tx.Put(cursor.Key(), bytes.ReplaceAll(must(cursor.Value()), []byte(from), []byte(to))))
	}
	cursor.Close()
	succeed(t, tx.Commit())
	succeed(t, store.Close())
}
