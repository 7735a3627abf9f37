package systest

import (
	"os"
	"regexp"
	"testing"
)

func TestALateAcknowledgementSparesTheNextJobInTheManualsQueue(t *testing.T) {
	page := string(must(os.ReadFile(repository + "/docs/sorted-sets.md")))
	statement := func(start string) string { return regexp.MustCompile("(?m)^" + start + " .*").FindString(page) }
	claim, acknowledge := statement("UPDATE jobs SET"), statement("DELETE FROM jobs WHERE")
	const add = "INSERT INTO jobs (task, due) VALUES (?, 100);"

	db := openDB(t, ":memory:")
	exec(t, db, statement("CREATE TABLE jobs"))
	exec(t, db, add+claim+acknowledge, "first")
	exec(t, db, add+claim, "second")
	exec(t, db, acknowledge)
	wantRows(t, db, "SELECT task FROM jobs", []any{"second"})
}
