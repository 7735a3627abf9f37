package zcommand

import (
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/parser"
)

// A direction is the end of a set that is read first.
type direction bool

const (
	lowFirst  direction = false
	highFirst direction = true
)

func (d direction) desc() string  { return when(d == highFirst, ` DESC`) }
func (d direction) order() string { return ` ORDER BY score` + d.desc() + `, member` + d.desc() }

// before is the comparison that holds for what is read earlier.
func (d direction) before() string {
	if d == highFirst {
		return `>`
	}
	return `<`
}

// A measure is what the ends of a range are given in.
type measure uint8

const (
	byRank measure = iota
	byScore
	byLex
)

const (
	withinScores  = ` WHERE key = arg.key AND score BETWEEN arg.min AND arg.max`
	withinMembers = ` WHERE key = arg.key AND member >= arg.min AND member < arg.max`
	page          = ` LIMIT iif(arg.offset < 0, 0, arg.count) OFFSET arg.offset`
)

// A span is a range of one set.
type span struct {
	by   measure
	from direction
	open bool // options may choose the measure and direction
}

// takeRange takes a key and the two ends, and returns the SQL that follows FROM.
func (s span) takeRange(c *command) string {
	c.take("key", redis.Text)
	return s.between(c, c.next(), c.next())
}

func (s span) between(c *command, first, last parser.Word) string {
	if s.by == byRank {
		c.define("start", first, redis.Integer)
		c.define("stop", last, redis.Integer)
		return inScoreOrder + `WHERE key = arg.key ZRANGE score arg.start TO arg.stop` + when(s.from == highFirst, ` REV`)
	}
	if s.from == highFirst {
		first, last = last, first
	}
	if s.by == byScore {
		c.define("min", first, redis.MinScore)
		c.define("max", last, redis.MaxScore)
		return inScoreOrder + withinScores
	}
	c.define("min", first, redis.MinMember)
	c.define("max", last, redis.MaxMember)
	return inMemberOrder + withinMembers
}

func (s span) read(c *command) rows {
	c.take("key", redis.Text)
	first, last := c.next(), c.next()
	var count *parser.Word
	for len(c.words) > 0 {
		switch {
		case !c.storing && c.accept("WITHSCORES"):
			c.withScores = true
		case c.accept("LIMIT"):
			if len(c.words) < 2 {
				c.words = nil // so that the lack is reported, and not the word before it
			}
			c.take("offset", redis.Integer)
			count = new(c.next())
			c.define("count", *count, redis.Integer)
		case s.open && s.from == lowFirst && c.accept("REV"):
			s.from = highFirst
		case s.open && s.by == byRank && c.accept("BYSCORE"):
			s.by = byScore
		case s.open && s.by == byRank && c.accept("BYLEX"):
			s.by = byLex
		default:
			c.unexpected()
		}
	}
	c.refuseIf(c.withScores && s.by == byLex, "syntax error, WITHSCORES not supported in combination with BYLEX")
	var tail string
	switch {
	case s.by == byScore:
		tail = s.from.order() + when(count != nil, page)
	case s.by == byLex && count != nil:
		return s.from.lexPage(c, s.between(c, first, last))
	case s.by == byLex:
		tail = ` ORDER BY member` + s.from.desc()
	case count != nil: // Redis takes a count of -1 for no LIMIT at all
		c.define("count", *count, redis.Between(-1, -1, "syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"))
	}
	return c.sql(`SELECT member` + c.scoreColumn() + ` FROM` + s.between(c, first, last) + tail)
}

func (s span) remove(c *command) rows { return c.sql(`DELETE FROM` + s.takeRange(c)).counted() }

func zcard(c *command) rows {
	c.take("key", redis.Text)
	return c.sql(`SELECT count(*) FROM` + inScoreOrder + `WHERE key = arg.key`).asCount()
}

func zcount(c *command) rows {
	return c.sql(`SELECT count(*) FROM` + span{by: byScore}.takeRange(c)).asCount()
}

// sharedScore is the score that all members of the set have, or else NULL. With one, as lex
// ranges are meant to be used, the ranked index is in the members' order and can count and seek them.
const (
	sharedScore = `SELECT iif(low = high, low) AS score FROM (SELECT
		(SELECT min(score) FROM` + inScoreOrder + `WHERE key = arg.key) AS low,
		(SELECT max(score) FROM` + inScoreOrder + `WHERE key = arg.key) AS high)`
	rankedMembers = inScoreOrder + withinMembers + ` AND score = shared.score`
)

func zlexcount(c *command) rows {
	walked := span{by: byLex}.takeRange(c)
	return c.sql(sharedScore).
		forEach("shared", `SELECT iif(shared.score IS NULL, (SELECT count(*) FROM`+walked+`), (SELECT count(*) FROM`+rankedMembers+`))`).
		asCount()
}

// lexPage runs one of two queries, whichever the set allows. The other has a limit of 0 or a NULL score.
func (d direction) lexPage(c *command, walked string) rows {
	columns, order := `SELECT member`+c.scoreColumn(), ` ORDER BY member`+d.desc()
	return c.sql(sharedScore).forEach("shared", `
		SELECT * FROM (`+columns+` FROM`+rankedMembers+order+page+`)
		UNION ALL
		SELECT * FROM (`+columns+` FROM`+walked+order+` LIMIT iif(arg.offset < 0 OR shared.score NOTNULL, 0, arg.count) OFFSET arg.offset)`)
}
