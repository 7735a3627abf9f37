package systest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/effort"
)

func TestZRangeAgreesWithASortedSlice(t *testing.T) {
	columns := []string{"", "INTEGER", "REAL", "TEXT COLLATE NOCASE"}
	for i, index := range []string{
		"",
		"CREATE INDEX i ON t (g, v)",
		"CREATE INDEX i ON t (g, v DESC)",
		"CREATE UNIQUE INDEX i ON t (g, v)",
		"CREATE INDEX i ON t (g, v) RANKED",
		"CREATE INDEX i ON t (g, v DESC) RANKED",
		"CREATE UNIQUE INDEX i ON t (g, v) RANKED",
		"CREATE UNIQUE INDEX i ON t (g DESC, v DESC) RANKED",
		"CREATE INDEX i ON t (v) RANKED",
	} {
		for k, key := range []string{zIntegerKey, zCompositeKey, zNoKey} {
			for c, column := range columns {
				// In a full run each index meets every key and column, though not every pair of them.
				if (i+k+c)%effort.Pick(6, 6, 2) != 0 {
					continue
				}
				shape := zshape{key: key, column: column, index: index}
				t.Run(strings.Join([]string{index, key, column}, "/"), func(t *testing.T) {
					t.Parallel()
					h := &zhistory{t: t, shape: shape, random: rand.New(rand.NewPCG(uint64(i), uint64(k*len(columns)+c))), rounds: effort.Pick(2, 4, 4)}
					h.run(t.TempDir() + "?sync=off")
				})
			}
		}
	}
}

func TestZRangeOverAListAgreesWithASortedSlice(t *testing.T) {
	keys, columns := []string{zIntegerKey, zCompositeKey, zNoKey}, []string{"INTEGER", "", "TEXT COLLATE NOCASE", "REAL"}
	for l, list := range zlists() {
		parts, reversed := zindexParts(list, false), zindexParts(list, true)
		for i, index := range []string{
			"",
			"CREATE INDEX i ON t (g, " + parts + ")",
			"CREATE INDEX i ON t (g, " + parts + ") RANKED",
			"CREATE INDEX i ON t (g, " + reversed + ") RANKED",
			"CREATE UNIQUE INDEX i ON t (g, " + parts + ") RANKED",
			"CREATE INDEX i ON t (" + parts + ") RANKED",
		} {
			// The first list meets every index. The others meet some, and all in a long run.
			if l > 0 && (l+i)%effort.Pick(9, 6, 1) != 0 {
				continue
			}
			shape := zshape{key: keys[(l+i/2)%len(keys)], column: columns[(l+i)%len(columns)], index: index, list: list}
			t.Run(strings.Join([]string{shape.listText(), index, shape.key, shape.column}, "/"), func(t *testing.T) {
				t.Parallel()
				h := &zhistory{t: t, shape: shape, random: rand.New(rand.NewPCG(uint64(l), uint64(i))), rounds: effort.Pick(1, 2, 4)}
				h.run(t.TempDir() + "?sync=off")
			})
		}
	}
}

// Rows expire between the transactions. Those of the first opening stay in the store, and in the second the sweeper is at work.
func TestZRangeOverExpiringRowsAgreesWithASortedSlice(t *testing.T) {
	keys, lists := []string{zIntegerKey, zCompositeKey, zNoKey}, zlists()
	for l, list := range lists[:effort.Pick(1, 1, len(lists))] {
		parts := zindexParts(list, false)
		for i, shape := range []zshape{
			{list: list},
			{list: list, index: "CREATE INDEX i ON t (g, " + parts + ")"},
			{list: list, index: "CREATE INDEX i ON t (g, " + parts + ") RANKED"},
			{index: "CREATE UNIQUE INDEX i ON t (g, v DESC) RANKED"},
		} {
			shape.key, shape.column = keys[(l+i)%len(keys)], "INTEGER"
			t.Run(strings.Join([]string{shape.listText(), shape.index, shape.key}, "/"), func(t *testing.T) {
				t.Parallel()
				h := &zhistory{t: t, shape: shape, random: rand.New(rand.NewPCG(uint64(l), uint64(i))), rounds: effort.Pick(2, 2, 4), clock: heldClock()}
				h.run(t.TempDir() + "?sync=off")
			})
		}
	}
}

// A zhistory changes t and the slice that models it in step.
type zhistory struct {
	t      *testing.T
	shape  zshape
	random *rand.Rand
	conn   *sett.Conn
	rows   []zrow
	lastID int64
	rounds int           // of a transaction and its checks, for each opening
	clock  *clock.Manual // nil unless the rows expire
}

// zexpiry gives each row a life of up to 600 seconds, where one second passes for each row that is added.
const zexpiry = "CREATE INDEX by_age ON t (id + id * 37 % 600) EXPIRE AFTER 1000"

// age moves the clock on, to just before the end of any row that is yet to come.
func (h *zhistory) age() {
	if h.clock != nil {
		h.clock.Set(time.Unix(1000+h.lastID, 0))
		h.rows = slices.DeleteFunc(h.rows, func(r zrow) bool { return r.id+r.id*37%600 <= h.lastID })
	}
}

