package zcommand

import (
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// smallestFirst is the order in which Redis combines sets, which shows in the rounding of a sum.
const smallestFirst = `SELECT * FROM sets ORDER BY (SELECT count(*) FROM` + inScoreOrder + `WHERE key = name)`

// takeSets makes the keys the list sets (name, weight), and returns its rows. Each weight is 1.
func (c *command) takeSets(options ...string) [][]parser.Expr {
	sets := c.keys(options...)
	for i := range sets {
		sets[i] = append(sets[i], &parser.Literal{Value: value.Real(1)})
	}
	c.list("sets", sets, "name", "weight")
	return sets
}

// takeWeightedSets reads the sets of a union or intersection with their options, and returns how scores combine.
func (c *command) takeWeightedSets() *function.Aggregate {
	sets := c.takeSets("WEIGHTS", "AGGREGATE", "WITHSCORES")
	aggregate := "SUM"
	for len(c.words) > 0 {
		switch {
		case c.accept("WEIGHTS"):
			if len(c.words) < len(sets) {
				c.words = nil // so that the lack is reported, and not a word before it
			}
			for _, set := range sets {
				set[1] = c.item(redis.Weight)
			}
		case c.accept("AGGREGATE"):
			aggregate = c.expect("SUM", "MIN", "MAX")
		case !c.storing && c.accept("WITHSCORES"):
			c.withScores = true
		default:
			c.unexpected()
		}
	}
	return redis.Aggregate(aggregate)
}

func union(c *command) rows {
	combine := c.takeWeightedSets()
	return c.sql(smallestFirst).
		forEach("source", `SELECT member, coalesce(score * source.weight, 0.0) AS score FROM`+inMemberOrder+`WHERE key = source.name`).
		byMember(combine, false)
}

func intersection(c *command) rows { return c.intersect(c.takeWeightedSets()) }

// intersect looks each member of the smallest set up in all of them.
func (c *command) intersect(combine *function.Aggregate) rows {
	return c.sql(smallestFirst+` LIMIT 1`).
		forEach("smallest", `SELECT member FROM`+inMemberOrder+`WHERE key = smallest.name`).
		forEach("candidate", `WITH sources AS MATERIALIZED (`+smallestFirst+`) SELECT * FROM sources`).
		forEach("source", `SELECT member, score * source.weight AS score FROM`+inMemberOrder+`WHERE key = source.name AND member = candidate.member`).
		byMember(combine, true).
		forEach("combined", `SELECT combined.member AS member, combined.score AS score WHERE combined.sets = arg.numkeys`)
}

// byMember is SELECT member, combine(score) AS score, count(*) AS sets ... GROUP BY member.
func (r rows) byMember(combine *function.Aggregate, adjacent bool) rows {
	if r.err != nil {
		return r
	}
	member := r.column("member")
	score, sets := &plan.AggregateCall{Func: combine, Args: []*plan.Expr{r.column("score")}, Slot: r.planner.NewSlot()}, r.countCall()
	r.node = &plan.Aggregate{
		Estimate: plan.Estimate(r.node.EstimatedRows()), Input: r.node, Keys: []plan.SortKey{{Expr: member}},
		Calls: []*plan.AggregateCall{score, sets}, Carry: []plan.Slot{member.Slot}, Reads: r.slots(), Presorted: adjacent,
	}
	r.columns = []plan.Column{{Name: "member", Type: "TEXT", Slot: member.Slot}, {Name: "score", Type: "REAL", Slot: score.Slot}, {Name: "sets", Type: "", Slot: sets.Slot}}
	return r
}

// listed replies with rows that begin (member, score), in the order of a set.
func listed(members func(*command) rows) func(*command) rows {
	return func(c *command) rows {
		r := members(c)
		if c.err == nil {
			order := []plan.SortKey{{Expr: r.column("score")}, {Expr: r.column("member")}}
			r.columns = r.columns[:1+btoi(c.withScores)]
			r.node = &plan.Sort{Estimate: plan.Estimate(r.node.EstimatedRows()), Input: r.node, Keys: order, Carry: r.slots()}
		}
		return r
	}
}

func zintercard(c *command) rows {
	c.takeSets("LIMIT")
	for c.assume("most", value.Int(0)); c.accept("LIMIT"); {
		c.take("most", redis.AtLeast(0, "LIMIT can't be negative"))
	}
	common := c.intersect(redis.Aggregate("SUM"))
	limit := c.expr(`iif(arg.most > 0, arg.most, -1)`)
	common.node = &plan.Limit{Estimate: plan.Estimate(common.node.EstimatedRows()), Input: common.node, Count: limit}
	return common.counted()
}

func zdiff(c *command) rows {
	c.list("sets", c.keys("WITHSCORES"), "name")
	for !c.storing && c.accept("WITHSCORES") {
		c.withScores = true
	}
	return c.sql(`SELECT name FROM sets LIMIT 1`).
		forEach("minuend", `SELECT member`+c.scoreColumn()+` FROM main.zsets AS kept INDEXED BY zsets_by_score
			WHERE key = minuend.name AND NOT EXISTS (
				SELECT 1 FROM`+inMemberOrder+`WHERE key IN (SELECT name FROM sets LIMIT -1 OFFSET 1) AND member = kept.member)`+
			lowFirst.order())
}
