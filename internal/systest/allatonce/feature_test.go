//go:build linux

package allatonce

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/settdb/sett"
)

// A feature is one kind of work, done in numbered steps by a worker of its own.
// Only its name and its pause are required.
type feature struct {
	name string
	// pause is the longest rest before a step, at the usual pace.
	pause time.Duration
	// schema makes the state of step 0.
	schema string
	// prepare is the part of step n that cannot be in a transaction. A strike may fall between
	// it and the commit, so it must bear being done again.
	prepare prepareFunc
	// step makes the changes of step n, in the transaction that records it.
	step stepFunc
	// transact takes the place of update, for a feature that begins its own transactions.
	transact func(ctx context.Context, w *worker, n int) (committing bool, err error)
	// waivesSync makes the step's commit one that a power cut may lose.
	waivesSync bool
	// model gives what the database holds for this feature after step n.
	model func(n int) state
}

type (
	prepareFunc func(ctx context.Context, w *worker, n int) error
	stepFunc    func(ctx context.Context, tx *sett.Tx, n int) error
)

var features []feature

// The list cannot be the variable's initial value, because the readers in it refer to the models of all.
func init() {
	features = []feature{
		small, savepoints, spills, loads, blobs, sets, queue, builds, drops, async, feed, limiter, triggers,
		documents, generated, expiry,
		boards,
		compat, attached,
		seasons,
		retries, errands,
		monitor,
		redisClient,
		archiveWaits,
		{name: "backups", pause: 400 * time.Millisecond, prepare: backUp},
		{name: "vacuum", pause: 4 * time.Second, prepare: execute("VACUUM")},
		{name: "readers", pause: 400 * time.Millisecond, prepare: readFor(0)},
		{name: "slow-readers", pause: 200 * time.Millisecond, prepare: readFor(3 * time.Second)},
	}
}

const accounts = 1500 // enough for an index on them to be built online

// small deletes the oldest account, changes one in the middle and adds one.
var small = feature{
	name: "small", pause: 2 * time.Millisecond,
	schema: `CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT UNIQUE, balance INTEGER);
		INSERT INTO accounts SELECT i, 'user ' || i, i % 97 FROM ` + series(1, accounts),
	step: script(fmt.Sprintf(`DELETE FROM accounts WHERE id = $n;
		UPDATE accounts SET balance = balance + 100 WHERE id = $n + %[1]d / 2;
		INSERT INTO accounts VALUES ($n + %[1]d, 'user ' || ($n + %[1]d), ($n + %[1]d) %% 97)`, accounts)),
	model: func(n int) state {
		return state{tables: results{"accounts": rowsFor(n+1, n+accounts, func(i int) row {
			balance := i % 97
			if accounts/2 < i && i <= n+accounts/2 {
				balance += 100
			}
			return rowOf(i, fmt.Sprint("user ", i), balance)
		})}}
	},
}

// savepoints keeps its last 40 steps in a heap table, among changes that it takes back.
var savepoints = feature{
	name: "savepoints", pause: 20 * time.Millisecond,
	schema:  "CREATE TABLE notes (step INTEGER, note TEXT) HEAP; CREATE INDEX notes_by_step ON notes (step DESC)",
	prepare: execute("BEGIN; DELETE FROM notes; INSERT INTO notes VALUES (0, 'rolled back'); ROLLBACK"),
	step: script(`INSERT INTO notes VALUES ($n, 'draft');
		SAVEPOINT a; UPDATE notes SET step = -step;
			SAVEPOINT b; DELETE FROM notes; RELEASE b;
		ROLLBACK TO a; UPDATE notes SET note = 'kept' WHERE step = $n;
			SAVEPOINT c; DROP TABLE notes; ROLLBACK TO c;
		RELEASE a; DELETE FROM notes WHERE step <= $n - 40`),
	model: func(n int) state {
		return state{
			tables:  results{"notes": rowsFor(max(1, n-39), n, func(i int) row { return rowOf(i, "kept") })},
			indexes: []string{"notes_by_step"},
		}
	},
}

// spills rewrites 1.5 MB, which is more than the write buffer holds. It rolls back as much,
// both to a savepoint and as a whole transaction.
var spills = feature{
	name: "spills", pause: 800 * time.Millisecond,
	schema: `CREATE TABLE wide (id INTEGER PRIMARY KEY, step INTEGER, body TEXT); CREATE INDEX wide_by_step ON wide (step) RANKED;
		INSERT INTO wide SELECT i, 0, filler(i, 2000) FROM ` + series(1, 750),
	prepare: every(3, execute("BEGIN; UPDATE wide SET step = -1, body = filler(0, 2000); ROLLBACK")),
	step: script(`DELETE FROM wide WHERE id <= $n * 50;
		SAVEPOINT s; UPDATE wide SET body = filler(0, 2000); DELETE FROM wide WHERE id % 4 = 0; ROLLBACK TO s;
		UPDATE wide SET step = step + 1, body = filler(id + $n, 2000);
		INSERT INTO wide SELECT $n * 50 + i, $n, filler($n * 51 + i, 2000) FROM ` + series(701, 750)),
	model: func(n int) state {
		return state{
			tables:  results{"wide": rowsFor(n*50+1, n*50+750, func(i int) row { return rowOf(i, n, filler(i+n, 2000)) })},
			indexes: []string{"wide_by_step"},
		}
	},
}

