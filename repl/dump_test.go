package repl

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// sqlite3 runs a script in SQLite's own shell.
func sqlite3(t *testing.T, database, script string) string {
	t.Helper()
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("sqlite3 is not installed")
	}
	peer := exec.CommandContext(t.Context(), "sqlite3", "-bail", database)
	peer.Stdin = strings.NewReader(script)
	out, err := peer.CombinedOutput()
	if err != nil {
		t.Fatalf("sqlite3: %v: %.1000s", err, out)
	}
	return string(out)
}

func printed(t *testing.T, script string) string {
	t.Helper()
	got := pipe(t, script)
	if got.Err != "" {
		t.Fatal(got.Err)
	}
	return got.Stdout
}

func expectLines(t *testing.T, what, want, got string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s: %.2000s", what, diff)
	}
}

func TestChinookGoesToSQLiteAndBackWithEveryRowEqual(t *testing.T) {
	chinook := ".read " + asWord(sharedData(t, "chinook.sql")) + "\n"
	if testing.Short() {
		t.Skip("this loads Chinook twice")
	}
	// sqlite3 first loads the sample itself, and writes a query of every row.
	original := filepath.Join(t.TempDir(), "original")
	queries := sqlite3(t, original, "BEGIN;\n"+readFile(t, sharedData(t, "chinook.sql"))+`
		COMMIT;
		SELECT 'SELECT ' || group_concat('quote(' || c.name || ')') || ' FROM ' || s.name || ' ORDER BY ' ||
			group_concat(c.name) || ';' FROM sqlite_schema s, pragma_table_info(s.name) c WHERE s.type = 'table' GROUP BY s.name;`)
	queries += "SELECT name, tbl_name FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name;\n"
	want := sqlite3(t, original, queries)
	if lines := strings.Count(want, "\n"); lines < 15_607 {
		t.Fatalf("the queries gave only %d lines", lines)
	}

	there := printed(t, chinook+".dump") + "\n"
	expectLines(t, "in sqlite3", want, sqlite3(t, ":memory:", there+queries))
	back := sqlite3(t, ":memory:", there+".dump")
	expectLines(t, "back in Sett", want+"ok\n", printed(t, back+queries+"PRAGMA integrity_check;"))
}

