package zcommand

import (
	"math"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// addition is the options of ZADD.
type addition struct{ nx, xx, gt, lt, ch, incr bool }

func zadd(c *command) rows {
	c.take("key", redis.Text)
	given := map[string]bool{}
	for !given[""] {
		given[c.option("NX", "XX", "GT", "LT", "CH", "INCR")] = true
	}
	a := addition{given["NX"], given["XX"], given["GT"], given["LT"], given["CH"], given["INCR"]}
	if len(c.words) == 0 || len(c.words)%2 != 0 {
		c.check(redis.Refuse(redis.SyntaxError, "syntax error: after the options come pairs of a score and a member"))
	}
	c.refuseIf(a.nx && a.xx, "XX and NX options at the same time are not compatible")
	c.refuseIf(btoi(a.gt)+btoi(a.lt)+btoi(a.nx) > 1, "GT, LT, and/or NX options at the same time are not compatible")
	c.refuseIf(a.incr && len(c.words) > 2, "INCR option supports a single increment-element pair")
	return a.plan(c)
}

func zincrby(c *command) rows {
	c.take("key", redis.Text)
	return addition{incr: true}.plan(c)
}

func (a addition) plan(c *command) rows {
	var pairs [][]parser.Expr
	for len(c.words) > 0 {
		pairs = append(pairs, []parser.Expr{c.item(redis.Score), c.item(redis.Text)})
	}
	c.list("pairs", pairs, "score", "member")
	upsert := `INSERT INTO main.zsets SELECT arg.key, member, score FROM pairs WHERE ` + a.admits() + ` ON CONFLICT DO ` + a.resolution()
	if a.incr {
		return c.sql(upsert + ` RETURNING score`).orNil()
	}
	written := c.sql(upsert)
	if insert, ok := written.node.(*plan.Insert); ok {
		insert.Upserts[0].Uncounted = !a.ch
	}
	return written.counted()
}

func (a addition) admits() string {
	if a.xx {
		return `EXISTS (SELECT 1 FROM` + inMemberOrder + `WHERE key = arg.key AND member = pairs.member)`
	}
	return `true`
}

// resolution is what becomes of a member that is there already.
func (a addition) resolution() string {
	score := `excluded.score`
	if a.incr {
		score = `zincr(score, excluded.score)`
	}
	update := `UPDATE SET score = ` + score
	switch {
	case a.nx:
		return `NOTHING`
	case a.gt:
		return update + ` WHERE ` + score + ` > score`
	case a.lt:
		return update + ` WHERE ` + score + ` < score`
	case a.incr:
		return update
	default:
		return update + ` WHERE excluded.score != score`
	}
}

func zrem(c *command) rows {
	c.take("key", redis.Text)
	c.list("members", c.items(len(c.words)), "name")
	return c.sql(`DELETE FROM` + inMemberOrder + `WHERE key = arg.key AND member IN (SELECT name FROM members)`).counted()
}

func zscore(c *command) rows {
	c.take("key", redis.Text)
	c.take("member", redis.Text)
	return c.sql(`SELECT score FROM` + inMemberOrder + `WHERE key = arg.key AND member = arg.member`).orNil()
}

func zmscore(c *command) rows {
	c.take("key", redis.Text)
	c.list("members", c.items(len(c.words)), "name")
	return c.sql(`SELECT (SELECT score FROM` + inMemberOrder + `WHERE key = arg.key AND member = name) AS score FROM members`)
}

func (d direction) zrank(c *command) rows {
	c.take("key", redis.Text)
	c.take("member", redis.Text)
	c.withScores = c.accept("WITHSCORE")
	return c.sql(`SELECT score FROM`+inMemberOrder+`WHERE key = arg.key AND member = arg.member`).
		forEach("own", `SELECT count(*) AS rank`+when(c.withScores, `, own.score AS score`)+` FROM`+inScoreOrder+
			`WHERE key = arg.key AND (score, member) `+d.before()+` (own.score, arg.member)`).
		orNil()
}

const anyCount = redis.OutOfRange + ", value must between -9223372036854775807 and 9223372036854775807"

// zrandmember draws positions, and seeks each by rank. A negative count lets them repeat.
func zrandmember(c *command) rows {
	c.take("key", redis.Text)
	single := len(c.words) == 0
	if single {
		c.assume("count", value.Int(-1))
	} else {
		word := c.next()
		c.define("count", word, redis.Within(-math.MaxInt64, math.MaxInt64, anyCount, redis.NotInteger))
		if c.withScores = c.accept("WITHSCORES"); c.withScores && len(c.words) == 0 { // the reply has two values for each
			c.define("count", word, redis.Within(-math.MaxInt64/2, math.MaxInt64/2, redis.OutOfRange, redis.NotInteger))
		}
	}
	drawn := c.sql(`SELECT count(*) AS size FROM`+inScoreOrder+`WHERE key = arg.key HAVING size > 0`).
		forEach("whole", `
			WITH RECURSIVE turns(n) AS NOT MATERIALIZED (VALUES (0) UNION ALL SELECT n + 1 FROM turns)
			SELECT * FROM (SELECT abs(random() % whole.size) AS position FROM turns LIMIT max(-arg.count, 0))
			UNION ALL
			SELECT * FROM (SELECT DISTINCT abs(random() % whole.size) FROM turns LIMIT iif(arg.count BETWEEN 0 AND whole.size / 2, arg.count, 0))
			UNION ALL -- for most of the set, a shuffle is quicker than drawing until enough differ
			SELECT * FROM (SELECT n FROM (SELECT n FROM turns LIMIT whole.size) ORDER BY random() LIMIT iif(arg.count > whole.size / 2, arg.count, 0))`).
		forEach("drawn", `SELECT member`+c.scoreColumn()+` FROM`+inScoreOrder+`WHERE key = arg.key ZRANGE score drawn.position TO drawn.position`)
	if single {
		return drawn.orNil()
	}
	return drawn
}

var scanCount = redis.Within(1, math.MaxInt64, redis.SyntaxError, "count should be greater than 0")

func zscan(c *command) rows {
	c.take("key", redis.Text)
	c.take("cursor", redis.Cursor)
	filter := ""
	for len(c.words) > 0 {
		switch c.expect("MATCH", "COUNT") {
		case "MATCH":
			c.take("pattern", redis.Text)
			filter = ` AND zmatch(arg.pattern, member)`
		case "COUNT":
			c.take("count", scanCount)
		}
	}
	return c.sql(`SELECT member, score FROM` + inScoreOrder + `WHERE key = arg.key` + filter + lowFirst.order())
}