// loads fills a new table with up to 20 MB in one transaction, and drops the one before.
// That flushes memtables of 8 MiB, some of which hold nothing else. Badger's tables then
// differ in their ranges of keys, and its compactions take some and leave others.
var loads = feature{
	name: "loads", pause: 1500 * time.Millisecond,
	schema: "CREATE TABLE load_0 (id INTEGER PRIMARY KEY, body TEXT)",
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		return script(fmt.Sprintf(`DROP TABLE load_%d; CREATE TABLE load_%d (id INTEGER PRIMARY KEY, body TEXT);
			INSERT INTO load_%[2]d SELECT i, filler($n + i, 20000) FROM %s`, n-1, n, series(1, loadedRows(n))))(ctx, tx, n)
	},
	model: func(n int) state {
		rows := rowsFor(1, loadedRows(n), func(i int) row { return rowOf(i, filler(n+i, 20000)) })
		return state{tables: results{fmt.Sprint("load_", n): rows}}
	},
}

func loadedRows(n int) int { return min(n, 1) * []int{200, 1000, 900}[n%3] }

// blobs keeps four values whose sizes lie on both sides of the 64 KiB from which one is stored in chunks.
var blobs = feature{
	name: "blobs", pause: 100 * time.Millisecond,
	schema: "CREATE TABLE blobs (slot INTEGER PRIMARY KEY, body TEXT)",
	step:   script("REPLACE INTO blobs VALUES ($n % 4, filler($n, $n % 7 * 40000))"),
	model: func(n int) state {
		return state{tables: results{"blobs": rowsFor(max(1, n-3), n, func(i int) row { return rowOf(i%4, filler(i, i%7*40000)) })}}
	},
}

// limiter keeps its last 30 steps in a sorted set, as a rate limiter keeps its window. If a power cut lost
// one of its commits and kept any later one, the count of all commits would not match the steps.
var limiter = feature{
	name: "limiter", pause: 2 * time.Millisecond, waivesSync: true,
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		_, err := tx.Exec(ctx, "ZREMRANGEBYSCORE requests -inf ?; ZADD requests ? ?", n-30, n, fmt.Sprint("r", n))
		return err
	},
	model: func(n int) state {
		return state{tables: results{"zsets": rowsFor(max(1, n-29), n, func(i int) row { return rowOf("requests", fmt.Sprint("r", i), float64(i)) })}}
	},
}

// sets adds a member to a sorted set, moves one and removes one. Its model has ranks too.
var sets = feature{
	name: "sets", pause: 5 * time.Millisecond,
	schema: "INSERT INTO zsets SELECT 'board', 'm' || i, i * 37 % 101 FROM " + series(1, 400),
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		return script(fmt.Sprintf("ZREM board m%d; ZINCRBY board 50 m%d; ZADD board %d m%d", n, n+200, (n+400)*37%101, n+400))(ctx, tx, n)
	},
	model: func(n int) state {
		var members []sett.Member
		for i := n + 1; i <= n+400; i++ {
			member := sett.Member{Name: fmt.Sprint("m", i), Score: float64(i * 37 % 101)}
			if 200 < i && i <= n+200 {
				member.Score += 50
			}
			members = append(members, member)
		}
		slices.SortFunc(members, func(a, b sett.Member) int { return cmp.Or(cmp.Compare(a.Score, b.Score), cmp.Compare(a.Name, b.Name)) })
		rank := n * 13 % 390
		return state{
			tables: results{"zsets": rowsFor(0, 399, func(i int) row { return rowOf("board", members[i].Name, members[i].Score) })},
			queries: results{
				"ZCARD board":                                   {rowOf(400)},
				"ZRANK board " + members[rank].Name:             {rowOf(rank)},
				fmt.Sprintf("ZRANGE board %d %d", rank, rank+9): rowsFor(rank, rank+9, func(i int) row { return rowOf(members[i].Name) }),
			},
		}
	},
}

