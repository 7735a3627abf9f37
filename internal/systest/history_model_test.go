package systest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/settdb/sett"
)

const historyKeys = 4

// historySchema has enough other rows for an index to be built online.
var historySchema = "CREATE TABLE t (k INTEGER PRIMARY KEY, v INTEGER); INSERT INTO t SELECT i, 0 FROM " + numbers(100, 1100)

// A world is the whole database, as the model of a history sees it. Zero means absent.
type world struct {
	rows, scores   [historyKeys]int // of table t by key, and of the set z by member
	index, column  bool
	copied         int // one more than the number in the table "copy"
	bulkGeneration int
}

func (w *world) table() (rows [][]any) {
	for k, v := range w.rows {
		if v != 0 && w.column {
			rows = append(rows, []any{k, v, "x"})
		} else if v != 0 {
			rows = append(rows, []any{k, v})
		}
	}
	return rows
}

// ranking returns the members of z, lowest first.
func (w *world) ranking() []int {
	members := slices.DeleteFunc([]int{0, 1, 2, 3}, func(m int) bool { return w.scores[m] == 0 })
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(w.scores[a], w.scores[b]) })
	return members
}

func (w *world) set() (rows [][]any) {
	for _, m := range w.ranking() {
		rows = append(rows, []any{m, w.scores[m]})
	}
	return rows
}

func (w *world) pop() (member, score int) {
	if members := w.ranking(); len(members) > 0 {
		member, score, w.scores[members[0]] = members[0], w.scores[members[0]], 0
	}
	return member, score
}

func (w *world) above(limit int) (n int) {
	for _, v := range w.rows {
		if v > limit {
			n++
		}
	}
	return n
}

// An operation is a call of the database, and what the model says of it: its rows, or a refusal.
type operation struct {
	name  string
	run   func(ctx context.Context, db *sett.DB) ([][]any, error)
	model func(w *world) (rows [][]any, refusal string)
}

// refusals are the words by which the errors that the model expects are known.
var refusals = []string{"UNIQUE", "already exists", "duplicate column", "no such", errChangedMind.Error()}

var errChangedMind = errors.New("changed its mind")

func single(model func(w *world) ([][]any, string), format string, args ...any) operation {
	statement := fmt.Sprintf(format, args...)
	return operation{statement, func(ctx context.Context, db *sett.DB) ([][]any, error) { return tryQuery(ctx, db, statement) }, model}
}

// several runs statements in one transaction, and gives all their rows.
func several(transact func(*sett.DB, context.Context, func(*sett.Tx) error) error, end error, model func(w *world) ([][]any, string), statements ...string) operation {
	return operation{fmt.Sprint(statements, end), func(ctx context.Context, db *sett.DB) (all [][]any, err error) {
		err = transact(db, ctx, func(tx *sett.Tx) error {
			for _, statement := range statements {
				rows, err := tryQuery(ctx, tx, statement)
				if all = append(all, rows...); err != nil {
					return err
				}
			}
			return end
		})
		return all, err
	}, model}
}

// turning is the model of a schema change, which is refused if things are so already.
func turning(flag func(*world) *bool, to bool, refusal string) func(*world) ([][]any, string) {
	return func(w *world) ([][]any, string) {
		if *flag(w) == to {
			return nil, refusal
		}
		*flag(w) = to
		return nil, ""
	}
}

func randomOperation(r *rand.Rand) operation {
	k, n := r.IntN(historyKeys), 1+r.IntN(1000)
	kinds := [][]operation{sqlOperations(k, n), setOperations(k, n), transactionOperations(k, n), schemaOperations(n), deferredOperations(k, n)}
	kind := kinds[r.IntN(len(kinds))]
	return kind[r.IntN(len(kind))]
}

const readTable = "SELECT * FROM t WHERE k < 100 ORDER BY k"

func sqlOperations(k, n int) []operation {
	return []operation{
		single(func(w *world) ([][]any, string) { return w.table(), "" }, readTable),
		single(func(w *world) ([][]any, string) { return [][]any{{w.above(n)}}, "" }, "SELECT count(*) FROM t WHERE v > %d", n),
		single(func(w *world) ([][]any, string) {
			if w.rows[k] != 0 {
				return nil, "UNIQUE"
			}
			w.rows[k] = n
			return nil, ""
		}, "INSERT INTO t (k, v) VALUES (%d, %d)", k, n),
		single(func(w *world) ([][]any, string) {
			w.rows[k] += n
			return [][]any{{w.rows[k]}}, ""
		}, "INSERT INTO t (k, v) VALUES (%d, %d) ON CONFLICT DO UPDATE SET v = v + excluded.v RETURNING v", k, n),
		single(func(w *world) (rows [][]any, _ string) {
			if w.rows[k] != 0 {
				rows, w.rows[k] = [][]any{{w.rows[k]}}, 0
			}
			return rows, ""
		}, "DELETE FROM t WHERE k = %d RETURNING v", k),
	}
}