func TestADumpRestoresTheSameHereAndInSQLite(t *testing.T) {
	for _, test := range []struct{ name, setup, queries string }{
		{
			"values",
			`CREATE TABLE t (v); INSERT INTO t VALUES (NULL), (9223372036854775807), (-9223372036854775807 - 1), (1.0), (0.1), (1e300), (9e999), (-9e999),
				(''), ('1'), ('it''s'), (x''), (x'00ff'), ('山田'), ('a' || char(10) || '.quit' || char(10) || '# b' || char(10) || 'go' || char(10) || '/'),
				('a' || char(13, 10) || 'b'), ('\r' || char(13)), ('\n' || char(10)), (char(27, 9, 8238)), (CAST(x'e9' AS TEXT)), ('); DROP TABLE t; --');`,
			"SELECT typeof(v), hex(v) FROM t;",
		},
		{
			"names",
			`CREATE TABLE "a ""b""; --" ("select", "x y", [é]); INSERT INTO "a ""b""; --" VALUES (1, 2, 3);
			CREATE INDEX "order" ON "a ""b""; --" ("x y"); CREATE TABLE [it's] (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO [it's] VALUES (4);`,
			`SELECT "select", "x y", é FROM "a ""b""; --" INDEXED BY "order" WHERE "x y" = 2; SELECT * FROM sqlite_sequence;`,
		},
		{
			"comments in definitions",
			"CREATE TABLE t (a -- first\n) -- last\n; CREATE INDEX i ON t (a) WHERE a > 0 -- last\n; CREATE VIEW v AS SELECT 1 -- last\n; INSERT INTO t VALUES (5);",
			"SELECT * FROM t, v;",
		},
		{
			"rowids",
			`CREATE TABLE t (a); INSERT INTO t (rowid, a) VALUES (-3, 'a'), (0, 'b'), (1, 'c'), (2, 'd'), (9, 'e'), (10, 'f');
			CREATE TABLE u (rowid, b); INSERT INTO u (_rowid_, rowid, b) VALUES (5, 'x', 'y');
			CREATE TABLE w (a); INSERT INTO w (rowid, a) VALUES (-2, 'a'), (-1, 'b');`,
			"SELECT rowid, a FROM t; SELECT _rowid_, * FROM u; SELECT rowid, a FROM w;",
		},
		{
			"counters",
			`CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO t VALUES (1), (50); DELETE FROM t WHERE id = 50;
			CREATE TABLE unused (id INTEGER PRIMARY KEY AUTOINCREMENT); PRAGMA user_version = 12;`,
			"INSERT INTO t VALUES (NULL); SELECT * FROM t; SELECT * FROM sqlite_sequence; PRAGMA user_version;",
		},
		{
			"things that come before what they need",
			`CREATE TABLE child (p REFERENCES parent); CREATE TABLE parent (id PRIMARY KEY, up REFERENCES parent) WITHOUT ROWID;
			INSERT INTO parent VALUES (2, NULL), (1, 2); INSERT INTO child VALUES (1);
			CREATE VIEW z AS SELECT 0 p; CREATE VIEW a AS SELECT p + 1 FROM z; DROP VIEW z; CREATE VIEW z AS SELECT p FROM child;`,
			"SELECT * FROM a; SELECT * FROM parent;",
		},
		{
			"triggers",
			`CREATE TABLE t (a); CREATE TABLE log (what); CREATE VIEW v AS SELECT a FROM t;
			CREATE TRIGGER z AFTER INSERT ON t BEGIN -- a comment; END;
				INSERT INTO log VALUES ('older;' || CASE new.a WHEN 1 THEN 'END' END);
			END;
			CREATE TRIGGER a AFTER INSERT ON t BEGIN INSERT INTO log VALUES ('newer'); END;
			CREATE TRIGGER v INSTEAD OF INSERT ON v BEGIN INSERT INTO t VALUES (new.a); END;
			INSERT INTO t VALUES (1); ALTER TABLE log RENAME TO journal;`,
			"INSERT INTO v VALUES (1); SELECT * FROM journal; SELECT * FROM sqlite_master WHERE type = 'trigger';",
		},
		{
			"generated columns",
			`CREATE TABLE t (first AS (a + 1), a, kept TEXT AS (a * 2) STORED UNIQUE, b); CREATE INDEX i ON t (first);
			INSERT INTO t (rowid, a, b) VALUES (1, 4, 'x'), (5, 6, 'y'); ALTER TABLE t ADD last AS (b || kept);`,
			"SELECT * FROM t INDEXED BY i WHERE first > 0; SELECT rowid FROM t ORDER BY a;",
		},
		{
			"SQLite's keys",
			`PRAGMA compat = sqlite; CREATE TABLE t (k TEXT PRIMARY KEY, ""); INSERT INTO t (rowid, k, "") VALUES (1, 'z', 1), (4, 'a', 2);`,
			`SELECT k, "" FROM t ORDER BY k;`,
		},
		{
			"altered tables",
			`CREATE TABLE t (a INT, b TEXT, c REAL) STRICT; INSERT INTO t VALUES (1, '02', 3); CREATE UNIQUE INDEX i ON t (lower(b) DESC);
			ALTER TABLE t ADD d TEXT DEFAULT 'new'; ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO "b b"; ALTER TABLE t RENAME TO u;
			CREATE TABLE copy AS SELECT c, c + 1 FROM u; ANALYZE;`,
			`INSERT OR IGNORE INTO u ("b b") VALUES ('02'); SELECT "b b", c, d FROM u; SELECT * FROM copy;`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			want := sqlite3(t, ":memory:", test.setup+"\n"+test.queries)
			ours := printed(t, test.setup+"\n.dump")
			expectLines(t, "our dump here", want, printed(t, ours+test.queries))
			expectLines(t, "our dump, dumped again", ours, printed(t, ours+".dump"))
			expectLines(t, "our dump in sqlite3", want, sqlite3(t, ":memory:", ours+test.queries))
			theirs := sqlite3(t, ":memory:", test.setup+"\n.dump --preserve-rowids")
			theirs = strings.ReplaceAll(theirs, "Inf);", "9e999);") // sqlite3 3.53 writes an Inf that it cannot read itself
			expectLines(t, "sqlite3's dump here", sqlite3(t, ":memory:", theirs+test.queries), printed(t, theirs+test.queries))
		})
	}
}

