package systest

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/settdb/sett"
)

// A role is what one worker of a victim does: numbered steps, each of them one commit.
// The worker's data is a function of the number of its last step, so a lost or torn step shows.
type role struct {
	// schema makes the state of step 0. In all SQL here, # stands for the worker's number.
	schema string
	step   func(w worker, n int) error
	// want gives the rows that queries return after step n.
	want func(n int) map[string][][]any
}

// A worker plays a role on a database.
type worker struct {
	db *sett.DB
	id int
}

const progressSchema = `CREATE TABLE progress (worker INTEGER PRIMARY KEY, step INTEGER);
	CREATE TABLE commits (n INTEGER); INSERT INTO commits VALUES (0)`

func (w worker) own(text string) string { return strings.ReplaceAll(text, "#", fmt.Sprint(w.id)) }

// lastStep counts an index too, whose online build cannot share a transaction with the record of it.
func (w worker) lastStep() (n int, err error) {
	const last = "SELECT step + (SELECT count(*) FROM sqlite_schema WHERE name = 'built#') FROM progress WHERE worker = #"
	err = w.db.QueryRow(context.Background(), w.own(last)).Scan(&n)
	return n, err
}

// commit runs a script as step n. Every step also adds to one shared row, so each depends on the
// one before it, and a commit that outlives an earlier one shows.
func (w worker) commit(n int, script string) error {
	ctx := context.Background()
	return w.db.Update(ctx, func(tx *sett.Tx) error {
		_, err := tx.Exec(ctx, w.own(`UPDATE commits SET n = n + $n - (SELECT step FROM progress WHERE worker = #);`+
			script+`; UPDATE progress SET step = $n WHERE worker = #`), sql.Named("n", n))
		tell(committing, w.id, n)
		return err
	})
}

func numbers(from, to int) string {
	return fmt.Sprintf("(WITH RECURSIVE c(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM c WHERE i < %d) SELECT i FROM c)", from, to)
}

func rowsFor(from, to int, row func(i int) []any) (rows [][]any) {
	for i := from; i <= to; i++ {
		rows = append(rows, row(i))
	}
	return rows
}

// logging keeps its last steps in a table with two indexes, and in a sorted set.
var logging = role{
	schema: "CREATE TABLE log# (id INTEGER PRIMARY KEY, tag UNIQUE); CREATE INDEX late# ON log# (tag DESC) ASYNC",
	step: func(w worker, n int) error {
		return w.commit(n, fmt.Sprintf(`INSERT INTO log# VALUES ($n, 'tag ' || $n); DELETE FROM log# WHERE id <= $n - 20;
			ZADD set# %[1]d m%[1]d; ZREMRANGEBYRANK set# 0 -21`, n))
	},
	want: func(n int) map[string][][]any {
		return map[string][][]any{
			"SELECT * FROM log# ORDER BY id": rowsFor(max(1, n-19), n, func(i int) []any { return []any{i, fmt.Sprint("tag ", i)} }),
			"ZRANGE set# 0 -1 WITHSCORES":    rowsFor(max(1, n-19), n, func(i int) []any { return []any{fmt.Sprint("m", i), float64(i)} }),
		}
	},
}

// rewriting inserts, updates and deletes many rows in a step, among changes that it takes back.
func rewriting(rows int) role {
	const moved = 10
	return role{
		schema: `CREATE TABLE wide# (id INTEGER PRIMARY KEY, step INTEGER); CREATE INDEX by_step# ON wide# (step) RANKED;
			INSERT INTO wide# SELECT i, 0 FROM ` + numbers(1, rows),
		step: func(w worker, n int) error {
			if n%3 == 0 {
				if _, err := w.db.Exec(context.Background(), w.own("BEGIN; UPDATE wide# SET step = -1 WHERE id % 2; ROLLBACK")); err != nil {
					return err
				}
			}
			return w.commit(n, fmt.Sprintf(`DELETE FROM wide# WHERE id <= %d; UPDATE wide# SET step = step + 1;
				SAVEPOINT s; DELETE FROM wide# WHERE id %% 4 = 0; ROLLBACK TO s;
				INSERT INTO wide# SELECT i, $n FROM %s`, n*moved, numbers((n-1)*moved+rows+1, n*moved+rows)))
		},
		want: func(n int) map[string][][]any {
			return map[string][][]any{"SELECT * FROM wide# ORDER BY id": rowsFor(n*moved+1, n*moved+rows, func(i int) []any { return []any{i, n} })}
		},
	}
}

