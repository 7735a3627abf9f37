package differential

import (
	"fmt"
	"slices"
	"strings"
)

// This file makes the database on which work is compared: a fleet's boats, trips and repairs.
//
// Its tables are large enough for a needless scan to show, and uneven in the ways that mislead estimates.
// One value fills most of a column, the rare values lie together at one end of the table, and some columns
// rise with the key. The rows are the same for each seed, while the indexes and partitions are not.

// A field is a column of the fleet's tables or views.
type field struct {
	name   string
	values []any // to compare it with: common ones, rare ones and absent ones
	// blurred says that values which are equal in it may differ, so that which of them DISTINCT or max keeps is unspecified.
	blurred bool
}

// A listing is a table or view of the fleet, or a join of them.
type listing struct {
	sql    string
	fields []field
	key    []string // tells its rows apart
}

var (
	boatNumbers = []any{1, 1, 2, 3, 17, 120, 249, 250, 400}
	days        = []any{0, 3, 40, 700, 1500, 2960, 2998, 4000}
	ports       = []any{"p0", "p1", "p2", "p4", "p9"}

	boats = listing{"boat", []field{
		{name: "id", values: boatNumbers}, {name: "name", values: []any{"b1", "b17", "b200", "b99", "none"}},
		{name: "port", values: ports}, {name: "built", values: []any{1950, 1951, 1990, 1999, 2020}},
	}, []string{"id"}}
	trips = listing{"trip", []field{
		{name: "id", values: days}, {name: "boat", values: boatNumbers}, {name: "port", values: ports},
		{name: "state", values: []any{"done", "done", "late", "lost", "new"}}, {name: "day", values: days}, {name: "back", values: days},
		{name: "tag", values: []any{"t1", "T1", "T30", "t7", "x"}, blurred: true}, {name: "extra", values: []any{0, 1.0, 2.5, "1", "a", 99}, blurred: true},
	}, []string{"id"}}
	repairs = listing{"repair", []field{
		{name: "boat", values: boatNumbers}, {name: "day", values: days}, {name: "trip", values: days}, {name: "cost", values: []any{0, 0.5, 10.5, 48, 200}},
	}, []string{"boat", "day"}}

	fleetViews = []struct {
		listing
		definition string
	}{
		{listing{"voyage", append(trips.only("id", "boat", "state", "day"), boats.only("name")...), []string{"id"}},
			"SELECT id, boat, state, day, (SELECT name FROM boat WHERE boat.id = trip.boat) AS name FROM trip"},
		{listing{"recent", trips.only("id", "boat", "port", "day", "back"), []string{"id"}}, "SELECT id, boat, port, day, back FROM trip ORDER BY day DESC"},
		{listing{"event", trips.only("id", "boat", "day"), []string{"id", "day"}}, "SELECT id, boat, day FROM trip UNION ALL SELECT - boat, boat, day FROM repair"},
		{listing{"busy", trips.only("boat", "day"), []string{"boat", "day"}}, "SELECT boat, day FROM trip UNION SELECT boat, day FROM repair"},
		{listing{"tally", append(trips.only("boat", "day"), field{name: "n", values: []any{1, 5, 100}}), []string{"boat"}},
			"SELECT boat, max(day) AS day, count(*) AS n FROM trip GROUP BY boat"},
		{listing{"calling", trips.only("boat", "port"), []string{"boat", "port"}}, "SELECT DISTINCT boat, port FROM trip"},
		{listing{"numbered", append(trips.only("id", "boat", "day"), field{name: "n", values: []any{1, 2, 50}}), []string{"id"}},
			"SELECT id, boat, day, row_number() OVER (PARTITION BY boat ORDER BY day, id) AS n FROM trip"},
		{listing{"named", append(trips.only("id", "boat", "day", "state"), boats.only("name")...), []string{"id"}},
			"SELECT trip.id, boat, day, state, name FROM trip LEFT JOIN boat ON boat.id = trip.boat"},
		{listing{"overdue", trips.only("id", "boat", "day", "back"), []string{"id"}}, "SELECT id, boat, day, back + 1 AS back FROM trip WHERE state <> 'done'"},
	}
)