func setOperations(m, n int) []operation {
	return []operation{
		single(func(w *world) ([][]any, string) { return w.set(), "" }, "ZRANGE z 0 -1 WITHSCORES"),
		single(func(w *world) ([][]any, string) {
			if rank := slices.Index(w.ranking(), m); rank >= 0 {
				return [][]any{{rank}}, ""
			}
			return [][]any{{nil}}, ""
		}, "ZRANK z %d", m),
		single(func(w *world) ([][]any, string) {
			w.scores[m] += n
			return [][]any{{w.scores[m]}}, ""
		}, "ZINCRBY z %d %d", n, m),
		single(func(w *world) ([][]any, string) {
			if n <= w.scores[m] {
				return [][]any{{0}}, ""
			}
			w.scores[m] = n
			return [][]any{{1}}, ""
		}, "ZADD z GT CH %d %d", n, m),
		single(func(w *world) ([][]any, string) {
			if member, score := w.pop(); score != 0 {
				return [][]any{{"z", member, score}}, ""
			}
			return nil, ""
		}, "BZPOPMIN z 0.002"),
	}
}

func transactionOperations(k, n int) []operation {
	const bulk, generation = "UPDATE t SET v = v - 1 WHERE k >= 1050", "SELECT -min(v), -max(v) FROM t WHERE k >= 1050"
	return []operation{
		several((*sett.DB).View, nil, func(w *world) ([][]any, string) {
			return slices.Concat(w.table(), w.set(), [][]any{{w.bulkGeneration, w.bulkGeneration}}), ""
		}, readTable, "ZRANGE z 0 -1 WITHSCORES", generation),
		several((*sett.DB).Update, nil, func(w *world) ([][]any, string) {
			if member, score := w.pop(); score != 0 {
				w.rows[k] = score
				return [][]any{{member, score}}, ""
			}
			return nil, ""
		}, fmt.Sprintf("REPLACE INTO t (k, v) SELECT %d, score FROM zsets WHERE key = 'z' ORDER BY score LIMIT 1", k), "ZPOPMIN z"),
		several((*sett.DB).Update, nil, func(w *world) ([][]any, string) {
			w.bulkGeneration++
			return [][]any{{w.bulkGeneration, w.bulkGeneration}}, ""
		}, bulk, "SAVEPOINT s", "DELETE FROM zsets", "ROLLBACK TO s", generation),
		// What a transaction has read must be true even if it rolls back.
		several((*sett.DB).Update, errChangedMind, func(w *world) ([][]any, string) {
			return slices.Concat(w.table(), w.set()), errChangedMind.Error()
		}, readTable, "ZRANGE z 0 -1 WITHSCORES", "DROP INDEX IF EXISTS by_v", fmt.Sprintf("UPDATE t SET v = %d WHERE k < 120", n)),
	}
}

func schemaOperations(n int) []operation {
	index, column := func(w *world) *bool { return &w.index }, func(w *world) *bool { return &w.column }
	return []operation{
		single(turning(index, true, "already exists"), "CREATE INDEX by_v ON t (v) RANKED"),
		single(turning(index, false, "no such"), "DROP INDEX by_v"),
		single(func(*world) ([][]any, string) { return nil, "" }, "VACUUM"),
		single(turning(column, true, "duplicate column"), "ALTER TABLE t ADD COLUMN extra DEFAULT 'x'"),
		single(turning(column, false, "no such"), "ALTER TABLE t DROP COLUMN extra"),
		single(func(w *world) ([][]any, string) {
			if !w.index {
				return nil, "no such"
			}
			return [][]any{{w.above(n)}}, ""
		}, "SELECT count(*) FROM t INDEXED BY by_v WHERE v > %d", n),
		single(func(w *world) ([][]any, string) {
			if w.copied != 0 {
				return nil, "already exists"
			}
			w.copied = 1 + len(w.ranking())
			return nil, ""
		}, "CREATE TABLE copy AS SELECT count(*) FROM zsets"),
		several((*sett.DB).Update, nil, func(w *world) (rows [][]any, _ string) {
			if w.copied == 0 {
				return nil, "no such"
			}
			rows, w.copied = [][]any{{w.copied - 1}}, 0
			return rows, ""
		}, "SELECT * FROM copy", "DROP TABLE copy"),
	}
}
