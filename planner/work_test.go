package planner_test

import (
	"fmt"
	"strings"
	"testing"
)

// fleet returns a database with so many trips. One boat has 20 of them however many there are.
func fleet(t testing.TB, trips int) *database {
	const counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO %s SELECT %s FROM n"
	db := newDatabase(t)
	for _, sql := range []string{
		"CREATE TABLE trip (id INTEGER PRIMARY KEY, boat INT, port TEXT, day INT, back INT, phase TEXT, ended TEXT, log TEXT)",
		"CREATE TABLE boat (id INTEGER PRIMARY KEY, name TEXT UNIQUE)",
		"CREATE TABLE port (name TEXT PRIMARY KEY, code TEXT UNIQUE)",
		"CREATE TABLE repair (id INTEGER PRIMARY KEY, boat INT, day INT)",
		fmt.Sprintf(counting, trips, "trip", fmt.Sprintf(`i, i %% %d, 'p' || (i %% 4), i * 7 %% %d, iif(i %% 500 = 0, NULL, i),
			iif(i %% 2, 'new', 'a'), iif(i %% 2, NULL, printf('2021-%%08d', i)), '{}'`, trips/20, trips+1)),
		fmt.Sprintf(counting, trips/20, "boat", "i - 1, 'b' || i"),
		"INSERT INTO port VALUES ('p0', 'A'), ('p1', 'B'), ('p2', 'C'), ('p3', 'D')",
		"INSERT INTO repair VALUES (9001, 8, 3), (9002, 5, 5)",
		"CREATE INDEX by_boat ON trip (boat)", "CREATE INDEX by_day ON trip (day)", "CREATE INDEX by_back ON trip (back)",
		"CREATE INDEX by_port ON trip (port, day)", "CREATE INDEX by_end ON trip (phase, ended) WHERE ended IS NOT NULL",
		"CREATE INDEX by_stage ON trip (phase, boat)", "CREATE INDEX repair_day ON repair (day)",
		"CREATE VIEW voyage AS SELECT id, boat, json(log) AS log, (SELECT name FROM boat WHERE boat.id = trip.boat) AS name FROM trip",
		"CREATE VIEW event AS SELECT boat, day FROM trip UNION ALL SELECT boat, day FROM repair",
		"CREATE VIEW recent AS SELECT id, boat, day FROM trip ORDER BY day DESC",
		"CREATE VIEW tally AS SELECT boat, count(*) AS n FROM trip GROUP BY boat",
		"ANALYZE",
	} {
		_, err := db.do(sql, false)
		check(t, err)
	}
	return db
}