func TestADumpKeepsEveryBitOfAReal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := newTestShell(t, "CREATE TABLE t (r, mantissa, exponent)")
	const count = 1000
	for i := range count {
		f := math.Ldexp(random.Float64()-0.5, random.IntN(1600)-800)
		if i%2 == 0 {
			f = float64(random.Int64N(1<<random.IntN(50))) / math.Pow10(random.IntN(7))
		}
		fraction, exponent := math.Frexp(f)
		if _, err := s.conn.Exec(t.Context(), "INSERT INTO t VALUES (?, ?, ?)", f, int64(fraction*(1<<53)), exponent-53); err != nil {
			t.Fatal(err)
		}
	}
	dump := s.dumped(t)
	expectLines(t, "here", dump, printed(t, dump+".dump"))
	expectLines(t, "in sqlite3", fmt.Sprintln(count), sqlite3(t, ":memory:", dump+"SELECT count(*) FROM t WHERE r = ieee754(mantissa, exponent) OR r = 0 AND mantissa = 0;"))
}

func TestADumpKeepsWhatOnlySettHas(t *testing.T) {
	dump := printed(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, v); CREATE CHANGEFEED waiting ON t; CREATE CHANGEFEED drained ON t;
		INSERT INTO t VALUES (1, CAST(x'610062' AS TEXT)), (2, 'b'), (3, 'c'); DELETE FROM waiting WHERE seq = 1; DELETE FROM drained;
		INSERT INTO zsets VALUES ('board', 'ada', 0.1), ('board', 'bob', -9e999); CREATE TEMP TABLE scratch (a);
		.dump`)
	expect(t, outcome{Stdout: "610062\n2\n3\n4\n4\nbob|-inf\nada|0.1\ndrained\nt\nwaiting\nok\n"}, pipe(t, dump+`
		SELECT hex(v) FROM t WHERE id = 1; INSERT INTO t VALUES (4, 'd'); SELECT seq FROM waiting; SELECT seq FROM drained;
		ZRANGE board 0 -1 WITHSCORES
		SELECT name FROM sqlite_schema UNION SELECT name FROM sqlite_temp_schema; PRAGMA integrity_check;`))
}

func TestADumpThatIsCutShortRestoresNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	dump := printed(t, "CREATE TABLE t (a); INSERT INTO t VALUES (1), (2);\n.dump")
	cut, _, _ := strings.Cut(dump, "COMMIT")
	expect(t, outcome{Stderr: "Warning: the open transaction is rolled back\n"}, pipe(t, ".open db\n"+cut))
	expect(t, outcome{}, pipe(t, ".open db\n.tables"))
}

func TestDumpTakesPatterns(t *testing.T) {
	const setup = "CREATE TABLE a (n); CREATE INDEX i ON a (n); CREATE TABLE b (n); INSERT INTO a (rowid, n) VALUES (5, 1); INSERT INTO b VALUES (2);\n"
	const start, end = "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n", "COMMIT;\nPRAGMA foreign_keys=ON;\n"
	expect(t, outcome{Stdout: start + "CREATE TABLE a (n);\nINSERT INTO \"a\"(\"n\",rowid) VALUES(1,5);\nCREATE INDEX i ON a (n);\n" + end}, pipe(t, setup+".dump A"))
	expect(t, outcome{Stdout: start + "INSERT INTO \"a\" VALUES(1);\nINSERT INTO \"b\" VALUES(2);\n" + end}, pipe(t, setup+".dump --data-only _"))
	expectFailure(t, "", "line 2: no table or view is LIKE 'c'", pipe(t, setup+".dump a c"))
}
