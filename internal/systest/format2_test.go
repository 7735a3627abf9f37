package systest

import (
	"bytes"
	stdcmp "cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/catalog"
)

const format2Folder = "testdata/format2"

var remakeFormat2 = flag.Bool("remake-format2", false, "write "+format2Folder+" anew; never after a release has that format")

// openFormat2 registers the collation uint, which for these digits is that of the sqlite3 shell.
func openFormat2(t *testing.T, dir string, options ...sett.Option) *sett.DB {
	db, err := sett.Open(dir+"?sync=off", append(options, sett.WithCollation("uint", func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return stdcmp.Compare(x, y)
	}))...)
	succeed(t, err)
	return db
}

func makeFormat2Fixture(t *testing.T) {
	script, err := os.ReadFile(filepath.Join(format2Folder, "database.sql"))
	succeed(t, err)
	dir := t.TempDir()
	db := openFormat2(t, dir, withClock(heldClock())) // so that the fixture has an expired row
	defer db.Close()
	exec(t, db, string(script))
	var backup bytes.Buffer
	succeed(t, db.Backup(t.Context(), &backup))
	succeed(t, db.Close())
	succeed(t, os.WriteFile(filepath.Join(format2Folder, "plain.backup"), backup.Bytes(), 0o600))
	succeed(t, os.WriteFile(filepath.Join(format2Folder, "plain.zip"), zipOpenFolder(t, dir), 0o600))
}

func TestFormat2(t *testing.T) {
	if *remakeFormat2 {
		makeFormat2Fixture(t)
	}
	archive := filepath.Join(format2Folder, "plain.zip")
	t.Run("uses every feature", func(t *testing.T) {
		dir := unzip(t, archive)
		stored := storedValues(t, dir, nil, "1")
		for _, record := range []reflect.Type{reflect.TypeFor[catalog.Table](), reflect.TypeFor[catalog.View](), reflect.TypeFor[catalog.Trigger]()} {
			for _, field := range storedFields(record, "2") {
				if !bytes.Contains(stored, fmt.Appendf(nil, "%q:", field)) {
					t.Errorf("nothing has the field %s of a %s", field, record)
				}
			}
		}
		if format := storedFormat(t, dir); format != 2 {
			t.Errorf("the format is %d", format)
		}
	})
	t.Run("folder", func(t *testing.T) { useFormat2Fixture(t, unzip(t, archive)) })
	t.Run("backup", func(t *testing.T) {
		backup, err := os.ReadFile(filepath.Join(format2Folder, "plain.backup"))
		succeed(t, err)
		dir := t.TempDir()
		succeed(t, sett.Restore(t.Context(), dir, bytes.NewReader(backup)))
		useFormat2Fixture(t, dir)
	})
}

func useFormat2Fixture(t *testing.T, dir string) {
	for _, use := range []func(*testing.T, *sett.DB){readFormat2Fixture, writeFormat2Fixture, readWrittenFormat2Fixture} {
		db := openFormat2(t, dir)
		use(t, db)
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		succeed(t, db.Close())
	}
}

func readFormat2Fixture(t *testing.T, db *sett.DB) {
	wantRows(t, db, "PRAGMA application_id", []any{7})
	wantRows(t, db, "SELECT rowid, code, hex(body), score, label FROM docs NOT INDEXED ORDER BY rowid",
		[]any{1, "z", "9C5773636F7265233330", 30, "Z"}, []any{2, nil, "8C5773636F72651738", 8, nil}, []any{3, "a", "9C5773636F7265233132", 12, "A"})
	wantRows(t, db, "SELECT zrank(), score FROM docs INDEXED BY by_score ZRANGE score 1 TO 2", []any{1, 12}, []any{2, 30})
	wantRows(t, db, "SELECT * FROM middle", []any{12.0})
	wantRows(t, db, "SELECT * FROM zsets WHERE key IN ('ended', 'season') ORDER BY score", []any{"season", "1", 5.0}, []any{"season", "ann", 6.0})
	wantRows(t, db, "EXPIRETIME season", []any{int64(90000000000)})
	wantRows(t, db, "SELECT * FROM parts ORDER BY number", []any{"9"}, []any{"10"})
	wantRows(t, db, "SELECT * FROM bare ORDER BY n", []any{1}, []any{"text"})
	wantRows(t, db, "SELECT * FROM sqlite_queues", []any{"mail", 2, 0.5, 60.0})
	wantRows(t, db, "SELECT * FROM sqlite_jobs", []any{"mail", "waiting", []byte{0, 1}, 1, "451"})
	wantRows(t, db, "SELECT * FROM sqlite_dead_jobs", []any{"mail", "dead", "text", 2, "550", 1700000000.5})
	wantRows(t, db, "SELECT holder FROM passes ORDER BY issued", []any{"for life"}, []any{"valid"})
}

func writeFormat2Fixture(t *testing.T, db *sett.DB) {
	mail := db.Queue("mail")
	succeed(t, mail.Nack(t.Context(), must(mail.Claim(t.Context(), time.Hour)), errBounced))
	succeed(t, mail.Retry(t.Context(), "dead", time.Now()))
	for statement, want := range map[string]string{
		"INSERT INTO docs VALUES ('a', jsonb('{}'))": "UNIQUE",
		"INSERT INTO docs VALUES ('b', '{}')":        "CHECK",
		"INSERT INTO parts VALUES ('09')":            "UNIQUE",
		"INSERT INTO bare VALUES (NULL)":             "NOT NULL",
		"UPDATE passes SET issued = 'today'":         "EXPIRE AFTER",
		"DELETE FROM middle":                         "the middle stays",
	} {
		_, err := db.Exec(t.Context(), statement)
		wantError(t, err, want)
	}
	exec(t, db, `
		INSERT INTO docs VALUES (NULL, jsonb('{"score":1}'));
		ALTER TABLE docs RENAME score TO points;
		RENAME season ended;
		UPDATE docs SET code = 'y', body = jsonb_set(body, '$.score', points - 25) WHERE code = 'z';
		DELETE FROM docs WHERE points = 8;
		UPDATE passes SET issued = unixepoch() - 60 WHERE holder = 'valid';
		INSERT INTO passes VALUES ('lapsed', NULL)`)
}

func readWrittenFormat2Fixture(t *testing.T, db *sett.DB) {
	wantRows(t, db, "ZRANGE ended 0 -1", []any{"1"}, []any{"ann"})
	wantRows(t, db, "EXPIRETIME ended", []any{int64(90000000000)})
	wantRows(t, db, "SELECT job, payload, attempts FROM sqlite_jobs UNION ALL SELECT job, payload, attempts FROM sqlite_dead_jobs",
		[]any{"dead", "text", 0}, []any{"waiting", []byte{0, 1}, 2})
	wantRows(t, db, "SELECT rowid, label, points FROM docs INDEXED BY by_score ORDER BY points", []any{4, nil, 1}, []any{1, "Y", 5}, []any{3, "A", 12})
	wantRows(t, db, "SELECT * FROM log ORDER BY rowid", []any{"Z", 30}, []any{nil, 8}, []any{"A", 12}, []any{nil, 1})
	wantRows(t, db, "SELECT holder FROM passes ORDER BY 1", []any{"for life"}, []any{"lapsed"})
}