// queue puts a job at the tail, and claims and acknowledges the one at the head. Job i fell due in second i of 1970.
var queue = feature{
	name: "queue", pause: 5 * time.Millisecond,
	schema: "INSERT INTO zsets SELECT 'jobs', 'job ' || i, i FROM " + series(1, 50),
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		jobs := tx.Queue("jobs")
		if err := jobs.Put(ctx, fmt.Sprint("job ", n+50), time.Unix(int64(n+50), 0)); err != nil {
			return err
		}
		claim, err := jobs.Claim(ctx, time.Hour)
		if err != nil {
			return err
		}
		return jobs.Ack(ctx, claim)
	},
	model: func(n int) state {
		return state{tables: results{"zsets": rowsFor(n+1, n+50, func(i int) row { return rowOf("jobs", fmt.Sprint("job ", i), float64(i)) })}}
	},
}

// builds makes an index on the accounts while small changes them, and keeps the last two.
var builds = feature{
	name: "builds", pause: 300 * time.Millisecond,
	prepare: func(ctx context.Context, w *worker, n int) error {
		forms := []string{"(balance)", "(balance DESC, name) RANKED", "(upper(name)) INCLUDE (balance)"}
		return execute(fmt.Sprintf("CREATE INDEX IF NOT EXISTS built_%d ON accounts %s", n, forms[n%len(forms)]))(ctx, w, n)
	},
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		return script(fmt.Sprintf(`DROP INDEX IF EXISTS "built_%d"`, n-2))(ctx, tx, n)
	},
	model: func(n int) state {
		built := state{prepared: []string{fmt.Sprint("built_", n+1)}}
		for i := max(1, n-1); i <= n; i++ {
			built.indexes = append(built.indexes, fmt.Sprint("built_", i))
		}
		return built
	},
}

// drops copies a table to one of another name, and leaves the old one's keys to the background.
var drops = feature{
	name: "drops", pause: 300 * time.Millisecond,
	schema: "CREATE TABLE copy_0 (id INTEGER PRIMARY KEY, tag UNIQUE); INSERT INTO copy_0 SELECT i, i FROM " + series(1, 200),
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		return script(fmt.Sprintf(`CREATE TABLE copy_%[1]d (id INTEGER PRIMARY KEY, tag UNIQUE);
			INSERT INTO copy_%[1]d SELECT id, tag + 1 FROM copy_%[2]d; DROP TABLE copy_%[2]d`, n, n-1))(ctx, tx, n)
	},
	model: func(n int) state {
		return state{tables: results{fmt.Sprint("copy_", n): rowsFor(1, 200, func(i int) row { return rowOf(i, i+n) })}}
	},
}

// async replaces ten rows under an ASYNC index. Now and then it lets the index catch up, and reads through it.
var async = feature{
	name: "async", pause: 20 * time.Millisecond,
	schema: `CREATE TABLE visits (id INTEGER PRIMARY KEY, page INTEGER); CREATE INDEX visits_by_page ON visits (page) ASYNC;
		INSERT INTO visits SELECT i, i % 31 FROM ` + series(1, 300),
	prepare: every(16, func(ctx context.Context, w *worker, n int) error {
		if _, err := w.db.Exec(ctx, "WAIT FOR INDEX visits_by_page"); err != nil || w.inDoubt {
			return err
		}
		return expectInAnyOrder(ctx, w.db, "SELECT * FROM visits INDEXED BY visits_by_page", visitsAfter(n-1))
	}),
	step: script("DELETE FROM visits WHERE id <= $n * 10; INSERT INTO visits SELECT $n * 10 + i, ($n * 10 + i) % 31 FROM " + series(291, 300)),
	model: func(n int) state {
		return state{tables: results{"visits": visitsAfter(n)}, indexes: []string{"visits_by_page"}}
	},
}

func visitsAfter(n int) []row {
	return rowsFor(n*10+1, n*10+300, func(i int) row { return rowOf(i, i%31) })
}

// feed makes one change a step, and acknowledges all but the last 30. Its consumer must find the oldest of those.
var feed = feature{
	name: "feed", pause: 10 * time.Millisecond,
	schema: "CREATE TABLE meter (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO meter VALUES (1, 0); CREATE CHANGEFEED readings ON meter",
	prepare: every(8, func(ctx context.Context, w *worker, n int) (err error) {
		var oldest sett.Change
		for oldest, err = range w.db.Changes(ctx, "readings") {
			break
		}
		if err != nil || w.inDoubt {
			return err
		}
		got := rowOf(oldest.Seq, oldest.Op, string(oldest.Old), string(oldest.New))
		return compare("the feed's oldest change", []row{got}, []row{reading(max(1, n-30))})
	}),
	step: script("UPDATE meter SET n = n + 1; DELETE FROM readings WHERE seq <= $n - 30"),
	model: func(n int) state {
		return state{tables: results{"meter": {rowOf(1, n)}, "readings": rowsFor(max(1, n-29), n, reading)}}
	},
}

func reading(seq int) row {
	return rowOf(seq, "update", fmt.Sprintf(`{"id":1,"n":%d}`, seq-1), fmt.Sprintf(`{"id":1,"n":%d}`, seq))
}
