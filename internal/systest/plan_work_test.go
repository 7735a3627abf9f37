package systest

import (
	"fmt"
	"strings"
	"testing"
)

// A workCase is a query on the tables of bench/differential, whose skew misleads estimates. Its rows and work are SQLite's.
type workCase struct {
	name        string
	partitioned bool
	indexes     string // with a semicolon between them
	sql         string
	args        []any
	rows        string
	work        int
}

func TestMisleadingTablesCostLittleMoreThanInSQLite(t *testing.T) {
	const freeKeys, mostWork = 200, 20
	for _, c := range workCases {
		t.Run(c.name, func(t *testing.T) {
			db := openDB(t, ":memory:")
			exec(t, db, c.schema())
			var rows []string
			for _, row := range query(t, db, c.sql, c.args...) {
				rows = append(rows, fmt.Sprint(row))
			}
			if got, want := strings.Join(rows, " "), strings.Join(strings.Fields(c.rows), " "); got != want {
				t.Errorf("the rows are %s, want %s", got, want)
			}
			if keys := keysRead(t, db, c.sql, c.args...); keys > max(freeKeys, mostWork*c.work) {
				t.Errorf("read %d keys, where SQLite's work is %d:\n%s", keys, c.work, explain(t, db, c.sql, c.args...))
			}
		})
	}
}

// schema returns the statements that make and fill the case's tables.
func (c workCase) schema() string {
	fill := func(table string, rows int, columns string) string {
		return strings.Replace(series, "?1", fmt.Sprint(rows), 1) + "INSERT INTO " + table + " SELECT " + columns + " FROM n"
	}
	trip := "CREATE TABLE trip (id INTEGER PRIMARY KEY, boat INT, port TEXT NOT NULL, state TEXT, day INT, back INT, tag TEXT COLLATE NOCASE, extra)"
	if c.partitioned {
		trip += " PARTITION BY HASH (id) PARTITIONS 3"
	}
	statements := []string{
		"CREATE TABLE boat (id INTEGER PRIMARY KEY, name TEXT UNIQUE, port TEXT, built INT)", trip,
		"CREATE TABLE repair (boat INT NOT NULL, day INT NOT NULL, trip INT, cost REAL, PRIMARY KEY (boat, day))",
		"CREATE VIEW voyage AS SELECT id, boat, state, day, (SELECT name FROM boat WHERE boat.id = trip.boat) AS name FROM trip",
		"CREATE VIEW tally AS SELECT boat, max(day) AS day, count(*) AS n FROM trip GROUP BY boat",
		fill("boat", 250, "i, iif(i = 7, NULL, 'b' || i), 'p' || (i % 5), 1950 + i % 50"),
		fill("trip", 3000, `i, CASE WHEN i % 3 = 0 THEN 1 WHEN i % 499 = 0 THEN NULL ELSE 1 + i * 11 % 240 END, iif(i < 12, 'p4', 'p' || (i % 4)),
			CASE WHEN i > 2990 THEN 'lost' WHEN i % 61 = 0 THEN 'late' ELSE 'done' END, i * 7 % 3001, iif(i % 10 = 0, NULL, i / 2 * 2),
			iif(i % 7 = 0, 'T', 't') || (i % 40), CASE i % 6 WHEN 0 THEN NULL WHEN 1 THEN 1 WHEN 2 THEN 1.0 WHEN 3 THEN '1' WHEN 4 THEN 'a' ELSE i % 50 / 2.0 END`),
		fill("repair", 600, "iif(i % 4 = 0, 2, 1 + i % 120), i * 5, iif(i % 9 = 0, NULL, i * 13 % 3000), i % 97 / 2.0"),
	}
	for i, index := range strings.Split(c.indexes, ";") {
		create := "CREATE INDEX"
		index, unique := strings.CutPrefix(strings.TrimSpace(index), "UNIQUE")
		if unique {
			create = "CREATE UNIQUE INDEX"
		}
		statements = append(statements, fmt.Sprintf("%s i%d ON %s", create, i, index))
	}
	return strings.Join(append(statements, "ANALYZE"), ";\n")
}

