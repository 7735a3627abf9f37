package compat

import (
	"context"
	"database/sql"
	"testing"
	"testing/fstest"

	"github.com/pressly/goose/v3"
)

var migrations = fstest.MapFS{
	"1_accounts.sql": {Data: []byte(`-- +goose Up
CREATE TABLE accounts (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, opened DATETIME DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE payments (account INTEGER NOT NULL REFERENCES accounts ON DELETE CASCADE, cents INTEGER);
-- +goose StatementBegin
INSERT INTO accounts (name) VALUES ('a;b'), (NULL);
INSERT INTO payments VALUES (1, 100), (2, 250);
-- +goose StatementEnd
-- +goose Down
DROP TABLE payments;
DROP TABLE accounts;
`)},
	// The way to change a column that SQLite's manual gives.
	"2_rebuild.sql": {Data: []byte(`-- +goose NO TRANSACTION
-- +goose Up
PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE new_accounts (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, opened DATETIME);
INSERT INTO new_accounts SELECT id, coalesce(name, 'unknown'), opened FROM accounts;
DROP TABLE accounts;
ALTER TABLE new_accounts RENAME TO accounts;
CREATE UNIQUE INDEX accounts_by_name ON accounts (name);
PRAGMA foreign_key_check;
COMMIT;
PRAGMA foreign_keys = ON;
VACUUM;
-- +goose Down
DROP INDEX accounts_by_name;
`)},
	"3_renumber.sql": {Data: []byte(`-- +goose Up
PRAGMA defer_foreign_keys = ON;
UPDATE accounts SET id = id + 10;
UPDATE payments SET account = account + 10;
ALTER TABLE payments ADD COLUMN note TEXT NOT NULL DEFAULT '';
-- +goose Down
ALTER TABLE payments DROP COLUMN note;
`)},
	"5_broken.sql": {Data: []byte(`-- +goose Up
CREATE TABLE half (x);
INSERT INTO payments (account) VALUES (99);
`)},
}

const listTables = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name"

func TestGooseMigratesUpAndDown(t *testing.T) {
	like(t, mattn, func(t *trial) {
		db, ctx := t.open(t.path+"?_fk=1"), t.Context()
		inGo := goose.NewGoMigration(4, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "UPDATE payments SET note = $1 WHERE cents > $2", "large", 200)
			return err
		}}, nil)
		provider, err := goose.NewProvider(goose.DialectSQLite3, db, migrations, goose.WithGoMigrations(inGo))
		t.check(err)
		_, err = provider.UpTo(ctx, 4)
		t.check(err)
		_, err = provider.Up(ctx)
		t.see("the broken one fails", err != nil)
		statuses, err := provider.Status(ctx)
		t.check(err)
		for _, status := range statuses {
			t.see("status", status.Source.Version, status.State, status.AppliedAt.IsZero())
		}
		t.seeRows(db, listTables)
		t.seeRows(db, "SELECT id, name, cents, note FROM accounts JOIN payments ON account = id ORDER BY id")
		_, err = provider.DownTo(ctx, 0)
		t.check(err)
		t.seeRows(db, listTables)
	})
}

// The package's functions run each statement on the pool, where a provider keeps one connection.
func TestGoosePackageFunctions(t *testing.T) {
	goose.SetBaseFS(migrations)
	goose.SetLogger(goose.NopLogger())
	like(t, mattn, func(t *trial) {
		db := t.open(t.path + "?_fk=1")
		t.check(goose.SetDialect("sqlite3"))
		t.check(goose.UpTo(db, ".", 3))
		t.check(goose.Status(db, "."))
		t.check(goose.Down(db, "."))
		version, err := goose.GetDBVersion(db)
		t.see("version", version, err)
		t.seeRows(db, "SELECT * FROM payments ORDER BY account")
	})
}
