package systest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/effort"
)

// series is a table n(i) of the numbers from 1 to the first argument.
const series = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1) `

func wantPlan(t *testing.T, plan string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "no "); strings.Contains(plan, absent) == negated {
			t.Errorf("want %q in the plan:\n%s", part, plan)
		}
	}
}

func TestLookupsReadTheSameFewKeysAtAnySize(t *testing.T) {
	sizes := effort.Pick([]int{2000, 6000}, []int{3000, 30_000}, []int{10_000, 100_000})
	const latest = "SELECT * FROM orders WHERE customer = ? ORDER BY placed DESC LIMIT 20"
	const login = "SELECT * FROM users WHERE email = ?"
	var counts [][2]int
	for _, rows := range sizes {
		db := openDB(t, t.TempDir()+"?sync=off")
		exec(t, db, `CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT UNIQUE, name TEXT);
			CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, placed INTEGER, total REAL);
			CREATE INDEX by_customer ON orders (customer, placed)`)
		exec(t, db, series+"INSERT INTO users SELECT i, 'u' || i || '@example.com', 'name' || i FROM n", rows)
		exec(t, db, series+"INSERT INTO orders SELECT i, i % 50, i, i / 4.0 FROM n", rows)
		if got := query(t, db, latest, 7); len(got) != 20 || got[0][0] != int64(rows-43) {
			t.Errorf("the latest orders are %v", got)
		}
		if got := query(t, db, login, "u777@example.com"); len(got) != 1 || got[0][2] != "name777" {
			t.Errorf("the user is %v", got)
		}
		counts = append(counts, [2]int{keysRead(t, db, latest, 7), keysRead(t, db, login, "u777@example.com")})
	}
	// An entry and a row for each result, and what a cursor looks ahead.
	if counts[0] != counts[1] || counts[0][0] > 2*20+3 || counts[0][1] != 2 {
		t.Errorf("keys read at %v rows: %v", sizes, counts)
	}
}

func TestSkewDecidesBetweenIndexAndScanWithoutAnalyze(t *testing.T) {
	const rows = 10_000
	conn := openConn(t, openDB(t, ":memory:"))
	exec(t, conn, "CREATE TABLE jobs (id INTEGER PRIMARY KEY, status TEXT, note TEXT); CREATE INDEX by_status ON jobs (status)")
	check := func(rare, common string) {
		t.Helper()
		const statement = "SELECT note FROM jobs WHERE status = "
		wantPlan(t, explain(t, conn, statement+"'"+rare+"'"), "Index lookup by_status")
		wantPlan(t, explain(t, conn, statement+"'"+common+"'"), "Full scan")
		wantPlan(t, explain(t, conn, statement+"?", rare), "Index lookup by_status", "no Full scan")
		wantPlan(t, explain(t, conn, statement+"?", common), "Full scan", "no by_status")
		if few, all := keysRead(t, conn, statement+"?", rare), keysRead(t, conn, statement+"?", common); few > rows/10 || all > 2*rows+5 {
			t.Errorf("read %d keys for the rare status and %d for the common one", few, all)
		}
	}
	exec(t, conn, "BEGIN")
	exec(t, conn, series+"INSERT INTO jobs SELECT i, iif(i % 100 = 0, 'failed', 'done'), 'note' FROM n", rows)
	check("failed", "done")
	exec(t, conn, "COMMIT")
	check("failed", "done")
	exec(t, conn, "UPDATE jobs SET status = iif(status = 'done', 'failed', 'done')")
	check("done", "failed")
}

func TestSkewOfAParameterDecidesUnderLimitAndInJoins(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE jobs (id INTEGER PRIMARY KEY, status TEXT, due INTEGER, owner INTEGER);
		CREATE TABLE owners (id INTEGER PRIMARY KEY, name TEXT);
		CREATE INDEX by_status ON jobs (status); CREATE INDEX by_due ON jobs (due)`)
	exec(t, db, series+"INSERT INTO jobs SELECT i, iif(i % 1000 = 0, 'failed', 'done'), -i, 1 + i % 3000 FROM n", 10_000)
	exec(t, db, series+"INSERT INTO owners SELECT i, 'name' FROM n", 3000)
	const next = "SELECT id FROM jobs WHERE status = ? ORDER BY due LIMIT 2 OFFSET 1"
	for status, want := range map[string][][]any{"failed": {{int64(9000)}, {int64(8000)}}, "done": {{int64(9998)}, {int64(9997)}}} {
		if diff := cmp.Diff(want, query(t, db, next, status)); diff != "" {
			t.Errorf("the next jobs that are %s:\n%s", status, diff)
		}
		if keys := keysRead(t, db, next, status); keys > 25 {
			t.Errorf("read %d keys for the next jobs that are %s", keys, status)
		}
		if keys := keysRead(t, db, "SELECT * FROM jobs JOIN owners o ON o.id = owner WHERE status = ? ORDER BY due LIMIT 3", status); keys > 30 {
			t.Errorf("read %d keys for the next jobs that are %s, with their owners", keys, status)
		}
	}
	const joined = "SELECT * FROM owners o JOIN jobs ON owner = o.id WHERE status = ?"
	if few, all := keysRead(t, db, joined, "failed"), keysRead(t, db, joined, "done"); few > 35 || all > 13_500 {
		t.Errorf("the join read %d keys for the rare status and %d for the common one", few, all)
	}
}