// scoringRows is enough for an index on them to be built online.
const scoringRows = 1200

// scoring changes one row a step, of the table on which building makes its indexes. It must be worker 0.
var scoring = role{
	schema: "CREATE TABLE scores (id INTEGER PRIMARY KEY, score INTEGER); INSERT INTO scores SELECT i, 0 FROM " + numbers(0, scoringRows-1),
	step: func(w worker, n int) error {
		return w.commit(n, fmt.Sprint("UPDATE scores SET score = $n WHERE id = $n % ", scoringRows))
	},
	want: func(n int) map[string][][]any {
		return map[string][][]any{"SELECT score FROM scores ORDER BY id": rowsFor(0, scoringRows-1, func(id int) []any {
			return []any{max(0, n-(n+scoringRows-id)%scoringRows)}
		})}
	},
}

// building makes an index in its odd steps, and drops it in the even ones. Whether that is whole is for integrity_check to say.
var building = role{
	step: func(w worker, n int) error {
		if n%2 == 0 {
			return w.commit(n, "DROP INDEX built#")
		}
		_, err := w.db.Exec(context.Background(), w.own("CREATE INDEX built# ON scores (score) RANKED"))
		return err
	},
	want: func(int) map[string][][]any { return nil },
}

// dropping replaces a table by one of another name, and leaves its keys to the background.
var dropping = role{
	schema: "CREATE TABLE part#_0 (id INTEGER PRIMARY KEY, tag UNIQUE); INSERT INTO part#_0 SELECT i, i FROM " + numbers(1, 300),
	step: func(w worker, n int) error {
		return w.commit(n, fmt.Sprintf(`CREATE TABLE part#_%[1]d (id INTEGER PRIMARY KEY, tag UNIQUE);
			INSERT INTO part#_%[1]d SELECT id, tag + 1 FROM part#_%[2]d; DROP TABLE part#_%[2]d`, n, n-1))
	},
	want: func(n int) map[string][][]any {
		return map[string][][]any{
			"SELECT substr(name, 7) FROM sqlite_schema WHERE name GLOB 'part#_*'": {{fmt.Sprint(n)}},
			fmt.Sprintf("SELECT * FROM part#_%d ORDER BY id", n):                  rowsFor(1, 300, func(i int) []any { return []any{i, i + n} }),
		}
	},
}

// afterVacuum runs VACUUM before each of a role's steps.
func afterVacuum(r role) role {
	return role{schema: r.schema, want: r.want, step: func(w worker, n int) error {
		tell(vacuuming, w.id, n)
		if _, err := w.db.Exec(context.Background(), "VACUUM"); err != nil {
			return err
		}
		tell(vacuumed, w.id, n)
		return r.step(w, n)
	}}
}

// flooding rewrites values of 2 MB, more than the usual buffer holds, so that Badger changes logs, flushes and compacts.
var flooding = role{
	schema: "CREATE TABLE large# (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO large# SELECT i, " + floodBody("0") + " FROM " + numbers(1, 3),
	step:   func(w worker, n int) error { return w.commit(n, "UPDATE large# SET body = "+floodBody("$n")) },
	want: func(n int) map[string][][]any {
		body := strings.Repeat(fmt.Sprintf("%0100d", n), 20_000)
		return map[string][][]any{"SELECT body FROM large#": {{body}, {body}, {body}}}
	},
}

func floodBody(step string) string {
	return "replace(hex(zeroblob(20000)), '00', printf('%0100d', " + step + "))"
}