// TestFewRowsCostFewKeys runs each query on tables of two sizes. It must give the rows
// that it gives with the optimizer off, and read few keys, and no more in the larger table.
func TestFewRowsCostFewKeys(t *testing.T) {
	const mostKeys, slack = 260, 10
	small, large := fleet(t, 4000), fleet(t, 12_000)
	for name, sql := range map[string]string{
		"DISTINCT in order":             "SELECT DISTINCT day, port FROM trip WHERE log = '{}' ORDER BY day LIMIT 3",
		"groups in order":               "SELECT boat, count(*) FROM trip GROUP BY boat ORDER BY boat DESC LIMIT 3",
		"groups partly in order":        "SELECT boat, log, count(*) FROM trip GROUP BY boat, log LIMIT 3",
		"IN list in order":              "SELECT id FROM trip WHERE port IN ('p1', 'p2') AND log = '{}' ORDER BY day LIMIT 3",
		"IN subquery in order":          "SELECT id FROM trip WHERE port IN (SELECT name FROM port WHERE code > 'B') ORDER BY day DESC LIMIT 3",
		"NULLS LAST":                    "SELECT id FROM trip WHERE log = '{}' ORDER BY back NULLS LAST LIMIT 3",
		"NULLS FIRST, descending":       "SELECT back FROM trip ORDER BY back DESC NULLS FIRST LIMIT 30",
		"NULLS LAST after a list":       "SELECT day FROM trip WHERE port IN ('p1', 'p2') ORDER BY port, day NULLS LAST LIMIT 3",
		"UNION ALL in order":            "SELECT id, day FROM trip WHERE log = '{}' UNION ALL SELECT id, day FROM repair ORDER BY day DESC, id DESC LIMIT 4",
		"UNION in order":                "SELECT day, boat FROM trip UNION SELECT day, boat FROM repair ORDER BY day LIMIT 9",
		"EXCEPT in order":               "SELECT day FROM trip EXCEPT SELECT day FROM repair ORDER BY 1 LIMIT 9",
		"compound view in order":        "SELECT day FROM event ORDER BY day LIMIT 5",
		"window in order":               "SELECT row_number() OVER (ORDER BY day) FROM trip WHERE log = '{}' ORDER BY day LIMIT 3",
		"window that looks ahead":       "SELECT sum(id) OVER (ORDER BY day ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING) FROM trip ORDER BY day LIMIT 3",
		"order after one row":           "SELECT id FROM trip JOIN port ON name = port WHERE code = 'B' ORDER BY day LIMIT 3",
		"order of two tables":           "SELECT id FROM port JOIN trip ON name = port ORDER BY name, day LIMIT 3",
		"max with a bare column":        "SELECT id, max(day) FROM trip WHERE log = '{}'",
		"min with a bare column":        "SELECT id, min(back) FROM trip",
		"max of a join":                 "SELECT max(day) FROM trip JOIN port ON name = port",
		"max of a view":                 "SELECT max(day) FROM event",
		"HAVING on a key":               "SELECT max(log) FROM trip GROUP BY boat HAVING boat = 8",
		"unlikely":                      "SELECT sum(id) FROM trip WHERE log = '{}' AND unlikely(day = 70 OR likelihood(back = 9, 0.5))",
		"optional condition":            "SELECT id FROM trip WHERE (?1 IS NULL OR day = ?1) AND (?1 = 1 OR boat = ?1)",
		"OR across tables":              "SELECT sum(trip.id) FROM trip JOIN boat ON boat.id = boat WHERE name = 'b9' OR day = 70",
		"contradiction":                 "SELECT id FROM trip WHERE log = 'a' AND log > 'b'",
		"subquery against a view":       "SELECT sum(day) FROM event WHERE boat = (SELECT id FROM boat WHERE name = 'b9')",
		"OR on a view's subquery":       "SELECT sum(id) FROM voyage WHERE id = 3 OR boat = 8 AND name = 'b9'",
		"join into a view":              "SELECT max(voyage.name || log) FROM boat JOIN voyage ON boat = boat.id WHERE boat.name = 'b9'",
		"join into a compound":          "SELECT sum(day) FROM boat JOIN event ON boat = id WHERE name = 'b9'",
		"join into a sorted view":       "SELECT sum(day) FROM boat JOIN recent ON boat = boat.id WHERE name = 'b9'",
		"left join into groups":         "SELECT n FROM boat LEFT JOIN tally ON boat = id WHERE name = 'b9'",
		"left join into a join":         "SELECT count(code) FROM boat LEFT JOIN (trip JOIN port ON port.name = port) ON boat = boat.id WHERE boat.name = 'b9'",
		"full join, one side needed":    "SELECT sum(trip.id) FROM trip FULL JOIN boat ON boat.id = boat WHERE name = 'b9'",
		"full join, both needed":        "SELECT sum(trip.id) FROM boat FULL JOIN trip ON boat.id = boat WHERE name = 'b9' AND day > 0",
		"IN a large subquery":           "SELECT id FROM boat WHERE name = 'b9' AND id + 1 IN (SELECT id FROM trip)",
		"NOT IN a large subquery":       "SELECT -id NOT IN (SELECT back FROM trip) IS NULL FROM boat WHERE name = 'b9'",
		"row IN a large subquery":       "SELECT (port, day) IN (SELECT port, day FROM trip) FROM trip WHERE id = 5",
		"EXISTS of a few rows":          "SELECT sum(id) FROM trip WHERE EXISTS (SELECT 1 FROM repair WHERE repair.day = trip.day)",
		"skip for DISTINCT":             "SELECT DISTINCT port FROM trip WHERE log = '{}' ORDER BY port",
		"skip for count(DISTINCT)":      "SELECT count(DISTINCT port) FROM trip",
		"skip to a later column":        "SELECT sum(id) FROM trip INDEXED BY by_stage WHERE boat = 8",
		"sort under EXISTS":             "SELECT EXISTS (SELECT 1 FROM trip ORDER BY log)",
		"sorted view under EXISTS":      "SELECT EXISTS (SELECT 1 FROM (SELECT * FROM trip ORDER BY log) WHERE back > 0)",
		"sorted view in a new order":    "SELECT port FROM (SELECT * FROM trip ORDER BY log) ORDER BY port LIMIT 3",
		"groups of a sorted view":       "SELECT group_concat(day) FROM recent GROUP BY boat LIMIT 2",
		"unread column of a view":       "SELECT x FROM (SELECT id AS x, (SELECT count(*) FROM trip WHERE +day = boat.id) FROM boat ORDER BY id LIMIT 3)",
		"unread left joins":             "SELECT count(*) FROM repair LEFT JOIN trip ON trip.id = repair.id LEFT JOIN (SELECT log FROM trip GROUP BY log) AS v ON v.log = 'x'",
		"OFFSET of a parameter":         "SELECT DISTINCT day FROM trip WHERE log = '{}' UNION SELECT day FROM repair ORDER BY 1 LIMIT 3 OFFSET ?",
		"latest of each key":            "SELECT id FROM trip JOIN (SELECT max(id) AS id FROM trip WHERE boat BETWEEN 3 AND 7 GROUP BY boat) USING (id) ORDER BY day LIMIT 3",
		"walk that finds nothing":       "SELECT id FROM trip WHERE phase = 'a' AND ended < '2019' || '-' OR phase = 'b' AND ended < '2019' || '-' ORDER BY id LIMIT 20",
		"walk that finds only a few":    "SELECT id FROM trip WHERE phase = 'a' AND ended < (SELECT '2021-0000001') ORDER BY id LIMIT 20",
		"walk that a skip scan beats":   "SELECT id FROM trip WHERE boat = (SELECT -?) AND +phase = 'a' ORDER BY back LIMIT 20",
		"join that a parameter narrows": "SELECT sum(trip.id) FROM boat JOIN trip ON boat = boat.id WHERE +name = 'b9' AND day < ?",
		"join cut short in a subquery":  "SELECT sum(trip.id) FROM boat JOIN trip ON boat = boat.id WHERE name NOT IN (SELECT log FROM trip) AND +name > '' AND day < ?",
		"range across an equality":      "SELECT sum(n) FROM tally JOIN (SELECT DISTINCT boat FROM trip) AS v USING (boat) WHERE v.boat < 3",
		"OR across an equality":         "SELECT sum(day) FROM boat JOIN event ON boat = id WHERE name = 'b9' OR boat = 7",
		"common part of an OR":          "SELECT sum(n) FROM tally WHERE boat = 8 AND n > 5 OR boat = 8 AND n < 2",
		"list outside a range":          "SELECT id FROM trip WHERE log IN ('a', 'b') AND log > 'c'",
		"empty range without an index":  "SELECT id FROM trip WHERE log BETWEEN 'b' AND 'a'",
		"left join for what it misses":  "SELECT count(*) FROM port LEFT JOIN trip ON port = name WHERE trip.id IS NULL",
		"hash join with an empty side":  "SELECT count(*) FROM trip JOIN port ON +name = +port WHERE +code > 'X'",
		"each side of an OR":            "SELECT sum(n) FROM boat JOIN (SELECT boat, sum(day) AS n FROM trip GROUP BY boat) ON boat = id WHERE name = 'b9' AND n > 5 OR id < 0",
		"walk that an EXISTS beats":     "SELECT id FROM trip WHERE EXISTS (SELECT 1 FROM boat WHERE boat.id = boat AND boat.id IN (-1, -2, -3)) LIMIT 1",
		"OR across tables, in order":    "SELECT trip.id FROM port JOIN trip ON port = name WHERE code = 'B' OR back = 7 ORDER BY day LIMIT 3",
		"bound that a subquery gives":   "SELECT count(log) FROM trip WHERE day > (SELECT max(day) - 5 FROM trip)",
	} {
		t.Run(name, func(t *testing.T) {
			rows, few := small.measure(t, sql)
			_, many := large.measure(t, sql)
			if many > min(mostKeys, few+slack) {
				plan, _ := large.do(sql, true)
				t.Errorf("%s\nread %d keys of the small table, and %d of the large:\n%s", sql, few, many, plan)
			}
			small.settings.Naive = true
			defer func() { small.settings.Naive = false }()
			if want, _ := small.measure(t, sql); rows != want {
				t.Errorf("%s\ngave %q, but with the optimizer off %q", sql, rows, want)
			}
		})
	}
}

