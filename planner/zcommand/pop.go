package zcommand

import (
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

var positiveCount = redis.AtLeast(1, "count should be greater than 0")

// takeCount reads [COUNT count].
func (c *command) takeCount() {
	if c.assume("count", value.Int(1)); c.accept("COUNT") {
		c.take("count", positiveCount)
	}
}

func (d direction) zpop(c *command) rows {
	c.take("key", redis.Text)
	if c.assume("count", value.Int(1)); len(c.words) > 1 {
		c.next()
		c.unexpected()
	} else if len(c.words) > 0 {
		c.take("count", redis.AtLeast(0, "value is out of range, must be positive"))
	}
	return c.sql(`DELETE FROM` + inScoreOrder + `WHERE key = arg.key` + d.order() + ` LIMIT arg.count RETURNING member, score`)
}

func zmpop(c *command) rows { return c.takePop().popFirstSet(c) }

// takePop reads all the arguments of ZMPOP.
func (c *command) takePop() direction {
	c.list("sets", c.keys("MIN", "MAX"), "name")
	d := direction(c.expect("MIN", "MAX") == "MAX")
	if c.takeCount(); len(c.words) > 0 {
		c.unexpected()
	}
	return d
}

func bzmpop(c *command) rows {
	timeout := c.next()
	d := c.takePop()
	c.define("timeout", timeout, redis.Timeout)
	return d.popFirstSet(c)
}

func (d direction) bzpop(c *command) rows {
	c.list("sets", c.items(len(c.words)-1), "name")
	c.take("timeout", redis.Timeout)
	c.takeCount()
	return d.popFirstSet(c)
}

// popFirstSet pops from the first of the sets that has members. The plan never waits: the engine does,
// with the help of the plan's Wait.
func (d direction) popFirstSet(c *command) rows {
	const hasMembers = `EXISTS (SELECT 1 FROM` + inScoreOrder + `WHERE key = name)`
	if form, _ := redis.Lookup(c.root.Name); form.Effect == redis.Blocks {
		c.sql(`SELECT name, ` + hasMembers + ` AS has_members, arg.timeout AS timeout FROM sets`).asWait()
	}
	return c.sql(`SELECT name FROM sets WHERE `+hasMembers+` LIMIT 1`).
		forEach("chosen", `DELETE FROM`+inScoreOrder+`WHERE key = chosen.name`+d.order()+` LIMIT arg.count RETURNING key, member, score`)
}

// asWait makes the rows the command's Wait. All the command's arguments must have been read.
func (r rows) asWait() {
	if r.err == nil {
		r.root.Wait = &plan.Wait{
			Root: &plan.Command{Name: r.root.Name, Arguments: r.root.Arguments, Reply: r.node},
			Set:  r.column("name").Slot, HasMembers: r.column("has_members").Slot, Timeout: r.column("timeout").Slot,
		}
	}
}

func zclaim(c *command) rows {
	c.take("key", redis.Text)
	c.take("max", redis.MaxScore)
	c.take("newscore", redis.Score)
	c.takeCount()
	return c.sql(`SELECT member, score FROM`+inScoreOrder+`WHERE key = arg.key AND score <= arg.max`+lowFirst.order()+` LIMIT arg.count`).
		forEach("due", `UPDATE`+inMemberOrder+`SET score = arg.newscore WHERE key = arg.key AND member = due.member
			RETURNING member, due.score AS score`)
}
