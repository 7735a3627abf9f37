package repl

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// A move is a database that starts in sqlite3. Its probe writes through the
// schema's features, and then reads everything, so it shows both what was kept and that it still works.
type move struct{ name, setup, probe string }

var library = move{
	name: "triggers, generated columns and rowids",
	setup: `PRAGMA user_version = 12; PRAGMA application_id = 1196444487;
		CREATE TABLE readers (card TEXT PRIMARY KEY, name TEXT COLLATE NOCASE, initial AS (upper(substr(name, 1, 1))), loans INTEGER DEFAULT 0, settings BLOB);
		CREATE TABLE books (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, pence INT, pounds REAL GENERATED ALWAYS AS (pence / 100.0) STORED) STRICT;
		CREATE TABLE loans (book INTEGER PRIMARY KEY, card REFERENCES readers MATCH SIMPLE ON DELETE CASCADE, state CHECK (state IN ("out", "late"))) WITHOUT ROWID;
		CREATE TABLE history (what);
		CREATE INDEX by_initial ON readers (initial DESC);
		CREATE UNIQUE INDEX by_pounds ON books (pounds) WHERE pounds > 1;
		CREATE VIEW desk AS SELECT name, title FROM loans JOIN readers USING (card) JOIN books ON id = book;
		CREATE TRIGGER lend INSTEAD OF INSERT ON desk BEGIN
			SELECT RAISE(IGNORE) WHERE new.name = 'nobody';
			INSERT INTO books (title, pence) VALUES (new.title, 100 * length(new.title) + 25);
			INSERT INTO loans SELECT last_insert_rowid(), card, 'out' FROM readers WHERE name = new.name;
		END;
		CREATE TRIGGER counted AFTER INSERT ON loans BEGIN
			UPDATE readers SET loans = loans + 1 WHERE card = new.card; -- a comment; with an END
			INSERT INTO history VALUES (CASE WHEN new.book > 2 THEN 'later; END' ELSE 'early' END);
		END;
		CREATE TRIGGER second AFTER INSERT ON loans BEGIN INSERT INTO history VALUES ('lent ' || new.book); END;
		CREATE TRIGGER returned BEFORE DELETE ON loans BEGIN INSERT INTO history VALUES ('back ' || old.book); END;
		CREATE TRIGGER renamed AFTER UPDATE OF name ON readers WHEN old.initial <> new.initial BEGIN INSERT INTO history VALUES (new.initial); END;
		INSERT INTO readers (card, name, settings) VALUES ('z9', 'zoe', x'4c17611331'), ('gone', 'x', NULL), ('a1', 'ann', NULL), (NULL, 'guest', NULL);
		DELETE FROM readers WHERE card = 'gone';
		INSERT INTO desk VALUES ('ANN', 'Emma'), ('zoe', 'Ulysses'), ('nobody', 'Walden'), ('stranger', 'Middlemarch');
		DELETE FROM books WHERE title = 'Middlemarch';`,
	probe: `PRAGMA foreign_keys = ON;
		INSERT INTO desk VALUES ('zoe', 'Kim'); UPDATE readers SET name = 'chloe' WHERE card = 'z9'; DELETE FROM readers WHERE card = 'a1';
		INSERT OR IGNORE INTO books (title, pence) VALUES ('same price', 425);
		SELECT rowid, card, name, initial, loans, hex(settings) FROM readers ORDER BY initial DESC;
		SELECT * FROM books; SELECT * FROM loans; SELECT rowid, * FROM history; SELECT * FROM desk ORDER BY 2; SELECT * FROM sqlite_sequence;
		SELECT type, name, sql FROM sqlite_schema ORDER BY name; PRAGMA user_version; PRAGMA application_id; PRAGMA integrity_check;`,
}

var documents = move{
	name: "JSONB",
	setup: `CREATE TABLE docs (name TEXT PRIMARY KEY, body BLOB DEFAULT (jsonb('{"tags":[]}')) CHECK (json_valid(body, 8)),
			size AS (body ->> 'size'), tags BLOB AS (jsonb_extract(body, '$.tags')) STORED);
		CREATE TABLE tagged (name, tag);
		CREATE INDEX by_size ON docs (size);
		CREATE TRIGGER tag AFTER UPDATE OF body ON docs BEGIN
			DELETE FROM tagged WHERE name = new.name; INSERT INTO tagged SELECT new.name, value FROM json_each(new.tags);
		END;
		INSERT INTO docs (name) VALUES ('b'), ('a');
		UPDATE docs SET body = jsonb_patch(body, '{size: 0x10, tags: ["é\n", 1.50]}') WHERE name = 'a';`,
	probe: `INSERT INTO docs (name) VALUES ('c'); UPDATE docs SET body = jsonb_insert(body, '$.tags[#]', name, '$.size', 2) WHERE name > 'a';
		SELECT rowid, name, hex(body), size, json(tags) FROM docs WHERE size > 0 ORDER BY size, name; SELECT * FROM tagged ORDER BY 1, 2; PRAGMA integrity_check;`,
}

// documentedDump returns the commands that the manual gives sqlite3 to dump a database.
func documentedDump(t *testing.T) string {
	t.Helper()
	line := regexp.MustCompile(`(?s)\nsqlite3 shop\.db '(\.dump[^']*)' \\\s+"([^"]+)"`).FindStringSubmatch(readFile(t, "../docs/from-sqlite.md"))
	if line == nil {
		t.Fatal("the manual does not say how to dump")
	}
	return line[1] + "\n" + line[2] + ";"
}

func TestADatabaseMovesFromSQLiteAndBackAndSurvivesCopying(t *testing.T) {
	dump := documentedDump(t)
	for _, m := range []move{library, documents} {
		t.Run(m.name, func(t *testing.T) {
			if strings.Contains(m.setup, "jsonb") && exec.CommandContext(t.Context(), "sqlite3", ":memory:", "SELECT jsonb(1)").Run() != nil {
				t.Skip("JSONB needs sqlite3 3.45 or later")
			}
			t.Chdir(t.TempDir())
			want := sqlite3(t, ":memory:", m.setup+"\n"+m.probe)
			printed(t, ".open shop?compat=sqlite\n"+sqlite3(t, ":memory:", m.setup+"\n"+dump)+
				"VACUUM INTO 'vacuumed';\n.backup backup\n.restore backup restored")

			// Sett's own defaults from here on, since the database must hold all that matters.
			ours := printed(t, ".open shop\n.dump")
			expectLines(t, "back in sqlite3", want, sqlite3(t, ":memory:", ours+m.probe))
			expectLines(t, "our dump here", want, printed(t, ours+m.probe))
			for _, folder := range []string{"shop", "vacuumed", "restored"} {
				expectLines(t, folder, want, printed(t, ".open "+folder+"\n"+m.probe))
			}
		})
	}
}

func TestADumpWithAVirtualTableIsRefusedByName(t *testing.T) {
	t.Chdir(t.TempDir())
	dump := sqlite3(t, ":memory:", "CREATE TABLE notes (body); CREATE VIRTUAL TABLE words USING fts5(body);\n.dump")
	if got := pipe(t, ".open db\n"+dump); !strings.Contains(got.Err, "Sett does not have virtual tables, such as words") {
		t.Errorf("the error is %q", got.Err)
	}
	expectLines(t, "the tables", "", printed(t, ".open db\n.tables"))
}
