package systest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

const formatFolder = "testdata/format1"

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func formatFile(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(formatFolder, name))
	succeed(t, err)
	return data
}

func keyOptions(key []byte) []sett.Option {
	if key == nil {
		return nil
	}
	return []sett.Option{sett.WithKey(key)}
}

// everyKindOfValue has each form of a key and of a field, in SQL's order.
func everyKindOfValue() []any {
	return []any{
		nil, math.Inf(-1), -1e300, int64(math.MinInt64), -257, -1.5, -1, math.Copysign(0, -1), 0.25, 1, 6.0,
		1 << 8, 1 << 16, 1 << 24, int64(1 << 32), int64(1 << 40), int64(1 << 48), int64(math.MaxInt64), 1e300, math.Inf(1),
		"", "a\x00\x01b", "é", "\xff", []byte{}, []byte{0, 1, 255},
	}
}

func chunkedValue() []byte { return bytes.Repeat([]byte("0123456789\x00"), 6000) }

func unzipFixture(t *testing.T, name string) (dir string) {
	return unzip(t, filepath.Join(formatFolder, name+".zip"))
}

func unzip(t *testing.T, path string) (dir string) {
	archive, err := zip.OpenReader(path)
	succeed(t, err)
	defer archive.Close()
	dir = t.TempDir()
	succeed(t, os.CopyFS(dir, archive))
	return dir
}

func TestFormat1(t *testing.T) {
	for name, key := range map[string][]byte{"plain": nil, "encrypted": []byte("a key of 32 bytes, for fixtures.")} {
		if *remakeFormat {
			makeFormatFixture(t, name, key)
		}
		t.Run(name+" uses every feature", func(t *testing.T) { checkEveryFeatureIsUsed(t, unzipFixture(t, name), key) })
		t.Run(name+" folder", func(t *testing.T) { useFixture(t, unzipFixture(t, name), key) })
		t.Run(name+" backup", func(t *testing.T) {
			dir := t.TempDir()
			succeed(t, sett.Restore(t.Context(), dir, bytes.NewReader(formatFile(t, name+".backup")), keyOptions(key)...))
			useFixture(t, dir, key)
		})
	}
}

// storedValues returns the values of the keys that start with one of these bytes, each of which must have
// some. It looks below the catalog, which would clear up what is half done.
func storedValues(t *testing.T, dir string, key []byte, prefixes string) (stored []byte) {
	store, err := local.Open(kv.Options{Dir: dir, Key: key, NoSync: true})
	succeed(t, err)
	defer store.Close()
	snapshot, err := store.Snapshot()
	succeed(t, err)
	defer snapshot.Close()
	for _, prefix := range []byte(prefixes) {
		cursor, keys := snapshot.Scan(kv.PrefixRange([]byte{prefix}), false), 0
		for ; cursor.Next(); keys++ {
			value, err := cursor.Value()
			succeed(t, err)
			stored = append(stored, value...)
		}
		succeed(t, cursor.Err())
		if keys == 0 {
			t.Errorf("no key starts with %x", prefix)
		}
	}
	return stored
}

func checkEveryFeatureIsUsed(t *testing.T, dir string, key []byte) {
	stored := storedValues(t, dir, key, "012345678\xf0") // the fixed spaces, and those with a long number
	for _, record := range []reflect.Type{reflect.TypeFor[catalog.Table](), reflect.TypeFor[catalog.View](), reflect.TypeFor[catalog.Statistics]()} {
		for _, field := range storedFields(record, "") {
			if !bytes.Contains(stored, fmt.Appendf(nil, "%q:", field)) {
				t.Errorf("nothing has the field %s of a %s", field, record)
			}
		}
	}
}

// storedFields returns the names in the JSON of a type that have this format tag. Those of format 1 have none.
func storedFields(of reflect.Type, format string) (names []string) {
	switch kind := of.Kind(); {
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
		return storedFields(of.Elem(), format)
	case kind != reflect.Struct:
		return nil
	}
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			tag := field.Tag.Get("format")
			if tag == format {
				names = append(names, name)
			}
			if tag == "" {
				names = append(names, storedFields(field.Type, format)...)
			}
		}
	}
	return names
}

func useFixture(t *testing.T, dir string, key []byte) {
	for _, use := range []func(*testing.T, *sett.DB){readFixture, writeFixture, readWrittenFixture} {
		db, err := sett.Open(dir+"?sync=off", keyOptions(key)...)
		succeed(t, err)
		use(t, db)
		exec(t, db, "WAIT FOR INDEX by_uses")
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		succeed(t, db.Close())
	}
}

