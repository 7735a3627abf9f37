//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/gomodule/redigo/redis"

	_ "github.com/settdb/sett/ext/resp"
)

// redisSocket lies beside the folder of backups, which no strike reaches.
func redisSocket(backups string) string { return filepath.Join(filepath.Dir(backups), "redis") }

// serving is the database as a victim opens it.
func (d database) serving(backups string) database {
	d.Options = "redis=unix:" + url.QueryEscape(redisSocket(backups)) + "&" + d.Options
	return d
}

// redisClient keeps its last 20 steps in a set, through Redis's protocol. Such a client cannot write the table
// progress. So it renames a set whose name holds the step's number, and a trigger does the rest.
var redisClient = feature{
	name: "redis", pause: 20 * time.Millisecond,
	schema: `CREATE TRIGGER redis_step AFTER UPDATE OF key ON zsets WHEN new.key GLOB 'step:*' BEGIN
			UPDATE progress SET step = CAST(substr(new.key, 6) AS INTEGER) WHERE feature = 'redis';
			UPDATE commits SET n = n + 1;
			INSERT INTO zsets VALUES ('visits', 'v' || substr(new.key, 6), CAST(substr(new.key, 6) AS INTEGER));
			DELETE FROM zsets WHERE key = 'visits' AND score <= substr(new.key, 6) - 20;
		END;
		ZADD step:0 0 baton`,
	transact: writeAsRedisClient,
	model: func(n int) state {
		visits := rowsFor(max(1, n-19), n, func(i int) row { return rowOf("visits", fmt.Sprint("v", i), float64(i)) })
		return state{tables: results{"zsets": append(visits, rowOf(fmt.Sprint("step:", n), "baton", 0.0))}, others: []string{"redis_step"}}
	},
}

// writeAsRedisClient watches sets that no other feature writes, so its EXEC must never be refused.
func writeAsRedisClient(ctx context.Context, w *worker, n int) (committing bool, err error) {
	conn, err := redis.DialContext(ctx, "unix", redisSocket(w.backups))
	if err != nil {
		return false, err
	}
	defer conn.Close()
	last, next := fmt.Sprint("step:", n-1), fmt.Sprint("step:", n)
	if _, err := conn.Do("WATCH", last, next, "visits"); err != nil {
		return false, err
	}
	switch taken, err := redis.Bool(conn.Do("EXISTS", next)); {
	case err != nil:
		return false, err
	case taken && w.inDoubt:
		return true, nil
	case taken:
		return false, fmt.Errorf("%w: the step has been taken", errWrong)
	}
	// A command that fails in EXEC undoes only itself, and a shortage can fail any. So all of the step follows from one.
	if err := errors.Join(conn.Send("MULTI"), conn.Send("RENAME", last, next), conn.Send("ZCARD", "visits")); err != nil {
		return false, err
	}
	replies, err := redis.Values(conn.Do("EXEC"))
	if errors.Is(err, redis.ErrNil) {
		return false, fmt.Errorf("%w: EXEC found a watched set changed", errWrong)
	} else if err != nil {
		return true, err
	}
	if _, err := redis.String(replies[0], nil); err != nil {
		return true, err
	}
	visits, err := redis.Int(replies[1], nil)
	if err == nil && visits != min(n, 20) {
		err = fmt.Errorf("%w: there are %d visits", errWrong, visits)
	}
	return true, err
}
