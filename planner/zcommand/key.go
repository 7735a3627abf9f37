package zcommand

import (
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file has the commands that find, move and delete whole sets. A set exists while it has members.

// exists is the condition that the set with this name, which is SQL, has members.
func exists(name string) string {
	return `EXISTS (SELECT 1 FROM` + inMemberOrder + `WHERE key = ` + name + `)`
}

func existing(c *command) rows {
	c.list("sets", c.items(len(c.words)), "name")
	return c.sql(`SELECT count(*) FROM sets WHERE ` + exists("name")).asCount()
}

func typeOf(c *command) rows {
	c.take("key", redis.Text)
	return c.sql(`SELECT iif(` + exists("arg.key") + `, 'zset', 'none') AS type`)
}

func del(c *command) rows {
	c.list("sets", c.items(len(c.words)), "name")
	return c.sql(`SELECT DISTINCT name FROM sets WHERE ` + exists("name")).as("found").then(c.deleteSet("found.name")).counted()
}

// deleteSet empties the set with this name, which is SQL.
func (c *command) deleteSet(name string) rows {
	members, _ := c.sql(`DELETE FROM` + inScoreOrder + `WHERE key = ` + name).node.(*plan.Delete)
	return rows{command: c, node: &plan.DeleteSet{Estimate: 1, Key: c.expr(name), Members: members}}
}

const moveMembers = `UPDATE` + inMemberOrder + `SET key = arg.destination WHERE key = arg.key`

func rename(c *command) rows {
	return c.renamed(`arg.key != arg.destination`).drained().then(c.sql(`SELECT 'OK' AS status`))
}

func renamenx(c *command) rows { return c.renamed(`NOT ` + exists("arg.destination")).counted() }

// renamed refuses a set that is absent. Otherwise it moves the set, and gives a row, if the condition holds.
func (c *command) renamed(condition string) rows {
	c.take("key", redis.Text)
	c.take("destination", redis.Text)
	return c.sql(`SELECT zfound(` + exists("arg.key") + `, arg.key)`).then(c.replaceDestination(condition, moveMembers))
}

const otherDatabase = "DB index is out of range"

func copySet(c *command) rows {
	c.take("key", redis.Text)
	c.take("destination", redis.Text)
	vacant := ` AND NOT ` + exists("arg.destination")
	for len(c.words) > 0 {
		switch c.expect("DB", "REPLACE") {
		case "DB":
			c.take("db", redis.Within(0, 0, otherDatabase, otherDatabase))
		case "REPLACE":
			vacant = ""
		}
	}
	const copyMembers = `INSERT INTO main.zsets SELECT arg.destination, member, score FROM` + inMemberOrder + `WHERE key = arg.key`
	return c.sql(`SELECT zdiffer(arg.key, arg.destination)`).then(c.replaceDestination(exists("arg.key")+vacant, copyMembers)).counted()
}

// replaceDestination gives a row if the condition holds. It has then replaced the destination's
// members with those that a statement writes, and its expiry with the source's.
func (c *command) replaceDestination(condition, write string) rows {
	return c.sql(`SELECT 1 WHERE ` + condition).
		then(c.readExpiry()).as("source").
		then(c.deleteSet("arg.destination")).
		then(c.sql(write).drained()).
		then(c.writeExpiry("arg.destination", "source.deadline"))
}

func keys(c *command) rows {
	c.takePattern()
	return c.sql(matchingNames)
}

func scan(c *command) rows {
	c.take("cursor", redis.Cursor)
	c.assumePattern()
	ofType := ""
	for len(c.words) > 0 {
		switch c.expect("MATCH", "COUNT", "TYPE") {
		case "MATCH":
			c.takePattern()
		case "COUNT":
			c.take("count", scanCount)
		case "TYPE":
			c.take("type", redis.Text)
			ofType = ` AND lower(arg.type) = 'zset'`
		}
	}
	return c.sql(matchingNames + ofType)
}

func dbsize(c *command) rows {
	c.assumePattern()
	return c.sql(namesInRange + `SELECT count(name) FROM names`).asCount()
}

const (
	// namesInRange seeks from each set to the next, so it reads one key of each. Its last row is NULL.
	namesInRange = `WITH RECURSIVE names(name) AS NOT MATERIALIZED (
		SELECT (SELECT key FROM` + inMemberOrder + `WHERE key >= arg.min AND key < arg.max ORDER BY key LIMIT 1)
		UNION ALL
		SELECT (SELECT key FROM` + inMemberOrder + `WHERE key > name AND key < arg.max ORDER BY key LIMIT 1) FROM names WHERE name NOTNULL) `
	matchingNames = namesInRange + `SELECT name AS key FROM names WHERE name NOTNULL AND zmatch(arg.pattern, name)`
)

func (c *command) takePattern()   { c.definePattern(c.next()) }
func (c *command) assumePattern() { c.definePattern(parser.Word{Text: "*"}) }

// definePattern makes a word arg.pattern, with the range of the names that can match it.
func (c *command) definePattern(word parser.Word) {
	c.define("pattern", word, redis.Text)
	c.define("min", word, redis.MinMatch)
	c.define("max", word, redis.MaxMatch)
}