// measure returns the first column of a query's rows, and how many keys it reads.
func (db *database) measure(t *testing.T, sql string) (rows string, keys int64) {
	before := db.tx.KeysRead()
	rows, err := db.do(sql, false)
	check(t, err)
	return rows, db.tx.KeysRead() - before
}

// Pricing a ranked index would count its keys, which a lookup that no other index can beat has no need of.
func TestCoveredLookupHasNoChoice(t *testing.T) {
	db := fleet(t, 2000)
	_, err := db.do("CREATE INDEX by_name ON trip (port, back) RANKED", false)
	check(t, err)
	_, err = db.do("ANALYZE", false)
	check(t, err)
	const sql = "SELECT back FROM trip WHERE port = ? AND back > ? ORDER BY back"
	if _, keys := db.measure(t, sql); keys > 1 {
		t.Errorf("%s read %d keys to find no row", sql, keys)
	}
}

func TestAdviceNamesAnAsynchronousIndex(t *testing.T) {
	db := fleet(t, 2000)
	db.analyze = true
	for _, step := range [][2]string{
		{"ANALYZE", "would be served by: CREATE INDEX trip_by_log ON trip (log)"},
		{"CREATE INDEX later ON trip (log) ASYNC", "would be served by: INDEXED BY later"},
	} {
		_, err := db.do(step[0], false)
		check(t, err)
		plan, err := db.do("SELECT id FROM trip WHERE log = 'torn'", true)
		if check(t, err); !strings.HasSuffix(plan, step[1]) {
			t.Errorf("after %s, the plan does not end with %q:\n%s", step[0], step[1], plan)
		}
	}
}

