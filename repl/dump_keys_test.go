package repl

import "testing"

func TestADumpKeepsEachTablesKeyRules(t *testing.T) {
	const setup = `CREATE TABLE own (a TEXT PRIMARY KEY); CREATE TABLE assigned (a INTEGER PRIMARY KEY DESC);
		PRAGMA compat = sqlite; CREATE TABLE theirs (a TEXT PRIMARY KEY); CREATE TABLE bare (a INTEGER PRIMARY KEY) WITHOUT ROWID;
		INSERT INTO theirs (rowid, a) VALUES (1, 'z'), (2, NULL), (7, 'a'); INSERT INTO bare VALUES ('text');`
	const queries = `INSERT INTO assigned VALUES (NULL); SELECT a FROM assigned; SELECT rowid, a FROM theirs ORDER BY rowid; SELECT a FROM bare;
		SELECT name, wr FROM pragma_table_list WHERE name IN ('own', 'theirs') ORDER BY name; PRAGMA key_rules;`
	modes := []string{"PRAGMA compat = sett;\n", "PRAGMA compat = sqlite;\n"}
	for _, writer := range modes {
		for _, reader := range modes {
			dump := printed(t, setup+writer+".dump")
			expectLines(t, writer+reader, "1\n1|z\n2|\n7|a\ntext\nown|1\ntheirs|0\ndefault\n", printed(t, reader+dump+queries))
		}
	}
}