func (h *zhistory) open(dsn string, first bool) (db *sett.DB) {
	schema := h.shape.schema()
	if h.clock == nil {
		db = openDB(h.t, dsn)
	} else {
		h.clock.Hold(first)
		db, schema = openWithClock(h.t, dsn, h.clock), schema+";"+zexpiry
	}
	if h.conn = openConn(h.t, db); first {
		exec(h.t, h.conn, schema)
	}
	return db
}

func (h *zhistory) run(dsn string) {
	t := h.t
	for opening := range 2 {
		db := h.open(dsn, opening == 0)
		h.session(db)
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func (h *zhistory) session(db *sett.DB) {
	var readers sync.WaitGroup
	defer readers.Wait()
	for range h.rounds {
		snapshot, rows, random := openConn(h.t, db), slices.Clone(h.rows), rand.New(rand.NewPCG(h.random.Uint64(), 0))
		exec(h.t, snapshot, "BEGIN READ ONLY")
		h.transaction()
		h.age()
		// The snapshot is read while the next transaction runs.
		readers.Go(func() { h.check(snapshot, rows, random, 10) })
		h.check(h.conn, h.rows, h.random, 10)
	}
}

func (h *zhistory) transaction() {
	exec(h.t, h.conn, "BEGIN")
	saved := [][]zrow{slices.Clone(h.rows)}
	for range 8 {
		h.fill()
		switch h.random.IntN(6) {
		case 0, 1:
			exec(h.t, h.conn, fmt.Sprint("SAVEPOINT s", len(saved)))
			saved = append(saved, slices.Clone(h.rows))
		case 2:
			if to := h.random.IntN(len(saved)); to > 0 {
				exec(h.t, h.conn, fmt.Sprint("ROLLBACK TO s", to))
				saved, h.rows = saved[:to+1], slices.Clone(saved[to])
			}
		}
		h.check(h.conn, h.rows, h.random, 2)
		h.change()
	}
	if h.random.IntN(4) == 0 {
		exec(h.t, h.conn, "ROLLBACK")
		h.rows = saved[0]
		return
	}
	exec(h.t, h.conn, "COMMIT")
}

// clashes reports whether a unique index would refuse the row.
func (h *zhistory) clashes(row zrow) bool {
	return strings.Contains(h.shape.index, "UNIQUE") &&
		!slices.ContainsFunc(h.shape.terms(), func(term zterm) bool { return term.of(row) == nil }) &&
		slices.ContainsFunc(h.rows, func(r zrow) bool { return r.g == row.g && h.shape.compareByList(r, row) == 0 })
}

// fill keeps each set larger than a few buckets of a ranked index.
func (h *zhistory) fill() {
	for len(h.rows) < 300 {
		h.lastID++
		row := zrow{id: h.lastID, g: h.random.Int64N(2), v: h.shape.value(h.random), tag: h.random.Int64N(3)}
		if h.random.IntN(20) == 0 {
			row.v = nil
		}
		if w := h.random.Int64N(4); w > 0 {
			row.w = w
		}
		if !h.clashes(row) {
			exec(h.t, h.conn, "INSERT INTO t VALUES (?, ?, ?, ?, ?)", row.id, row.g, row.v, row.tag, row.w)
			h.rows = append(h.rows, row)
		}
	}
}

// change deletes or moves the rows that a clause picks.
func (h *zhistory) change() {
	c := &zcase{zshape: h.shape, Rand: h.random, rows: h.rows}
	clause, picks := c.clause()
	picked := func(r zrow) bool { return slices.ContainsFunc(picks, func(p zpick) bool { return p.id == r.id }) }
	statement := "DELETE FROM t"
	if h.random.IntN(2) == 0 {
		h.rows = slices.DeleteFunc(h.rows, picked)
	} else {
		v := h.shape.value(h.random)
		if strings.Contains(h.shape.index, "UNIQUE") && (len(picks) != 1 || h.clashes(zrow{id: picks[0].id, g: picks[0].g, v: v, w: picks[0].w})) {
			v = nil
		}
		statement, c.args = "UPDATE t SET tag = (tag + 1) % 3, v = ?", append([]any{v}, c.args...)
		for i, row := range h.rows {
			if picked(row) {
				h.rows[i].v, h.rows[i].tag = v, (row.tag+1)%3
			}
		}
	}
	statement += clause + " RETURNING zrank(), id"
	if diff := cmp.Diff(zranked(picks), query(h.t, h.conn, statement, c.args...)); diff != "" {
		h.t.Fatalf("%s with %#v (-want +got):\n%s", statement, c.args, diff)
	}
	// Rows that have left every set would in time be all that there is.
	if h.random.IntN(3) == 0 {
		exec(h.t, h.conn, "DELETE FROM t WHERE v IS NULL")
		h.rows = slices.DeleteFunc(h.rows, func(r zrow) bool { return r.v == nil })
	}
}

func (h *zhistory) check(r runner, rows []zrow, random *rand.Rand, queries int) {
	for range queries {
		c := &zcase{zshape: h.shape, Rand: random, rows: rows}
		statement, want := c.read()
		got, err := tryQuery(h.t.Context(), r, statement, c.args...)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			h.t.Errorf("%s with %#v: error %v (-want +got):\n%s", statement, c.args, err, diff)
			return
		}
	}
}