// Views within views are each planned in several ways, which must not multiply without end.
func TestNestedAlternativesArePlanned(t *testing.T) {
	sql := "SELECT id, boat FROM trip"
	for range 40 {
		sql = "SELECT v.id, v.boat FROM boat JOIN (" + sql + " ORDER BY 1) AS v ON v.boat = boat.id WHERE (?1 IS NULL OR name = ?1) AND (boat.id = 3 OR v.id = 4)"
	}
	_, err := fleet(t, 2000).do(sql+" LIMIT 5", true)
	check(t, err)
}

func BenchmarkPlanningLargeJoin(b *testing.B) {
	var from, order strings.Builder
	from.WriteString("SELECT t0.log FROM trip t0")
	order.WriteString(" WHERE t9.day > ? ORDER BY t0.id")
	for i := 1; i < 64; i++ {
		fmt.Fprintf(&from, " JOIN trip t%d ON t%[1]d.%s = t%d.back", i, []string{"id", "boat"}[i%2], i-1)
		fmt.Fprintf(&order, ", t%d.id", i)
	}
	db := fleet(b, 2000)
	for name, sql := range map[string]string{"plain": from.String(), "ordered": from.String() + order.String() + " LIMIT 10"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := db.do(sql, true)
				check(b, err)
			}
		})
	}
}
