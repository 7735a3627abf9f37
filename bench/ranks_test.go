package bench

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sort"
	"testing"
	"time"
)

type player struct {
	member string
	score  float64
}

// A board is a table of scores in one engine, which each workload checks against the players, best first.
type board struct {
	db      *sql.DB
	players []player
	step    int
}

func newBoard(b *testing.B, driver string, players []player) *board {
	db := openSQL(b, driver)
	index := "CREATE INDEX scores_score ON scores (score, member)"
	if driver == "sett" {
		index += " RANKED"
	}
	must(db.Exec("CREATE TABLE scores (member TEXT PRIMARY KEY, score REAL) WITHOUT ROWID;" + index))
	for batch := range slices.Chunk(rand.New(rand.NewPCG(2, 2)).Perm(len(players)), 1000) {
		tx := must(db.Begin())
		insert := must(tx.Prepare("INSERT INTO scores VALUES (?, ?)"))
		for _, i := range batch {
			must(insert.Exec(players[i].member, players[i].score))
		}
		check(tx.Commit())
	}
	return &board{db: db, players: players}
}

// spread gives positions evenly, also to an engine that manages only a few calls.
func (x *board) spread(n int) int {
	x.step++
	return int((0.5+float64(x.step)*0.6180339887)*float64(n)) % n
}

func expect[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

func (x *board) rank(query string) func() {
	statement := must(x.db.Prepare(query))
	return func() {
		want, got := x.spread(len(x.players)), 0
		check(statement.QueryRow(x.players[want].member).Scan(&got))
		expect(got, want)
	}
}

func (x *board) page() func() {
	statement := must(x.db.Prepare("SELECT member, score FROM scores ORDER BY score DESC, member DESC LIMIT 10 OFFSET ?"))
	return func() {
		offset := x.spread(len(x.players) - 10)
		rows := must(statement.Query(offset))
		defer rows.Close()
		for _, want := range x.players[offset : offset+10] {
			var got player
			expect(rows.Next(), true)
			check(rows.Scan(&got.member, &got.score))
			expect(got, want)
		}
	}
}

func (x *board) countBand() func() {
	statement := must(x.db.Prepare("SELECT count(*) FROM scores WHERE score BETWEEN ? AND ?"))
	above := func(score float64) int {
		return sort.Search(len(x.players), func(i int) bool { return x.players[i].score <= score })
	}
	return func() {
		half := len(x.players) / 2
		low, got := float64(x.spread(half)), 0
		check(statement.QueryRow(low, low+float64(half)).Scan(&got))
		expect(got, above(low-1)-above(low+float64(half)))
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkRanksBesideSQLite(b *testing.B) {
	const members = 1_000_000
	random := rand.New(rand.NewPCG(1, 1))
	players := make([]player, members)
	for i := range players {
		players[i] = player{fmt.Sprintf("p%016x", random.Uint64()), float64(random.IntN(members))}
	}
	slices.SortFunc(players, func(x, y player) int { return cmp.Or(cmp.Compare(y.score, x.score), cmp.Compare(y.member, x.member)) })
	sett, sqlite := newBoard(b, "sett", players), newBoard(b, "sqlite3", players)

	// By now the store's background work has ended, so the heap grows by the counts alone.
	must(sett.db.Exec("ANALYZE"))
	before, started := liveHeap(), time.Now()
	sett.countBand()()
	figures := map[string]float64{"first-use-s": time.Since(started).Seconds(), "counts-MB": (liveHeap() - before) / 1e6}
	b.Run("counts", func(b *testing.B) { report(b, figures) })

	// Two plain counts, which SQLite runs faster than one of (score, member) > (...).
	const byCounts = `SELECT (SELECT count(*) FROM scores WHERE score > me.score)
		+ (SELECT count(*) FROM scores WHERE score = me.score AND member > me.member) FROM scores AS me WHERE member = ?`
	for _, workload := range []struct {
		name         string
		sett, sqlite func()
	}{
		{"rank", sett.rank(byCounts), sqlite.rank(byCounts)},
		{"zrank", sett.rank("SELECT zrank() FROM scores ZRANGE score AROUND (member = ?) BY 0 REV"), sqlite.rank(byCounts)},
		{"page_at_offset", sett.page(), sqlite.page()},
		{"count_band", sett.countBand(), sqlite.countBand()},
	} {
		b.Run(workload.name, func(b *testing.B) {
			times := contest(500*time.Millisecond, workload.sett, workload.sqlite)
			report(b, map[string]float64{"sett-µs": times[0] * 1e6, "sqlite-µs": times[1] * 1e6, "x-sqlite's-rate": times[1] / times[0]})
		})
	}
}
