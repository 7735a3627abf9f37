package repl

import (
	"os"
	"strings"
	"testing"

	"github.com/settdb/sett"
)

func newCompleter(t *testing.T, script string) completer {
	t.Helper()
	db, err := sett.Open(":memory:")
	if err != nil {
		t.Fatal(err)
	}
	conn := db.Conn()
	t.Cleanup(func() { conn.Close(); db.Close() })
	if _, err := conn.Exec(t.Context(), script); err != nil {
		t.Fatal(err)
	}
	return completer{t.Context(), conn}
}

func TestCompletionFollowsThePlaceInTheStatement(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "my data.csv", "")
	writeFile(t, "load.sql", "")
	if err := os.Mkdir("logs", 0o700); err != nil {
		t.Fatal(err)
	}
	c := newCompleter(t, `CREATE TABLE users (id, name, from_city); CREATE TABLE "Order Lines" (id, net, "group");
		CREATE INDEX by_name ON users (name); CREATE TEMP TABLE Upcoming (n);
		ZADD board:1 1 a 2 b; ZADD board:2 1 a; ZADD 'big set' 1 a; BEGIN; CREATE TABLE fresh (x)`)
	for text, want := range map[string]string{ // § is the cursor
		"sel§":                           "select",
		"SELECT 1; /* ; */ UPD§":         "UPDATE",
		"EXPLAIN ZINC§":                  "ZINCRBY",
		"SELECT * FR§":                   "FROM",
		"SELECT * FROM u§":               "Upcoming|users",
		"SELECT * FROM fr§":              "fresh",
		"INSERT INTO ord§":               `"Order Lines"`,
		`DELETE FROM "Order L§`:          `"Order Lines"`,
		"SELECT * FROM users wh§":        "where",
		"SELECT *\nFROM users\nWHERE n§": "name",
		"SELECT fr§ FROM users":          "from_city",
		"SELECT n§":                      "n|name|net",
		"SELECT * FROM zsets WHERE sc§":  "score",
		"SELECT uppe§":                   "upper",
		"DROP INDEX IF EXISTS §":         "by_name",
		"CREATE INDEX i ON us§":          "users",
		"CREATE INDEX i ON users (na§":   "name",
		"CREATE TABLE t (a INTEG§":       "INTEGER",
		"SELECT 'us§":                    "",
		"SELECT 1 -- us§":                "",
		"ZCARD b§":                       `"big set"|board:1|board:2`,
		"zscore board:§":                 "board:1|board:2",
		"ZRANGE board:1 0 -1 WITH§":      "WITHSCORES",
		".ta§":                           ".tables",
		".mode m§":                       "markdown",
		".timer §":                       "off|on",
		".help zpopmi§":                  "zpopmin",
		".schema us§":                    "users",
		".read lo§":                      "load.sql|logs" + string(os.PathSeparator),
		".once my§":                      `"my data.csv"`,

		`SELECT l.§ FROM users u, "Order Lines" AS l`: `"group"|id|net`,
		"SELECT * FROM zsets WHERE key = 'bi§":        "'big set'",
	} {
		before, after, _ := strings.Cut(text, "§")
		if got := strings.Join(c.complete(before, after).choices, "|"); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
		for i := range text { // no place in unfinished text is a surprise
			if got := c.complete(text[:i], text[i:]); !strings.HasSuffix(text[:i], got.word) {
				t.Errorf("%q does not end in the word %q", text[:i], got.word)
			}
		}
	}
}

func TestCompletionExtendsOnlyByWhatAllChoicesShare(t *testing.T) {
	c := newCompleter(t, `WITH RECURSIVE c(n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM c LIMIT 200)
		INSERT INTO zsets SELECT 'user:1:' || n, 'a', 0 FROM c; ZADD user:2 1 a`)
	for text, want := range map[string]string{"ZCARD u": "user:", "ZCARD user:1": "user:1:1", "ZCARD x": "x", "zrev": "zrevran"} {
		if got := c.complete(text, "").extended(); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}
