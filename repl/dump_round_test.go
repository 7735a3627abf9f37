package repl

import (
	"strings"
	"testing"
)

func TestASchemaGoesFromSQLiteAndBackStillWorking(t *testing.T) {
	setup := `CREATE TABLE owners (name TEXT PRIMARY KEY);
		CREATE TABLE docs (code TEXT PRIMARY KEY, owner REFERENCES owners MATCH FULL, body,
			score INTEGER AS (body ->> 'score') CONSTRAINT small CHECK (score < 100), label AS (upper(code)) STORED UNIQUE);
		CREATE INDEX by_score ON docs (score);
		CREATE TABLE log (label, score);
		CREATE VIEW scores AS SELECT code, score FROM docs;
		CREATE TRIGGER added AFTER INSERT ON docs BEGIN INSERT INTO log VALUES (new.label, new.score); END;
		CREATE TRIGGER rising BEFORE UPDATE OF body ON docs WHEN new.score < old.score BEGIN SELECT RAISE(IGNORE); END;
		CREATE TRIGGER scored INSTEAD OF UPDATE ON scores BEGIN
			UPDATE docs SET body = jsonb_set(body, '$.score', new.score) WHERE code = old.code;
		END;
		INSERT INTO owners VALUES ('ann');
		INSERT INTO docs VALUES ('z', 'ann', jsonb('{"score":30}')), (NULL, NULL, jsonb('{"score":"8"}')), ('a', 'ann', jsonb('{"score":12}'));
		`
	queries := `UPDATE scores SET score = 20;
		INSERT OR IGNORE INTO docs VALUES ('A', NULL, NULL), ('b', NULL, jsonb('{"score":100}')), ('c', NULL, jsonb('{"score":1}'));
		SELECT rowid, code, owner, hex(body), score, label FROM docs INDEXED BY by_score WHERE score > 0 ORDER BY score;
		SELECT * FROM log ORDER BY rowid; SELECT type, name, sql FROM sqlite_schema WHERE sql NOTNULL ORDER BY name; PRAGMA integrity_check;`
	if sqlite3(t, ":memory:", "SELECT 1 FROM pragma_function_list WHERE name = 'jsonb';") == "" {
		t.Log("this sqlite3 has no JSONB, so the documents are text")
		setup, queries = strings.ReplaceAll(setup, "jsonb", "json"), strings.ReplaceAll(queries, "jsonb", "json")
	}
	want := sqlite3(t, ":memory:", setup+queries)
	load := "PRAGMA compat = sqlite;\n" + sqlite3(t, ":memory:", setup+"\n.dump")
	expectLines(t, "in Sett", want, printed(t, load+queries))
	expectLines(t, "back in sqlite3", want, sqlite3(t, ":memory:", printed(t, load+".dump")+queries))
}