func TestPlanDoesNotSeekEveryCombinationOfTwoLongLists(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (a, b, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 2), (1, 999)")
	list := "0"
	for i := range 300 {
		list += fmt.Sprint(", ", i)
	}
	statement := fmt.Sprintf("SELECT b FROM t WHERE a IN (%s) AND b IN (%[1]s)", list)
	wantRows(t, db, statement, []any{2})
	wantPlan(t, explain(t, db, "ANALYZE "+statement), "seeks=300,")
}

func TestPlansFollowTheData(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, city TEXT);
		CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, day INTEGER, code TEXT, total REAL, note TEXT);
		CREATE INDEX by_name ON customers (name);
		CREATE INDEX by_customer ON orders (customer, day);
		CREATE INDEX by_code ON orders (code);
		CREATE INDEX by_total ON orders (total) RANKED;
		CREATE VIEW spending AS SELECT customer, sum(total) AS spent FROM orders GROUP BY customer;
		CREATE VIEW named AS SELECT o.*, c.name FROM orders o JOIN customers c ON c.id = o.customer`)
	exec(t, db, series+"INSERT INTO customers SELECT i, 'Name' || i, 'city' || i % 7 FROM n", 500)
	exec(t, db, series+"INSERT INTO orders SELECT i, 1 + i % 500, i % 365, 'c' || i, i, 'note' || i FROM n", 5000)
	for _, test := range []struct {
		statement string
		mostKeys  int
		plan      []string
	}{
		{"SELECT * FROM orders WHERE id = 5", 1, []string{"Primary key get"}},
		{"SELECT * FROM orders WHERE id IN (9, 5, 9) OR id = 7", 5, []string{"Primary key get"}},
		{"SELECT * FROM orders WHERE id > 100 ORDER BY id DESC LIMIT 3", 6, []string{"Primary key range", "reverse", "no Sort"}},
		{"SELECT day FROM orders WHERE customer = 5 AND day > 9", 15, []string{"Index range by_customer", "index only", "no Fetch"}},
		{"SELECT * FROM orders WHERE customer IN (7, 5) ORDER BY customer DESC, day DESC", 50, []string{"by_customer", "no Sort"}},
		{"SELECT * FROM orders WHERE (customer, day) > (7, 100) ORDER BY customer, day LIMIT 5", 15, []string{"Index range by_customer"}},
		{"SELECT * FROM orders WHERE customer = 5 AND code = 'c4'", 5, []string{"by_code"}},
		{"SELECT * FROM orders WHERE total > 4990", 30, []string{"by_total"}},
		{"SELECT * FROM orders WHERE total > 10", 5005, []string{"Full scan"}},
		{"SELECT * FROM orders WHERE customer = 5 OR code = 'c77'", 30, []string{"Union of ranges", "by_customer", "by_code"}},
		{"SELECT * FROM orders WHERE code GLOB 'c499*'", 30, []string{"Index range by_code"}},
		{"SELECT * FROM customers WHERE name LIKE 'nAME49%'", 30, []string{"Index range by_name"}},
		{"SELECT * FROM orders WHERE code LIKE 'C499%'", 5005, []string{"Full scan"}},
		{"SELECT max(day) FROM orders WHERE customer = 5", 3, []string{"Limit 1", "reverse"}},
		{"SELECT min(id) FROM orders", 3, []string{"Limit 1"}},
		{"SELECT * FROM orders ORDER BY note LIMIT 3", 5005, []string{"top rows only"}},
		{"SELECT * FROM orders ORDER BY customer, note LIMIT 3", 30, []string{"by_customer", "top rows only"}},
		{"SELECT customer, count(*) FROM orders GROUP BY customer LIMIT 2", 30, []string{"in index order"}},
		{"SELECT * FROM spending WHERE customer = 5", 30, []string{"by_customer"}},
		{"SELECT * FROM named WHERE name = 'name7'", 30, []string{"by_name", "by_customer", "Loop join"}},
		{"SELECT * FROM orders o JOIN customers c ON c.id = o.customer", 5530, []string{"Hash join"}},
		{"SELECT * FROM orders o JOIN customers c ON c.id = o.customer ORDER BY o.id DESC LIMIT 5", 15, nil},
		{"SELECT c.id, count(o.note) FROM customers c LEFT JOIN orders o ON o.customer = c.id GROUP BY c.id LIMIT 3", 100, nil},
		{"SELECT * FROM customers a JOIN orders b ON a.city IS b.note", 5510, []string{"Hash join on"}},
		{"SELECT * FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders WHERE note = c.city)", 10_510, []string{"built once"}},
		// Two scans, and not one for each of the 14 rounds. The rest is for pricing a skip scan beside the first.
		{"WITH r(n) AS (SELECT 1 UNION SELECT id FROM orders, r WHERE day = n) SELECT * FROM r", 10_510, []string{"built once"}},
		{"SELECT (SELECT count(*) FROM spending WHERE spent = c.id) FROM customers c", 5510, []string{"built once"}},
		{`SELECT * FROM customers WHERE name LIKE 'name49%' ESCAPE '\'`, 30, []string{"Index range by_name"}},
		{"SELECT * FROM orders WHERE 1 = 0", 0, nil},
		{"SELECT * FROM orders WHERE (customer, day) IN ((5, 4), (7, 6))", 30, []string{"by_customer"}},
		{"SELECT * FROM orders WHERE (note, code) IN (VALUES ('note5', 'c5'))", 5, []string{"by_code"}},
		{"SELECT * FROM orders WHERE code > 'c8' OR code = 'c8' AND id > 8 ORDER BY code, id LIMIT 5", 15, []string{"Index range by_code"}},
		{"SELECT * FROM orders WHERE code < lower('C2') OR code = trim('c2') AND id < 2 ORDER BY code DESC, id DESC LIMIT 5", 15, nil},
		{"SELECT * FROM customers c LEFT JOIN spending s ON s.customer = c.id WHERE c.id = 5", 30, []string{"by_customer"}},
		{"SELECT * FROM orders o JOIN (SELECT DISTINCT code FROM orders) USING (code) WHERE o.code = 'c5'", 10, nil},
		{"SELECT * FROM (SELECT *, rank() OVER (PARTITION BY customer ORDER BY day) AS n FROM orders) WHERE customer = 5 AND n = 1", 30, nil},
		{"SELECT * FROM (SELECT id, (SELECT city FROM customers WHERE id = customer) FROM orders) ORDER BY id DESC LIMIT 5", 15, nil},
		{"SELECT * FROM (SELECT * FROM orders ORDER BY code) LIMIT 5", 15, nil},
		{"SELECT * FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE o.code = 'c9'", 6, []string{"by_code", "no left"}},
		{"SELECT * FROM customers WHERE id + 0 = (SELECT max(day + 0) FROM orders)", 5510, []string{"run once", "no runs="}},
		{"SELECT * FROM customers WHERE id IN (SELECT customer FROM orders WHERE code = 'c9')", 6, []string{"Primary key get customers"}},
		{"SELECT (SELECT count(*) FROM orders WHERE total > o.total) FROM orders o WHERE id = 9", 200, []string{"Count by rank"}},
		{"SELECT count(1) FROM orders WHERE total > 10", 200, []string{"Count by rank"}},
		{"SELECT * FROM orders NOT INDEXED WHERE customer = 5", 5005, []string{"Full scan"}},
		{"SELECT * FROM orders INDEXED BY by_customer WHERE customer = 5 AND code = 'c4'", 30, []string{"by_customer"}},
		{"SELECT * FROM orders WHERE note = 'note5' AND day > 3", 5005, []string{"CREATE INDEX orders_by_note ON orders (note, day)"}},
	} {
		query(t, db, test.statement) // the first use of a ranked index builds its counts
		wantPlan(t, explain(t, db, "ANALYZE "+test.statement), test.plan...)
		if keys := keysRead(t, db, test.statement); keys > test.mostKeys {
			t.Errorf("%s read %d keys, want at most %d", test.statement, keys, test.mostKeys)
		}
	}
}

