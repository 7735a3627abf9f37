// Package zcommand turns Redis's sorted-set commands into plans.
//
// All sets live in the built-in table zsets (key, member, score), so a command on members needs no operator of
// its own. Those on keys add three, to read and write an expiry and to delete a whole set. This package reads the command's words by Redis's grammar, and has the planner plan the SQL
// that the command stands for. In that SQL, arg.name is one of the command's arguments:
//
//	ZCOUNT board (5 ?
//	SELECT count(*) FROM main.zsets WHERE key = arg.key AND score BETWEEN arg.min AND arg.max
//
// The SQL is always constant text, so no argument can change its meaning. A literal argument is
// checked as the command is planned, and a parameter as it starts to run. Either way, a bad argument
// is refused whatever the sets hold.
//
// This package is internal to Sett and may change.
package zcommand

import (
	"cmp"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// A Planner plans the pieces of SQL that a command is made of. They all become part of one plan.
type Planner interface {
	// Schema returns the definitions that the plan is for.
	Schema() *catalog.Schema
	// NewSlot reserves a slot in the plan.
	NewSlot() plan.Slot
	// Statement plans a SELECT, INSERT, UPDATE or DELETE that may use the command's names.
	Statement(s parser.Statement, names Names) (plan.Node, []plan.Column, error)
	// Expr binds an expression that may use the command's names.
	Expr(sql string, names Names) (*plan.Expr, error)
}

// Names are what a command's SQL can use besides the schema. Each method gives nil for any other name.
type Names interface {
	// Value returns the expression that a name such as arg.key stands for.
	Value(table, column parser.Name) *plan.Expr
	// Function returns a function that only commands may call.
	Function(name parser.Name) *function.Scalar
}

// translations has, for each of redis.Commands, the function that reads its words and plans its reply.
var translations = map[string]func(*command) rows{
	"ZADD":        zadd,
	"ZINCRBY":     zincrby,
	"ZREM":        zrem,
	"ZSCORE":      zscore,
	"ZMSCORE":     zmscore,
	"ZRANK":       lowFirst.zrank,
	"ZREVRANK":    highFirst.zrank,
	"ZRANDMEMBER": zrandmember,
	"ZSCAN":       zscan,

	"ZCARD":            zcard,
	"ZCOUNT":           zcount,
	"ZLEXCOUNT":        zlexcount,
	"ZRANGE":           span{open: true}.read,
	"ZREVRANGE":        span{from: highFirst}.read,
	"ZRANGEBYSCORE":    span{by: byScore}.read,
	"ZREVRANGEBYSCORE": span{by: byScore, from: highFirst}.read,
	"ZRANGEBYLEX":      span{by: byLex}.read,
	"ZREVRANGEBYLEX":   span{by: byLex, from: highFirst}.read,
	"ZRANGESTORE":      stored(span{open: true}.read),
	"ZREMRANGEBYRANK":  span{}.remove,
	"ZREMRANGEBYSCORE": span{by: byScore}.remove,
	"ZREMRANGEBYLEX":   span{by: byLex}.remove,

	"ZPOPMIN":  lowFirst.zpop,
	"ZPOPMAX":  highFirst.zpop,
	"ZMPOP":    zmpop,
	"BZPOPMIN": lowFirst.bzpop,
	"BZPOPMAX": highFirst.bzpop,
	"BZMPOP":   bzmpop,
	"ZCLAIM":   zclaim,

	"ZUNION":      listed(union),
	"ZUNIONSTORE": stored(union),
	"ZINTER":      listed(intersection),
	"ZINTERSTORE": stored(intersection),
	"ZINTERCARD":  zintercard,
	"ZDIFF":       zdiff,
	"ZDIFFSTORE":  stored(zdiff),

	"DEL":      del,
	"UNLINK":   del,
	"EXISTS":   existing,
	"TYPE":     typeOf,
	"RENAME":   rename,
	"RENAMENX": renamenx,
	"COPY":     copySet,
	"KEYS":     keys,
	"SCAN":     scan,
	"DBSIZE":   dbsize,

	"EXPIRE":      inSeconds.expire,
	"PEXPIRE":     inMilliseconds.expire,
	"EXPIREAT":    atSecond.expire,
	"PEXPIREAT":   atMillisecond.expire,
	"TTL":         inSeconds.read,
	"PTTL":        inMilliseconds.read,
	"EXPIRETIME":  atSecond.read,
	"PEXPIRETIME": atMillisecond.read,
	"PERSIST":     persist,
}

// EffectOf says whether a command reads, writes or blocks.
func EffectOf(s *parser.Command) redis.Effect {
	form, _ := redis.Lookup(s.Name)
	return form.Effect
}

// Plan returns the root of a command's plan, and the columns of its reply.
func Plan(p Planner, s *parser.Command) (plan.Node, []plan.Column, error) {
	form, _ := redis.Lookup(s.Name)
	if len(s.Args) < form.Least || len(s.Args) > form.Most {
		return nil, nil, redis.Refuse(redis.WrongArity, "%s for %s: it takes %s", redis.WrongArity, s.Name, cmp.Or(form.Usage, "none"))
	}
	if err := checkParamsUsed(s); err != nil {
		return nil, nil, err
	}
	c := &command{
		planner: p, root: &plan.Command{Name: s.Name}, usage: form.Usage, words: s.Args,
		names: map[qualifiedName]*plan.Expr{},
	}
	reply := translations[s.Name](c)
	if len(c.words) > 0 {
		c.unexpected()
	}
	c.root.Reply, c.root.Estimate = reply.node, plan.Estimate(reply.node.EstimatedRows())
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

// when returns text if the condition holds.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