func (l listing) only(names ...string) []field {
	return slices.DeleteFunc(slices.Clone(l.fields), func(f field) bool { return !slices.Contains(names, f.name) })
}

func (l listing) as(alias string) listing {
	qualify := func(name string) string { return alias + "." + name }
	fields := each(l.fields, func(f field) field { return field{qualify(f.name), f.values, f.blurred} })
	return listing{l.sql + " AS " + alias, fields, each(l.key, qualify)}
}

// fleet returns the statements that make the database.
func (g *generator) fleet() []statement {
	const counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO %s SELECT %s FROM n"
	const tripTable = "CREATE TABLE trip (id INTEGER PRIMARY KEY, boat INT, port TEXT NOT NULL, state TEXT, day INT, back INT, tag TEXT COLLATE NOCASE, extra)"
	batch := []statement{
		{sql: "CREATE TABLE boat (id INTEGER PRIMARY KEY, name TEXT UNIQUE, port TEXT, built INT)"},
		{sql: tripTable + g.maybe(20, " PARTITION BY HASH (id) PARTITIONS 3"), sqlite: tripTable},
		{sql: "CREATE TABLE repair (boat INT NOT NULL, day INT NOT NULL, trip INT, cost REAL, PRIMARY KEY (boat, day))"},
		{sql: fmt.Sprintf(counting, 250, "boat", "i, iif(i = 7, NULL, 'b' || i), 'p' || (i % 5), 1950 + i % 50")},
		{sql: fmt.Sprintf(counting, 3000, "trip", list([]string{
			"i", "CASE WHEN i % 3 = 0 THEN 1 WHEN i % 499 = 0 THEN NULL ELSE 1 + i * 11 % 240 END", "iif(i < 12, 'p4', 'p' || (i % 4))",
			"CASE WHEN i > 2990 THEN 'lost' WHEN i % 61 = 0 THEN 'late' ELSE 'done' END", "i * 7 % 3001", "iif(i % 10 = 0, NULL, i / 2 * 2)",
			"iif(i % 7 = 0, 'T', 't') || (i % 40)", "CASE i % 6 WHEN 0 THEN NULL WHEN 1 THEN 1 WHEN 2 THEN 1.0 WHEN 3 THEN '1' WHEN 4 THEN 'a' ELSE i % 50 / 2.0 END",
		}))},
		{sql: fmt.Sprintf(counting, 600, "repair", "iif(i % 4 = 0, 2, 1 + i % 120), i * 5, iif(i % 9 = 0, NULL, i * 13 % 3000), i % 97 / 2.0")},
	}
	for _, l := range []listing{boats, trips, trips, trips, trips, trips, repairs, repairs} {
		parts := each(some(g, l.fields, 3), func(f field) string { return f.name + g.maybe(15, " DESC") })
		where := g.maybe(10, " WHERE "+strings.Fields(parts[0])[0]+" IS NOT NULL")
		batch = append(batch, statement{sql: fmt.Sprintf("CREATE INDEX %s ON %s (%s)%s", g.name("i"), l.sql, list(parts), where)})
	}
	for _, columns := range some(g, []string{"boat", "boat, day", "day", "port, day", "state, back"}, 4) {
		batch = append(batch, statement{sql: fmt.Sprintf("CREATE %sINDEX %s ON trip (%s)", when(columns == "day", "UNIQUE "), g.name("i"), columns)})
	}
	for _, view := range fleetViews {
		batch = append(batch, statement{sql: "CREATE VIEW " + view.sql + " AS " + view.definition})
	}
	return append(batch, statement{sql: "ANALYZE"})
}
