package systest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	process "os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

const release1Commit = "1a456a624cd1f5f450c292fb823e6961fc009dbe"

// formatCases each run after commonSchema, and leave a database of some format.
var formatCases = []struct {
	format int
	script string
}{
	{1, `CREATE TABLE u (a TEXT PRIMARY KEY COLLATE NOCASE CHECK (json_valid(a) OR a = "x"), b REFERENCES t MATCH SIMPLE) WITHOUT ROWID`},
	{1, "CREATE INDEX i ON t (lower(b)) RANKED WHERE true; CREATE VIEW v AS SELECT rank() OVER (), value FROM json_each('[1]')"},
	{1, "PRAGMA compat = sqlite; CREATE TABLE u (a INTEGER PRIMARY KEY); CREATE TABLE v (a); CREATE TABLE w (a TEXT PRIMARY KEY) WITHOUT ROWID"},
	{1, "ALTER TABLE t ALTER b SET NOT NULL; ALTER TABLE t ADD CONSTRAINT c CHECK (b != 'x'); ALTER TABLE t ADD CHECK (a > 0); ALTER TABLE t DROP CONSTRAINT c"},
	{1, "CREATE TEMP TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END; PRAGMA user_version = 7"},
	{1, "BEGIN; CREATE TABLE u (a, b AS (a)); ROLLBACK; CREATE TABLE u (a)"},
	{1, "ZADD q 0 job; INSERT INTO sqlite_jobs (queue, job, attempts) VALUES ('q', 'job', 1); ANALYZE"},

	{2, "CREATE TABLE u (a, b AS (a) STORED)"},
	{2, "PRAGMA application_id = 7"},
	{2, "ZADD q 0 job; INSERT INTO sqlite_jobs (queue, job) VALUES ('q', 'job'); UPDATE sqlite_jobs SET payload = 'p'; CREATE TABLE u (a)"},
	{2, "INSERT INTO sqlite_queues (queue, max_attempts) VALUES ('q', 3)"},
	{2, "INSERT INTO sqlite_dead_jobs (queue, job, died) VALUES ('q', 'job', 0)"},
	{2, "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END"},
	{2, "CREATE TABLE e (at); CREATE INDEX by_at ON e (at) EXPIRE AFTER 0"},
	{2, "ALTER TABLE t ADD c AS (b)"},
	{2, "CREATE TABLE u (a, b AS (a)); DROP TABLE u"},
	{2, "PRAGMA compat = sqlite; CREATE TABLE u (a TEXT PRIMARY KEY)"},
	{2, "PRAGMA compat = sqlite; CREATE TABLE u (a INTEGER PRIMARY KEY) WITHOUT ROWID"},
	{2, `CREATE TABLE u (a "INTEGER" PRIMARY KEY)`},
	{2, "CREATE TABLE u (a CHECK (jsonb(a) NOTNULL))"},
	{2, "ALTER TABLE t ADD c; CREATE INDEX i ON t (jsonb_extract(c, '$.d'))"},
	{2, "CREATE VIEW v AS SELECT b FROM t ORDER BY b COLLATE number"},
	{2, "CREATE VIEW v AS SELECT median(a) FROM t"},
	{2, `CREATE TABLE u ("")`},
	{2, "CREATE TABLE u (a COLLATE number)"},
	{2, "CREATE INDEX i ON t (b COLLATE number)"},
	{2, "CREATE TABLE u (a REFERENCES t MATCH FULL)"},
	{2, `CREATE INDEX i ON t (b) WHERE b = "open"`},
	{2, "CREATE INDEX i ON t (b) WHERE rowid > 1"},
}

const commonSchema = "CREATE TABLE t (a INTEGER PRIMARY KEY, b); INSERT INTO t VALUES (1, 'one');"

// A savedDatabase is a closed folder and a backup of it.
type savedDatabase struct{ dir, backup string }

func saveDatabase(t *testing.T, script string) savedDatabase {
	t.Helper()
	saved := savedDatabase{t.TempDir(), filepath.Join(t.TempDir(), "backup")}
	db, err := sett.Open(saved.dir+"?sync=off", withNumber)
	succeed(t, err)
	defer db.Close()
	exec(t, db, commonSchema+script)
	var backup bytes.Buffer
	succeed(t, db.Backup(t.Context(), &backup))
	succeed(t, os.WriteFile(saved.backup, backup.Bytes(), 0o600))
	succeed(t, db.Close())
	return saved
}

