// Package differential gives the same random SQL to Sett, to Sett with its
// optimizer off, and to SQLite, and reports where their answers differ:
//
//	go test -tags sqlite_percentile ./differential -run Agree -statements 100000 -seed 1 -timeout 2h -v
//
// It does so with Sett's own defaults, and again under compat=sqlite, where the codes of errors must agree too.
// Another test compares work too, on larger tables (fleet.go):
//
//	go test ./differential -run WorksNoHarder -queries 20000 -timeout 2h
//
// A seed yields one database: a schema, its rows, and then a stream of queries,
// writes and schema changes. Sett's tables and indexes take every form, of which
// SQLite is told only the part that changes a result. The generator leaves out only
// what SQL does not specify, what Sett means to do differently, and a few faults of
// SQLite's own. It does so by construction, and a comment at each such place gives the reason.
package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A generator writes the statements of one seed.
type generator struct {
	*rand.Rand
	// compat says that Sett runs under compat=sqlite, so that its own defaults need not be avoided.
	compat bool
	tables []*table
	views  []*relation
	common []*relation // the tables of the WITH clauses around the query being written
	hidden *table      // the table that queries must not read, if any
	web    *web
	inView bool
	serial int

	literals map[string]any
	traits   map[string][]string // of each index, by its name
}

func newGenerator(seed uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 0)), literals: map[string]any{}, traits: map[string][]string{}}
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// maybe returns text that many times in a hundred, and else nothing.
func (g *generator) maybe(percent int, text string) string { return when(g.chance(percent), text) }

func (g *generator) oneOf(texts ...string) string { return pick(g, texts) }

// name returns a name that has not been used.
func (g *generator) name(prefix string) string {
	g.serial++
	return fmt.Sprint(prefix, g.serial)
}

func pick[T any](g *generator, items []T) T { return items[g.IntN(len(items))] }

// some returns from one to most of the items, in any order.
func some[T any](g *generator, items []T, most int) []T {
	chosen := make([]T, 1+g.IntN(min(most, len(items))))
	for i, at := range g.Perm(len(items))[:len(chosen)] {
		chosen[i] = items[at]
	}
	return chosen
}

func repeat[T any](n int, item func() T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = item()
	}
	return items
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// list joins items with commas.
func list[T any](items []T) string {
	return strings.Join(each(items, func(item T) string { return fmt.Sprint(item) }), ", ")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