func TestJoinOf64TablesFindsItsOnlyGoodOrder(t *testing.T) {
	db := openDB(t, ":memory:")
	var tables, conditions []string
	for i := range 64 {
		exec(t, db, fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY, next INTEGER)", i))
		exec(t, db, series+fmt.Sprintf("INSERT INTO t%d SELECT i, 1 + i %% 10 FROM n", i), 10)
		tables, conditions = append(tables, fmt.Sprint("t", i*27%64)), append(conditions, fmt.Sprintf("t%d.next = t%d.id", i, i+1))
	}
	conditions[63] = "t0.id = 1"
	statement := "SELECT t63.id FROM " + strings.Join(tables, ", ") + " WHERE " + strings.Join(conditions, " AND ")
	wantRows(t, db, statement, []any{1 + 63%10})
	if keys := keysRead(t, db, statement); keys != 64 {
		t.Errorf("read %d keys, want one for each table", keys)
	}
}

func TestCachedPlanFollowsSchemaPragmasAndTemporaryObjects(t *testing.T) {
	db := openDB(t, ":memory:")
	a, b := openConn(t, db), openConn(t, db)
	const statement = "SELECT * FROM t WHERE x = 1"
	exec(t, a, "CREATE TABLE t (x); INSERT INTO t VALUES (1)")
	wantPlan(t, explain(t, a, statement), "Full scan")
	exec(t, a, "BEGIN; CREATE INDEX by_x ON t (x)")
	wantPlan(t, explain(t, a, statement), "by_x")
	wantPlan(t, explain(t, b, statement), "Full scan")
	exec(t, a, "COMMIT; PRAGMA optimizer = off")
	wantPlan(t, explain(t, b, statement), "by_x")
	wantPlan(t, explain(t, a, statement), "Full scan")
	exec(t, b, "CREATE TEMP VIEW t AS SELECT 1 AS x, 'mine'")
	wantRows(t, b, statement, []any{1, "mine"})
	wantRows(t, db, statement, []any{1})
}

