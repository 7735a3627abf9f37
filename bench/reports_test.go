package bench

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// openChinook loads Luis Rocha's sample database into Sett and into modernc's SQLite.
func openChinook(tb testing.TB) (sett, sqlite *sql.DB) {
	const path = "../../shared/data/chinook.sql"
	script, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		tb.Skip("Chinook is not at " + path)
	}
	check(err)
	sett, sqlite = openSQL(tb, "sett"), openSQL(tb, "sqlite")
	must(sett.Exec(string(script)))
	must(sqlite.Exec(string(script) + "; ANALYZE"))
	return sett, sqlite
}

// reports yields each query with its name.
func reports() iter.Seq2[string, string] {
	return func(yield func(name, query string) bool) {
		for _, report := range strings.Split(string(must(os.ReadFile("testdata/reports.sql"))), "-- ")[1:] {
			if name, query, _ := strings.Cut(report, "\n"); !yield(name, query) {
				return
			}
		}
	}
}

func allRows(rows *sql.Rows, err error) (all [][]any) {
	check(err)
	defer rows.Close()
	for width := len(must(rows.Columns())); rows.Next(); {
		row, pointers := make([]any, width), make([]any, width)
		for i := range row {
			pointers[i] = &row[i]
		}
		check(rows.Scan(pointers...))
		all = append(all, row)
	}
	check(rows.Err())
	return all
}

func TestChinookReportsGiveSQLitesRows(t *testing.T) {
	sett, sqlite := openChinook(t)
	for name, query := range reports() {
		want := allRows(sqlite.Query(query))
		if diff := cmp.Diff(want, allRows(sett.Query(query))); diff != "" || len(want) == 0 {
			t.Errorf("%s, of %d rows (-SQLite +Sett):\n%s", name, len(want), diff)
		}
	}
}

func BenchmarkChinookReportsBesideSQLite(b *testing.B) {
	sett, sqlite := openChinook(b)
	for name, query := range reports() {
		b.Run(name, func(b *testing.B) {
			ours, theirs := must(sett.Prepare(query)), must(sqlite.Prepare(query))
			times := contest(100*time.Millisecond, func() { allRows(ours.Query()) }, func() { allRows(theirs.Query()) })
			report(b, map[string]float64{"sett-ms": times[0] * 1e3, "sqlite-ms": times[1] * 1e3, "x-sqlite's-time": times[0] / times[1]})
		})
	}
}

func BenchmarkPlanningAJoinOf64BesideSQLite(b *testing.B) {
	var schema string
	var tables, conditions []string
	for i := range 64 {
		schema += fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY, next INTEGER);", i)
		tables, conditions = append(tables, fmt.Sprint("t", i*27%64)), append(conditions, fmt.Sprintf("t%d.next = t%d.id", i, i+1))
	}
	query := "SELECT t63.id FROM " + strings.Join(tables, ", ") + " WHERE " + strings.Join(conditions[:63], " AND ") + " AND t0.id = "
	plan := func(driver string) func() {
		db, id := openSQL(b, driver), 0
		must(db.Exec(schema))
		return func() {
			id++ // new text each time, so that no cache has its plan
			allRows(db.Query(fmt.Sprint(query, id)))
		}
	}
	times := contest(200*time.Millisecond, plan("sett"), plan("sqlite"))
	report(b, map[string]float64{"sett-ms": times[0] * 1e3, "sqlite-ms": times[1] * 1e3, "x-sqlite's-time": times[0] / times[1]})
}
