package zcommand

import (
	"fmt"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/planner/plan"
)

// readExpiry gives the row (deadline, now) for arg.key.
func (c *command) readExpiry() rows {
	node := &plan.ReadExpiry{Estimate: 1, Key: c.expr("arg.key"), Deadline: c.planner.NewSlot(), Now: c.planner.NewSlot()}
	return rows{c, node, []plan.Column{{Name: "deadline", Slot: node.Deadline}, {Name: "now", Slot: node.Now}}}
}

// writeExpiry takes the set's name and its deadline as SQL.
func (c *command) writeExpiry(name, deadline string) rows {
	return rows{command: c, node: &plan.WriteExpiry{Estimate: 1, Key: c.expr(name), Deadline: c.expr(deadline)}}
}

// A timeForm is how a command says when a set expires.
type timeForm struct {
	unit     int64 // in milliseconds
	absolute bool  // the time counts from 1970, and not from now
}

var (
	inSeconds      = timeForm{unit: 1000}
	inMilliseconds = timeForm{unit: 1}
	atSecond       = timeForm{unit: 1000, absolute: true}
	atMillisecond  = timeForm{unit: 1, absolute: true}
)

// origin is the SQL for the time that the form counts from.
func (f timeForm) origin() string {
	if f.absolute {
		return `0`
	}
	return `held.now`
}

func (f timeForm) expire(c *command) rows {
	c.take("key", redis.Text)
	time, given := c.next(), map[string]bool{}
	for len(c.words) > 0 {
		option := c.option("NX", "XX", "GT", "LT")
		if given[option] = true; option == "" {
			c.unexpectedFor(fmt.Sprintf("Unsupported option %.128s", c.words[0].Text))
		}
	}
	c.refuseIf(given["NX"] && len(given) > 1, "NX and XX, GT or LT options at the same time are not compatible")
	c.refuseIf(given["GT"] && given["LT"], "GT and LT options at the same time are not compatible")
	c.define("time", time, redis.Milliseconds(f.unit))
	c.check(c.planner.Schema().CheckSetsMayExpire())
	return c.readExpiry().
		forEach("held", `SELECT zdeadline(`+f.origin()+`, arg.time) AS deadline`).
		forEach("asked", `SELECT 1 WHERE `+exists("arg.key")+
			when(given["NX"], ` AND held.deadline ISNULL`)+
			when(given["XX"], ` AND held.deadline NOTNULL`)+
			when(given["GT"], ` AND asked.deadline > held.deadline`)+
			when(given["LT"], ` AND (held.deadline ISNULL OR asked.deadline < held.deadline)`)).
		then(c.writeExpiry("arg.key", "asked.deadline")).
		counted()
}

func persist(c *command) rows {
	c.take("key", redis.Text)
	return c.readExpiry().forEach("held", `SELECT 1 WHERE held.deadline NOTNULL`).then(c.writeExpiry("arg.key", "NULL")).counted()
}

// read rounds to the nearest unit, as Redis does.
func (f timeForm) read(c *command) rows {
	c.take("key", redis.Text)
	column := "ttl"
	if f.absolute {
		column = "time"
	}
	return c.readExpiry().
		forEach("held", `SELECT held.deadline - `+f.origin()+` AS milliseconds`).
		forEach("span", fmt.Sprintf(`SELECT coalesce(span.milliseconds / %[1]d + (2 * (span.milliseconds %% %[1]d) >= %[1]d), iif(%s, -1, -2)) AS %s`,
			f.unit, exists("arg.key"), column))
}