var workCases = []workCase{
	{
		name: "a subquery that gives NULL ends the scan", work: 1,
		indexes: `boat (built, port); trip (extra, port); trip (tag); trip (port); trip (port, boat); trip (tag DESC); trip (state, back); UNIQUE trip
			(day)`,
		sql: `SELECT count(*) FROM (SELECT t.port FROM boat AS b LEFT JOIN trip AS t ON t.boat = b.id WHERE (b.id = ?1 OR t.tag < ?2 OR t.extra = ?3
			AND t.back >= ?4) AND t.day > (SELECT min(t3.day) FROM trip AS t3 WHERE t3.tag = ?2) LIMIT ?5)`,
		args: []any{120, "x", "1", 1500, 100},
		rows: "[0]",
	},
	{
		name: "a constant reaches into EXISTS", work: 1,
		indexes: `boat (id); trip (back, boat); trip (port, back DESC); trip (port, tag DESC, day); trip (boat, id DESC, port); trip (boat); trip (boat);
			UNIQUE trip (day); trip (port, day); trip (state, back)`,
		sql: `SELECT t.day, rank() OVER (PARTITION BY t.day ORDER BY t.day GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS a FROM tally AS t WHERE t.n
			= 1 AND EXISTS (SELECT 1 FROM boat AS b WHERE b.id = t.n AND b.built IN (1950, 1990)) ORDER BY t.day, t.day LIMIT 1`,
	},
	{
		name: "a list excludes a branch of OR", work: 84,
		indexes: `trip (tag DESC, day, boat); trip (back); trip (state, tag); trip (boat DESC, extra); trip (tag, port); repair (cost, day); repair (day,
			cost DESC); trip (boat, day)`,
		sql: `SELECT boat, day FROM trip AS t WHERE t.port IN (?1, ?1, ?2, ?3) AND (t.port >= ?4 OR t.tag = ?5 OR t.id IS NOT NULL AND t.boat = ?6)
			UNION ALL SELECT boat, day FROM repair AS r ORDER BY day DESC, 1, 2 LIMIT ?7`,
		args: []any{"p1", "p2", "p0", "p9", "t7", 120, 30},
		rows: `[2 3000] [120 2995] [119 2990] [118 2985] [2 2980] [116 2975] [115 2970] [114 2965] [2 2960] [112 2955] [111 2950] [110 2945] [2 2940]
			[108 2935] [107 2930] [106 2925] [2 2920] [104 2915] [103 2910] [102 2905] [2 2900] [100 2895] [99 2890] [98 2885] [2 2880] [96 2875]
			[95 2870] [94 2865] [2 2860] [92 2855]`,
	},
	{
		name: "unions are priced for the same rows", work: 19,
		indexes: `boat (built, id, name); trip (day DESC, state, extra); trip (day, extra, boat); trip (back DESC, state, boat); trip (tag, port); trip
			(state, tag, day); trip (boat); UNIQUE trip (day); trip (port, day)`,
		sql: `SELECT count(*) FROM (SELECT b.name FROM boat AS b LEFT JOIN trip AS t ON t.boat = b.id WHERE (b.port IS NULL AND t.back = 0 OR t.port
			<= 'p2' OR t.port = 'p2') AND (b.name IN ('b1', 'b1', 'b1') OR t.back = 0 AND b.id IS NOT NULL) AND (t.tag IN ('x', 't7', 't1') OR
			t.tag = 'T1') LIMIT 3)`,
		rows: "[3]",
	},
	{
		name: "each row that is given is fetched", work: 12, partitioned: true,
		indexes: `trip (extra, port); trip (extra, back, port DESC); trip (back, day DESC); trip (boat); trip (port DESC, boat, state) WHERE port IS NOT
			NULL; trip (port, day); trip (boat)`,
		sql:  "SELECT t.tag FROM trip AS t WHERE t.day BETWEEN 0 AND 700 ORDER BY t.port DESC, t.id DESC LIMIT 10",
		rows: "[t11] [t10] [t9] [t8] [T7] [t6] [t5] [t4] [t3] [t2]",
	},
	{
		name: "a join's groups are as small as its indexes show", work: 137,
		indexes: "boat (built, id); trip (tag, extra DESC, boat); trip (day); trip (back, state); trip (back DESC); trip (day DESC); trip (port, day)",
		sql: `SELECT b.name, v.day, max(b.id) FROM boat AS b LEFT JOIN voyage AS v ON v.boat = b.id GROUP BY b.name, v.day HAVING b.name IN (?1, ?2,
			?1) ORDER BY b.name DESC, v.day DESC LIMIT ?3`,
		args: []any{"b200", "b99", 1},
		rows: "[b99 2980 99]",
	},
	{
		name: "a subquery's cost counts towards building first", work: 250,
		indexes: `boat (id); trip (id DESC, tag, day); trip (day, port, id); trip (boat, back DESC); trip (back) WHERE back IS NOT NULL; trip (id, tag,
			state); repair (trip DESC, day, boat); repair (cost); trip (boat); trip (boat, day); trip (state, back); UNIQUE trip (day)`,
		sql: `SELECT b.id, b.name, b.built FROM boat AS b JOIN repair AS r ON r.boat = b.id WHERE b.port BETWEEN 'p9' AND 'p9' AND r.day IN (SELECT
			t.back FROM trip AS t WHERE t.extra IN (99, 1.0, 'a', 2.5)) ORDER BY b.name, b.id, r.boat, r.day LIMIT 10`,
	},
	{
		name: "no hash table for a join's last rows", work: 250,
		indexes: `boat (built) WHERE built IS NOT NULL; trip (boat, day); trip (tag, boat, id DESC); trip (id, tag, state DESC); trip (back, port, day);
			trip (state) WHERE state IS NOT NULL; trip (boat, day)`,
		sql:  "SELECT max(v.state), v.state FROM boat AS b JOIN voyage AS v ON v.boat = b.id WHERE likelihood(v.day = 0, 0.1)",
		rows: "[<nil> <nil>]",
	},
	{
		name: "lookups are charged what they cost", work: 225,
		indexes: `trip (id DESC); trip (boat); trip (id, state, tag); trip (boat, port, extra); trip (tag) WHERE tag IS NOT NULL; trip (state, back);
			trip (boat, day); UNIQUE trip (day); trip (port, day)`,
		sql: `SELECT boat, day FROM trip AS t WHERE (t.boat = 250 AND t.day <= 2960 OR t.port IS NOT NULL OR t.state <= 'new' AND t.back IS NOT NULL)
			AND t.tag IN ('T30', 'T1', 'x', 't7') AND t.extra IN (SELECT t2.id FROM trip AS t2) INTERSECT SELECT boat, day FROM trip AS t3 WHERE
			t3.boat >= 249 ORDER BY boat DESC NULLS LAST, 1, 2 LIMIT 10`,
	},
	{
		name: "lookups remember their answers", work: 250, partitioned: true,
		indexes: `boat (port, built, name); trip (port, day, extra); trip (day); trip (state, boat); trip (id DESC); trip (id, day DESC); trip (port,
			day); UNIQUE trip (day); trip (boat)`,
		sql: `SELECT b.id, t.day, t.port FROM boat AS b JOIN trip AS t ON t.boat = b.id WHERE t.id IS NOT NULL AND (t.port <= ?1 OR b.id BETWEEN ?2
			AND ?3 OR t.day IN (?4, ?5, ?6)) AND (b.port IN (SELECT t3.port FROM trip AS t3)) IS NULL ORDER BY b.id, t.id LIMIT ?7`,
		args: []any{"p4", 250, 1, 2960, 1500, 0, 3},
	},
	{
		name: "another index has the first row of each prefix", work: 10, partitioned: true,
		indexes: `trip (id, day, back); trip (id, boat, back); trip (id DESC, boat); trip (port, boat, state DESC); trip (state); UNIQUE trip (day); trip
			(port, day)`,
		sql:  "SELECT DISTINCT t.port FROM trip AS t WHERE t.extra < ?1",
		args: []any{99},
		rows: "[p0] [p1] [p2] [p3] [p4]",
	},
	{
		name: "ties are read from their other end", work: 60,
		indexes: "trip (back); trip (state); trip (boat, day, port); trip (boat) WHERE boat IS NOT NULL; trip (state DESC); trip (state, back)",
		sql:     "SELECT max(t.state), t.state FROM trip AS t WHERE ('p4' IS NULL OR t.port = 'p4')",
		rows:    "[done done]",
	},
	{
		name: "a trial pauses at a rejected row", work: 2,
		indexes: `trip (extra); trip (back, day); trip (boat, day, port); trip (boat DESC); trip (day, state, port); repair (day, cost); repair (cost,
			day, trip DESC); trip (boat, day)`,
		sql:  "SELECT max(r.day) FROM repair AS r WHERE r.day <> 3 AND r.boat = (SELECT min(t.boat) FROM trip AS t WHERE t.tag <= 't1')",
		rows: "[<nil>]",
	},
}