func storedFormat(t *testing.T, dir string) int {
	t.Helper()
	store, err := local.Open(kv.Options{Dir: dir, NoSync: true})
	succeed(t, err)
	defer store.Close()
	snapshot, err := store.Snapshot()
	succeed(t, err)
	defer snapshot.Close()
	record, _, err := snapshot.Get(catalog.SchemaKey())
	succeed(t, err)
	var header struct {
		Format int `json:"format"`
	}
	succeed(t, json.Unmarshal(record, &header))
	return header.Format
}

func TestFormatRisesOnlyWhenADefinitionNeedsIt(t *testing.T) {
	for _, c := range formatCases {
		if got := storedFormat(t, saveDatabase(t, c.script).dir); got != c.format {
			t.Errorf("%s: the format is %d, want %d", c.script, got, c.format)
		}
	}
}

// A release1 is the path of the command as release 1 had it.
type release1 string

func buildRelease1(t *testing.T) release1 {
	if !effort.Long() {
		t.Skip("it builds release 1: set SETT_LONG=1")
	}
	source := t.TempDir()
	run := func(dir, program string, args ...string) {
		command := process.CommandContext(t.Context(), program, args...)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v (a shallow clone needs git fetch --unshallow)\n%s", command, err, output)
		}
	}
	run(repository, "git", "archive", "--output", filepath.Join(source, "release.tar"), release1Commit)
	run(source, "tar", "-xf", "release.tar")
	run(source, "go", "build", "-buildvcs=false", "-o", "sett", "./cmd/sett")
	return release1(filepath.Join(source, "sett"))
}

// run returns all that the command prints, its errors included.
func (r release1) run(t *testing.T, args ...string) string {
	output, err := process.CommandContext(t.Context(), string(r), args...).CombinedOutput()
	if err != nil && len(output) == 0 {
		t.Fatal(err)
	}
	return string(output)
}

// check has release 1 use a database of format 1, and refuse a later one without harming it.
func (r release1) check(t *testing.T, script string, format int) {
	t.Helper()
	const use = "INSERT INTO t (b) VALUES ('two'); ALTER TABLE t RENAME b TO name; SELECT group_concat(name) FROM t; PRAGMA integrity_check"
	saved, restored := saveDatabase(t, script), filepath.Join(t.TempDir(), "restored")
	want := "one,two\nok\n"
	if format > 1 {
		want = "the database has format version 2, and this Sett reads up to version 1"
	}
	for what, got := range map[string]string{
		"folder": r.run(t, saved.dir, use),
		"backup": r.run(t, ":memory:", fmt.Sprintf(".restore '%s' '%s'", saved.backup, restored), fmt.Sprintf(".open '%s'", restored), use),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s: of the %s, release 1 printed %q, want %q", script, what, got, want)
		}
	}
	db, err := sett.Open(saved.dir, withNumber)
	succeed(t, err)
	defer db.Close()
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}

func TestRelease1OpensFormat1AndRefusesFormat2(t *testing.T) {
	old := buildRelease1(t)
	for _, c := range formatCases {
		old.check(t, c.script, c.format)
	}

	a := newArchived(t)
	runAndClose(t, a.dsn(), makeT)
	runAndClose(t, a.dir, "INSERT INTO t VALUES (2)") // so that some log waits
	if got := old.run(t, a.dir, "INSERT INTO t VALUES (3)"); !strings.Contains(got, "format version 2") {
		t.Errorf("of an archived folder, release 1 printed %q", got)
	}
	runAndClose(t, a.dsn(), "")
	a.want(t, "1 2")

	// Release 1 itself says which functions it has.
	var known string
	for _, name := range function.Names() {
		view := fmt.Sprintf(`CREATE VIEW "calls %s" AS SELECT "%[1]s"();`, name)
		lacks := func(query, message string) bool { return strings.Contains(old.run(t, ":memory:", query), message) }
		if !lacks(`SELECT "`+name+`"()`, "no such function") || !lacks(`SELECT * FROM "`+name+`"('1')`, "no such") {
			known += view
		} else if format := storedFormat(t, saveDatabase(t, view).dir); format != 2 {
			t.Errorf("release 1 lacks %s, but a view that calls it leaves format %d", name, format)
		}
	}
	old.check(t, known, 1)
}