func TestPartialIndexIsUsedOnlyWhereItsConditionIsImplied(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE t (k TEXT, n INTEGER, note TEXT);
		CREATE INDEX part ON t (lower(k)) INCLUDE (note) WHERE n > 10 OR note IS NOT NULL AND k IN ('a', 'b')`)
	for condition, implied := range map[string]bool{
		"n > 10": true, "n >= 11": true, "20 < n": true, "n IN (11, 12)": true, "n BETWEEN 11 AND 20": true, "n = 11 OR n > 50": true,
		"n >= 10": false, "n < 20": false, "n IN (10, 12)": false, "n > ?": false, "n = 11 OR n IS NULL": false, "k = 'a'": false,
		"k = 'a' AND note LIKE 'x%'": true, "k = 'A' COLLATE NOCASE AND note = 'x'": false,
	} {
		statement := "SELECT note FROM t %s WHERE lower(k) = 'a' AND (" + strings.ReplaceAll(condition, "%", "%%") + ")"
		_, err := tryQuery(t.Context(), db, "EXPLAIN "+fmt.Sprintf(statement, "INDEXED BY part"))
		if plan := explain(t, db, fmt.Sprintf(statement, "")); strings.Contains(plan, "part") != implied || (err == nil) != implied {
			t.Errorf("%s: implied is %v, but the hint gives %v and the plan is\n%s", condition, implied, err, plan)
		}
	}
}
