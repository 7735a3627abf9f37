package repl

import "testing"

const feedAndChild = `CREATE TABLE p (id INTEGER PRIMARY KEY); CREATE TABLE c (p REFERENCES p ON DELETE CASCADE);
	CREATE CHANGEFEED f ON p; INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1);`

func TestADropSaysWhatItTookAlong(t *testing.T) {
	const want = "Warning: dropping table p cascaded: foreign keys deleted or changed 1 row of c\n" +
		"Warning: dropping change feed f discarded 2 waiting events\n"
	expect(t, outcome{Stderr: want}, pipe(t, feedAndChild+"DROP TABLE p;"))
}

func TestADumpCarriesHowFarDroppedFeedsHadCounted(t *testing.T) {
	const odd = "\"it's\u202e\""
	dump := printed(t, "CREATE TABLE t (a); CREATE CHANGEFEED "+odd+" ON t; INSERT INTO t VALUES (1), (2); DELETE FROM "+odd+"; DROP CHANGEFEED "+odd+";\n.dump")
	expectLines(t, "the next seq", "3\n", printed(t, dump+"CREATE CHANGEFEED "+odd+" ON t; INSERT INTO t VALUES (3); SELECT seq FROM "+odd+";"))
	expectLines(t, "in SQLite", "2\n", sqlite3(t, ":memory:", dump+"SELECT count(*) FROM t;"))
}

func TestADumpLoadsIntoTheDatabaseThatHasDroppedItsFeed(t *testing.T) {
	dump := printed(t, feedAndChild+"\n.dump")
	script := feedAndChild + "INSERT INTO p VALUES (3); DELETE FROM f; DROP TABLE c; DROP TABLE p;\n" + dump
	expectLines(t, "the events", "1,2,4\n", printed(t, script+"INSERT INTO p VALUES (9); SELECT group_concat(seq) FROM f;"))
}
