package planner

import (
	"fmt"
	"math"

	"github.com/settdb/sett/parser"
)

// A sorted-set command is planned as the SQL that it stands for. That SQL is constant
// text, in which arg.name is one of the command's arguments:
//
//	ZCOUNT board (5 ?
//	SELECT count(*) FROM main.zsets WHERE key = arg.key AND score BETWEEN arg.min AND arg.max
//
// A literal argument is read as the command is planned, and a parameter as it starts to run.

// Command is the root of a sorted-set command's plan.
type Command struct {
	estimate
	// Arguments are evaluated first, so that a bad one is refused whatever the sets hold.
	Arguments []*Expr
	// Before, if set, runs to its end. Reply, like all of a statement, does not see its writes.
	Before, Reply Node
	// Count is the slot of a reply that is a count, which is then also the rows affected.
	Count *Slot

	name string
}

func (n *Command) String() string { return n.name }

// A commandForm says how a command is written, and what it stands for.
type commandForm struct {
	usage       string
	least, most int // arguments
	effect      effect
	plan        func(*command) rows
}

type effect uint8

const (
	reads effect = iota
	writes
	blocks // writes, and may first wait
)

const unbounded = math.MaxInt

const (
	limitUsage   = " [LIMIT offset count]"
	setsUsage    = "numkeys key [key ...]"
	weightsUsage = setsUsage + " [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX]"
	popUsage     = setsUsage + " MIN|MAX [COUNT count]"
)

var commandForms = map[string]commandForm{
	"ZADD":    {"key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", 3, unbounded, writes, zadd},
	"ZINCRBY": {"key increment member", 3, 3, writes, zincrby},
	"ZREM":    {"key member [member ...]", 2, unbounded, writes, zrem},

	"ZSCORE":      {"key member", 2, 2, reads, zscore},
	"ZMSCORE":     {"key member [member ...]", 2, unbounded, reads, zmscore},
	"ZRANK":       {"key member [WITHSCORE]", 2, 3, reads, lowFirst.zrank},
	"ZREVRANK":    {"key member [WITHSCORE]", 2, 3, reads, highFirst.zrank},
	"ZRANDMEMBER": {"key [count [WITHSCORES]]", 1, unbounded, reads, zrandmember},
	"ZSCAN":       {"key 0 [MATCH pattern] [COUNT count]", 2, unbounded, reads, zscan},

	"ZCARD":     {"key", 1, 1, reads, zcard},
	"ZCOUNT":    {"key min max", 3, 3, reads, zcount},
	"ZLEXCOUNT": {"key min max", 3, 3, reads, zlexcount},

	"ZRANGE":           {"key start stop [BYSCORE|BYLEX] [REV]" + limitUsage + " [WITHSCORES]", 3, unbounded, reads, span{open: true}.read},
	"ZREVRANGE":        {"key start stop [WITHSCORES]", 3, unbounded, reads, span{from: highFirst}.read},
	"ZRANGEBYSCORE":    {"key min max [WITHSCORES]" + limitUsage, 3, unbounded, reads, span{by: byScore}.read},
	"ZREVRANGEBYSCORE": {"key max min [WITHSCORES]" + limitUsage, 3, unbounded, reads, span{by: byScore, from: highFirst}.read},
	"ZRANGEBYLEX":      {"key min max" + limitUsage, 3, unbounded, reads, span{by: byLex}.read},
	"ZREVRANGEBYLEX":   {"key max min" + limitUsage, 3, unbounded, reads, span{by: byLex, from: highFirst}.read},
	"ZRANGESTORE":      {"destination key start stop [BYSCORE|BYLEX] [REV]" + limitUsage, 4, unbounded, writes, stored(span{open: true}.read)},
	"ZREMRANGEBYRANK":  {"key start stop", 3, 3, writes, span{}.remove},
	"ZREMRANGEBYSCORE": {"key min max", 3, 3, writes, span{by: byScore}.remove},
	"ZREMRANGEBYLEX":   {"key min max", 3, 3, writes, span{by: byLex}.remove},

	"ZPOPMIN":  {"key [count]", 1, unbounded, writes, lowFirst.zpop},
	"ZPOPMAX":  {"key [count]", 1, unbounded, writes, highFirst.zpop},
	"ZMPOP":    {popUsage, 3, unbounded, writes, zmpop},
	"BZPOPMIN": {"key [key ...] timeout", 2, unbounded, blocks, lowFirst.bzpop},
	"BZPOPMAX": {"key [key ...] timeout", 2, unbounded, blocks, highFirst.bzpop},
	"BZMPOP":   {"timeout " + popUsage, 4, unbounded, blocks, bzmpop},
	"ZCLAIM":   {"key max newscore [COUNT count]", 3, unbounded, writes, zclaim},

	"ZUNION":      {weightsUsage + " [WITHSCORES]", 2, unbounded, reads, listed(union)},
	"ZINTER":      {weightsUsage + " [WITHSCORES]", 2, unbounded, reads, listed(intersection)},
	"ZDIFF":       {setsUsage + " [WITHSCORES]", 2, unbounded, reads, zdiff},
	"ZUNIONSTORE": {"destination " + weightsUsage, 3, unbounded, writes, stored(union)},
	"ZINTERSTORE": {"destination " + weightsUsage, 3, unbounded, writes, stored(intersection)},
	"ZDIFFSTORE":  {"destination " + setsUsage, 3, unbounded, writes, stored(zdiff)},
	"ZINTERCARD":  {setsUsage + " [LIMIT limit]", 2, unbounded, reads, zintercard},
}

// A survey is the query by which a blocking pop looks at its sets.
type survey struct{ *parser.Command }

// Survey returns nil unless the statement is a blocking pop. For one, it returns a query that
// checks the same arguments, and gives (key, whether it has members, timeout in seconds) for each set.
func Survey(statement parser.Statement) parser.Statement {
	if s, ok := statement.(*parser.Command); ok && commandForms[s.Name].effect == blocks {
		return survey{s}
	}
	return nil
}

func (p *planner) planCommand(s *parser.Command, surveying bool) (Node, []Column, error) {
	form := commandForms[s.Name]
	if len(s.Args) < form.least || len(s.Args) > form.most {
		return nil, nil, fmt.Errorf("wrong number of arguments for %s: it takes %s", s.Name, form.usage)
	}
	if err := checkParamsUsed(s); err != nil {
		return nil, nil, err
	}
	c := &command{
		planner: p, root: &Command{name: s.Name}, usage: form.usage, words: s.Args,
		names: map[qualifiedName]*Expr{}, surveying: surveying,
	}
	p.command = c
	reply := form.plan(c)
	if len(c.words) > 0 {
		c.unexpected()
	}
	c.root.Reply, c.root.rows = reply.node, reply.node.EstimatedRows()
	return c.root, reply.columns, c.err
}

// checkParamsUsed refuses a gap in the numbers of a command's parameters, whose argument would be dropped.
func checkParamsUsed(s *parser.Command) error {
	used := map[int]bool{}
	for _, word := range s.Args {
		if word.Param != nil {
			used[word.Param.Slot] = true
		}
	}
	for slot := range len(used) {
		if !used[slot] {
			return fmt.Errorf("%s has no parameter for argument %d: a parameter is a whole word, outside quotes, and their numbers may have no gap", s.Name, slot+1)
		}
	}
	return nil
}