func readFixture(t *testing.T, db *sett.DB) {
	wantRows(t, db, "PRAGMA user_version", []any{7})
	wantRows(t, db, "SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'", []any{
		"by_buyer by_total by_uses files kinds kinds_down kinds_up names numbers sales seniors tags user_changes users",
	})

	var kinds [][]any
	for n, v := range everyKindOfValue() {
		kinds = append(kinds, []any{n, v})
	}
	wantRows(t, db, "SELECT * FROM kinds NOT INDEXED ORDER BY n", kinds...)
	wantRows(t, db, "SELECT * FROM kinds INDEXED BY kinds_up ORDER BY v", kinds...)
	wantRows(t, db, "SELECT * FROM kinds INDEXED BY kinds_down ORDER BY v", kinds...)
	wantRows(t, db, "SELECT atan2(v, -1) < 0 FROM kinds WHERE v = 0", []any{1}) // zero kept its sign

	wantRows(t, db, "SELECT * FROM users ORDER BY id", []any{1, "Ada@example.com", "Ada", 36, "1", "free"}, []any{2, nil, "Bob", 22, 2.0, "free"})
	wantRows(t, db, "SELECT email FROM users WHERE email = 'ADA@example.com'", []any{"Ada@example.com"})
	wantRows(t, db, "SELECT age FROM users INDEXED BY seniors WHERE lower(name) = 'ada' AND age > 30", []any{36})
	wantRows(t, db, "SELECT * FROM sqlite_sequence", []any{"users", 9})
	wantRows(t, db, "SELECT who FROM names ORDER BY 1", []any{"Ada"}, []any{"Bob"})
	const bob = `{"id":2,"email":null,"name":"Bob","age":%d,"extra":2.0,"plan":"free"}`
	wantRows(t, db, "SELECT * FROM user_changes", []any{2, "update", fmt.Sprintf(bob, 21), fmt.Sprintf(bob, 22)})

	wantRows(t, db, "SELECT * FROM sales ORDER BY shop, n",
		[]any{"north ", 1, 10.0, 1}, []any{"north", 2, 2.5, 2}, []any{"south", 1, 7.0, 1}, []any{"west", 1, 30.0, nil})
	wantRows(t, db, "SELECT count(*) FROM sales WHERE shop IN ('north', 'south', 'west')", []any{4})
	wantRows(t, db, "SELECT zrank(), total FROM sales ZRANGE total 1 TO 2", []any{1, 7.0}, []any{2, 10.0})

	exec(t, db, "WAIT FOR INDEX by_uses")
	for _, access := range []string{"NOT INDEXED", "INDEXED BY by_uses"} {
		wantRows(t, db, "SELECT rowid, * FROM tags "+access+" ORDER BY uses", []any{3, "kv", 1}, []any{1, "go", 4}, []any{2, "sql", 5})
	}
	wantRows(t, db, "SELECT count(*), sum(n = rowid) FROM numbers", []any{1000, 1000})
	wantRows(t, db, "SELECT * FROM files", []any{"chunked", chunkedValue()})

	wantRows(t, db, "ZRANGE board 0 -1 WITHSCORES", []any{"bob", math.Inf(-1)}, []any{"ada", 1.5}, []any{"c\x00\xff", math.Inf(1)})
	wantRows(t, db, "SELECT key, count(*) FROM zsets GROUP BY key ORDER BY key", []any{"board", 3}, []any{"mail", 1}, []any{"sett:claims:mail", 1})
}

func writeFixture(t *testing.T, db *sett.DB) {
	for statement, want := range map[string]string{
		"INSERT INTO users (age) VALUES (17)":         "adult",
		"INSERT INTO users (age) VALUES ('old')":      "cannot store",
		"INSERT INTO sales VALUES ('east', 1, 1, 99)": "FOREIGN KEY",
		"INSERT INTO tags VALUES ('go', 0)":           "UNIQUE",
	} {
		_, err := db.Exec(t.Context(), statement)
		wantError(t, err, want)
	}
	exec(t, db, `
		INSERT INTO users (name) VALUES (NULL);
		INSERT INTO users (email) VALUES ('ada@EXAMPLE.com');
		DELETE FROM users WHERE id = 2;
		UPDATE users SET id = 3 WHERE id = 1;
		INSERT INTO sales VALUES ('west  ', 1, 1, 10);
		INSERT INTO tags VALUES ('new', 2);
		DELETE FROM kinds WHERE v > 0;
		UPDATE files SET body = substr(body, 1, 3);
		CREATE INDEX unfinished ON numbers (n);
		CREATE TABLE doomed AS SELECT 3 AS a;
		ZINCRBY board 1 ada`)
	claim, err := db.Queue("mail").Claim(t.Context(), time.Hour)
	succeed(t, err)
	succeed(t, db.Queue("mail").Ack(t.Context(), claim))
	exec(t, db, "VACUUM")
	if stray, err := strayKeys(db); stray != 0 || err != nil {
		t.Errorf("%d keys of what was dropped or left unfinished remain; error %v", stray, err)
	}
}

func readWrittenFixture(t *testing.T, db *sett.DB) {
	wantRows(t, db, "SELECT id, name FROM users ORDER BY id", []any{3, "Ada"}, []any{10, "anonymous"})
	wantRows(t, db, "SELECT seq, op FROM user_changes ORDER BY seq", []any{2, "update"}, []any{3, "insert"}, []any{4, "delete"}, []any{5, "update"})
	wantRows(t, db, "SELECT shop, buyer FROM sales ZRANGE total 0 TO -1", []any{"west  ", 10}, []any{"south", nil}, []any{"north ", nil})
	wantRows(t, db, "SELECT rowid FROM tags INDEXED BY by_uses WHERE uses = 2", []any{4})
	wantRows(t, db, "SELECT count(*) FROM kinds", []any{8})
	wantRows(t, db, "SELECT body FROM files", []any{[]byte("012")})
	wantRows(t, db, "SELECT rowid FROM numbers INDEXED BY unfinished WHERE n = 50", []any{50})
	wantRows(t, db, "SELECT * FROM doomed", []any{3})
	wantRows(t, db, "SELECT member, score FROM zsets WHERE abs(score) < 9e999", []any{"ada", 2.5})
}
