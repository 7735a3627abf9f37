package systest

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/settdb/sett"
)

// faultStatements reach every operator that calls the store. Each runs on what the earlier ones left.
// The tables stay too small for a statement to gather statistics. That matters, because
// a fault in such a call is no statement's error, and the sweep expects every fault to be one.
var faultStatements = []string{
	"CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT NOT NULL UNIQUE, score INTEGER CHECK (score >= 0))",
	"CREATE TABLE orders (user REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE, total, referrer REFERENCES users ON DELETE SET NULL)",
	"CREATE TABLE sales (shop TEXT, n INTEGER, total, PRIMARY KEY (shop, n)) PARTITION BY HASH (shop) PARTITIONS 3",
	"CREATE TABLE notes (user REFERENCES users DEFERRABLE INITIALLY DEFERRED)",
	"CREATE CHANGEFEED changes ON users",
	"CREATE VIEW rich AS SELECT * FROM users WHERE score > 10",
	"INSERT INTO users (email, score) VALUES ('a', 10), ('b', 20), ('c', 30), ('d', 40) RETURNING id",
	"INSERT INTO orders SELECT id, score * 2, 1 FROM users",
	"INSERT INTO sales SELECT email, id, score FROM users",
	"CREATE INDEX by_score ON users (score) RANKED",
	"CREATE INDEX by_user ON orders (user) INCLUDE (total)",
	"CREATE INDEX lagging ON orders (total) ASYNC",
	"CREATE UNIQUE INDEX by_total ON sales (total + 1) WHERE n > 0",
	"CREATE INDEX by_n ON sales (n) RANKED",
	"INSERT INTO users (email, score) VALUES ('e', 1), ('a', 2) ON CONFLICT (email) DO UPDATE SET score = score + excluded.score",
	"INSERT OR IGNORE INTO users (email, score) VALUES ('a', 3), ('f', (SELECT max(score) FROM users))",
	"INSERT OR FAIL INTO users (email) VALUES ('g'), ((SELECT email || '2' FROM users WHERE id = 2)), ('a'), ('never')",
	"INSERT INTO users (email) VALUES ('refused'), ('a')",
	"INSERT INTO orders VALUES (2, 1, NULL), (99, 1, NULL)",
	"REPLACE INTO users (email, score) VALUES ('c', 5)",
	"UPDATE users SET id = id + 100, score = score + 1 WHERE email IN ('b', 'd')",
	"UPDATE sales SET total = total + u.score FROM users u WHERE u.email = shop",
	"DELETE FROM users WHERE id = 1 RETURNING email",
	"INSERT INTO notes VALUES (102)",

	"SELECT * FROM rich LEFT JOIN orders ON user = id ORDER BY 1",
	"SELECT email, shop FROM users FULL JOIN sales ON total = score ORDER BY 1, 2",
	"SELECT email FROM users WHERE NOT EXISTS (SELECT 1 FROM orders WHERE user = id) AND id NOT IN (SELECT n FROM sales) ORDER BY 1",
	"SELECT score, count(*), sum(score) OVER (ORDER BY score) FROM users GROUP BY score",
	"SELECT email FROM users EXCEPT SELECT shop FROM sales",
	"SELECT count(*), (SELECT min(n) FROM sales) FROM users WHERE score > 3",
	"SELECT shop FROM sales ZRANGE n 1 TO -2",
	"SELECT n FROM sales ORDER BY n LIMIT 2 OFFSET 17",
	"WITH RECURSIVE up(n) AS (SELECT 1 UNION SELECT sales.n + 1 FROM up JOIN sales USING (n)) SELECT * FROM up",
	"SELECT name, entries FROM sett_indexes WHERE name LIKE 'by%' ORDER BY 1",
	"PRAGMA integrity_check",

	"ZADD a 1 x 2 y 3 z",
	"ZADD b GT CH 5 y 6 w",
	"ZINCRBY a 10 x",
	"ZRANK a x",
	"ZRANGE a 1 -1 WITHSCORES",
	"ZUNIONSTORE a 2 a b",
	"ZINTERSTORE c 2 a b",
	"ZREMRANGEBYRANK a 0 0",
	"ZCLAIM a 100 200",
	"BZPOPMIN none a 1",

	"CREATE TABLE copy AS SELECT email, score FROM users",
	"ALTER TABLE copy ADD COLUMN extra DEFAULT 7 CHECK (extra > 0)",
	"ALTER TABLE copy DROP COLUMN score",
	"ALTER TABLE users RENAME TO people",
	"REINDEX by_score",
	"ANALYZE sales",
	"PRAGMA user_version = 7",
	"DELETE FROM changes WHERE seq <= 3",
	"DROP INDEX lagging",
	"DROP VIEW rich",
	"DELETE FROM notes",
	"DROP TABLE people",
}

