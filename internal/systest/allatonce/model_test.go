//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settdb/sett"
)

// A state is what a database holds, or one feature's share of that.
type state struct {
	// tables has the rows of each table and feed, in any order. Features may share a table.
	tables results
	// except has a condition for those rows of a table that change between steps, which only queries check.
	except map[string]string
	// indexes names those that CREATE INDEX made. Each must give all the rows of its table.
	indexes []string
	// others names the triggers and views, and the tables that background work changes, which only queries check.
	others []string
	// prepared names the indexes that the next step makes before it commits, which may exist or not.
	prepared []string
	// queries has the rows of further statements, in order.
	queries results
}

// selectFrom returns the statement that reads the rows which the state has for a table.
func (s state) selectFrom(table, path string) string {
	statement := "SELECT * FROM " + table + " " + path
	if condition, ok := s.except[table]; ok {
		statement += " WHERE NOT (" + condition + ")"
	}
	return statement
}

type results map[string][]row

// A position is the number of each feature's last step, by the feature's name.
type position map[string]int

func (p position) commits() (sum int) {
	for _, n := range p {
		sum += n
	}
	return sum
}

// Every step also adds one to the single row of commits, so each depends on all before it.
// If a commit outlives an earlier one, that row exceeds the sum of the steps.
const progressSchema = `CREATE TABLE progress (feature TEXT PRIMARY KEY, step INTEGER);
	CREATE TABLE commits (n INTEGER); INSERT INTO commits VALUES (0)`

func readPosition(ctx context.Context, q querier) (position, error) {
	at := position{}
	for next, err := range query(ctx, q, "SELECT feature, step FROM progress") {
		var name string
		var n int
		if err != nil {
			return nil, err
		}
		if err := next.Scan(&name, &n); err != nil {
			return nil, err
		}
		at[name] = n
	}
	return at, nil
}

// modelAt returns the state of the whole database at a position.
func modelAt(at position) state {
	whole := state{tables: results{"commits": {rowOf(at.commits())}}, except: map[string]string{}, queries: results{}}
	for _, f := range features {
		whole.tables["progress"] = append(whole.tables["progress"], rowOf(f.name, at[f.name]))
		if f.model == nil {
			continue
		}
		share := f.model(at[f.name])
		for name, rows := range share.tables {
			whole.tables[name] = append(whole.tables[name], rows...)
		}
		whole.indexes = append(whole.indexes, share.indexes...)
		whole.others = append(whole.others, share.others...)
		whole.prepared = append(whole.prepared, share.prepared...)
		maps.Copy(whole.except, share.except)
		maps.Copy(whole.queries, share.queries)
	}
	return whole
}

// An index is an entry of the database's own list. A table's rows count as one, under the table's name.
type index struct {
	name, table string
	async       bool
}

func listIndexes(ctx context.Context, q querier) (indexes []index, _ error) {
	const list = "SELECT name, tbl_name, kind LIKE '%async%' FROM sett_indexes WHERE state = 'ready'"
	for next, err := range query(ctx, q, list) {
		var x index
		if err != nil {
			return nil, err
		}
		if err := next.Scan(&x.name, &x.table, &x.async); err != nil {
			return nil, err
		}
		indexes = append(indexes, x)
	}
	return indexes, nil
}

// verify holds a snapshot against the model at the snapshot's own position, which it returns.
// An ASYNC index may lag, so it is read only if the caller has let it catch up.
func verify(ctx context.Context, tx *sett.Tx, caughtUp bool) (position, error) {
	at, err := readPosition(ctx, tx)
	if err != nil {
		return nil, err
	}
	indexes, err := listIndexes(ctx, tx)
	if err != nil {
		return nil, err
	}
	want := modelAt(at)
	faults := []error{verifySchema(ctx, tx, want)}
	for _, table := range slices.Sorted(maps.Keys(want.tables)) {
		faults = append(faults, expectInAnyOrder(ctx, tx, want.selectFrom(table, ""), want.tables[table]))
	}
	for _, x := range indexes {
		if x.name != x.table && (caughtUp || !x.async) {
			faults = append(faults, expectInAnyOrder(ctx, tx, want.selectFrom(x.table, "INDEXED BY "+x.name), want.tables[x.table]))
		}
	}
	for statement, rows := range want.queries {
		faults = append(faults, expect(ctx, tx, statement, rows))
	}
	faults = append(faults, expect(ctx, tx, "PRAGMA integrity_check", []row{rowOf("ok")}))
	return at, errors.Join(faults...)
}

// verifySchema finds what was dropped and has come back, or was made and is gone.
func verifySchema(ctx context.Context, tx *sett.Tx, want state) error {
	var names []row
	for _, name := range slices.AppendSeq(slices.Concat(want.indexes, want.others), maps.Keys(want.tables)) {
		if name != "zsets" { // Built-in tables are not listed.
			names = append(names, rowOf(name))
		}
	}
	list := fmt.Sprintf("SELECT name FROM sqlite_schema WHERE sql IS NOT NULL AND name NOT IN ('%s')", strings.Join(want.prepared, "', '"))
	return expectInAnyOrder(ctx, tx, list, names)
}

// verifyAtRest verifies a database that nobody is writing to, with its ASYNC indexes.
func verifyAtRest(ctx context.Context, db *sett.DB) (at position, _ error) {
	indexes, err := listIndexes(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, x := range indexes {
		if !x.async {
			continue
		}
		if _, err := db.Exec(ctx, "WAIT FOR INDEX "+x.name); err != nil {
			return nil, fmt.Errorf("waiting for %s: %w", x.name, err)
		}
	}
	err = db.View(ctx, func(tx *sett.Tx) (err error) {
		at, err = verify(ctx, tx, true)
		return err
	})
	return at, err
}