// A faultCall is something that a user asks for, which must happen whole or not at all.
type faultCall struct {
	name string
	run  func(ctx context.Context, db *sett.DB, r runner) ([][]any, error)
}

func statementCalls(statements ...string) (calls []faultCall) {
	for _, statement := range statements {
		calls = append(calls, faultCall{statement, func(ctx context.Context, _ *sett.DB, r runner) ([][]any, error) {
			return tryQuery(ctx, r, statement)
		}})
	}
	return calls
}

func scriptCall(script string) faultCall {
	return faultCall{script, func(ctx context.Context, db *sett.DB, _ runner) ([][]any, error) {
		_, err := db.Exec(ctx, script)
		return nil, err
	}}
}

// transactionCalls each end a transaction of their own, or take several.
var transactionCalls = []faultCall{
	scriptCall(`BEGIN; CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE CHANGEFEED births ON parent;
		CREATE TABLE child (parent REFERENCES parent DEFERRABLE INITIALLY DEFERRED); CREATE INDEX lagging ON child (parent) ASYNC; COMMIT`),
	scriptCall("BEGIN; INSERT INTO child VALUES (1); SAVEPOINT s; DELETE FROM child; ROLLBACK TO s; INSERT INTO parent VALUES (1); COMMIT"),
	scriptCall("SAVEPOINT s; INSERT INTO parent VALUES (2); INSERT INTO child VALUES (2); RELEASE s"),
	scriptCall("BEGIN; DELETE FROM child; ROLLBACK"),
	scriptCall("INSERT INTO child VALUES (3)"),
	scriptCall("INSERT OR ROLLBACK INTO parent VALUES (4), (1)"),
	scriptCall("BEGIN READ ONLY; SELECT * FROM child; COMMIT"),
	scriptCall("WAIT FOR INDEX lagging"),
	scriptCall("VACUUM"),
	{"Backup", func(ctx context.Context, db *sett.DB, _ runner) ([][]any, error) {
		return nil, db.Backup(ctx, io.Discard)
	}},
	{"Queue.Put", func(ctx context.Context, db *sett.DB, _ runner) ([][]any, error) {
		return nil, db.Queue("jobs").Put(ctx, "job", time.Unix(1, 0))
	}},
	{"a job done in Update", func(ctx context.Context, db *sett.DB, _ runner) ([][]any, error) {
		return nil, db.Update(ctx, func(tx *sett.Tx) error {
			claim, err := tx.Queue("jobs").Claim(ctx, time.Hour)
			if err == nil {
				_, err = tx.Exec(ctx, "INSERT INTO parent VALUES (5)")
			}
			if err != nil {
				return err
			}
			return tx.Queue("jobs").Ack(ctx, claim)
		})
	}},
	{"Changes", func(ctx context.Context, db *sett.DB, _ runner) ([][]any, error) {
		for change, err := range db.Changes(ctx, "births") {
			return [][]any{{change.Seq, change.Op}}, err
		}
		return nil, errors.New("the feed ended without an error")
	}},
}
