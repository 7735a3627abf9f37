package zcommand

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// A command is the state of translating one command. Only its first error is kept. The methods go on
// working after one, and their results are thrown away, so a translation needs no error checks of its own.
type command struct {
	planner Planner
	root    *plan.Command
	usage   string

	words []parser.Word // not yet read
	// names and lists are what its SQL can read besides zsets.
	names map[qualifiedName]*plan.Expr
	lists []parser.CommonTable
	// storing says that the members go to a set, and withScores that the reply has their scores.
	storing, withScores bool
	err                 error
}

type qualifiedName struct{ table, column parser.Name }

func (c *command) check(err error) {
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("%s: %w", c.root.Name, err)
	}
}

func (c *command) refuseIf(wrong bool, reason string) {
	if wrong {
		c.check(redis.Refuse(reason, "%s", reason))
	}
}

// unexpected refuses the next word, or the lack of one, and reads no further.
func (c *command) unexpected() { c.unexpectedFor(redis.SyntaxError) }

// unexpectedFor is unexpected where Redis gives another reason.
func (c *command) unexpectedFor(reason string) {
	found := "too few arguments"
	if len(c.words) > 0 && c.words[0].Param != nil {
		found = fmt.Sprintf("unexpected parameter %s, which is never an option", c.words[0])
	} else if len(c.words) > 0 {
		found = fmt.Sprintf("unexpected %.40q", c.words[0].Text)
	}
	c.check(redis.Refuse(reason, "syntax error: %s; it takes %s", found, c.usage))
	c.words = nil
}

// optionIn returns the one of options that a word spells, or "".
func optionIn(word parser.Word, options ...string) string {
	for _, option := range options {
		if word.Param == nil && catalog.SameName(word.Text, option) {
			return option
		}
	}
	return ""
}

// option reads the next word if it is one of options, and returns which.
func (c *command) option(options ...string) (found string) {
	if len(c.words) > 0 {
		if found = optionIn(c.words[0], options...); found != "" {
			c.words = c.words[1:]
		}
	}
	return found
}

func (c *command) accept(option string) bool { return c.option(option) != "" }

// expect is option, where one of them must come.
func (c *command) expect(options ...string) string {
	found := c.option(options...)
	if found == "" {
		c.unexpected()
	}
	return found
}

func (c *command) next() (word parser.Word) {
	if len(c.words) == 0 {
		c.unexpected()
		return word
	}
	word, c.words = c.words[0], c.words[1:]
	return word
}

// take makes the next word arg.name.
func (c *command) take(name parser.Name, read redis.Reader) parser.Expr {
	return c.define(name, c.next(), read)
}

// define makes a word arg.name, and returns that expression.
func (c *command) define(name parser.Name, word parser.Word, read redis.Reader) parser.Expr {
	if word.Param == nil {
		v, err := read(value.Text(word.Text))
		c.check(err)
		return c.assume(name, v)
	}
	commandName := c.root.Name
	reader := &function.Scalar{Name: string(name), Call: func(_ *function.Env, args []value.Value) (v value.Value, err error) {
		if args[0].IsNull() {
			return v, fmt.Errorf("%s: parameter %s is NULL or NaN, which no argument may be", commandName, word)
		}
		if v, err = read(args[0]); err != nil {
			err = fmt.Errorf("%s: %w", commandName, err)
		}
		return v, err
	}}
	slot := c.planner.NewSlot()
	call := plan.NewExpr(plan.Expr{Op: plan.OpCall, Func: reader, Args: []*plan.Expr{plan.NewExpr(plan.Expr{Op: plan.OpParam, Param: word.Param.Slot})}})
	c.root.Arguments = append(c.root.Arguments, plan.NewExpr(plan.Expr{Op: plan.OpStore, Slot: slot, Args: []*plan.Expr{call}}))
	return c.name(name, plan.NewExpr(plan.Expr{Op: plan.OpStored, Slot: slot}))
}

// assume gives arg.name a value that no word does.
func (c *command) assume(name parser.Name, v value.Value) parser.Expr {
	return c.name(name, plan.Constant(v))
}

func (c *command) name(name parser.Name, e *plan.Expr) parser.Expr {
	c.names[qualifiedName{"arg", name}] = e
	return &parser.ColumnRef{Table: "arg", Column: name}
}

// item takes the next word for a row of a list.
func (c *command) item(read redis.Reader) parser.Expr {
	return c.take(parser.Name("item"+strconv.Itoa(len(c.names))), read)
}

// items takes the next n words as rows of one text each.
func (c *command) items(n int) (items [][]parser.Expr) {
	for range n {
		items = append(items, []parser.Expr{c.item(redis.Text)})
	}
	return items
}

// list makes items a common table, which keeps their order.
func (c *command) list(name parser.Name, items [][]parser.Expr, columns ...parser.Name) {
	c.lists = append(c.lists, parser.CommonTable{Name: name, Columns: columns, Select: &parser.Select{Core: &parser.Core{Values: items}}})
}

// keys takes numkeys and that many keys. If numkeys is a parameter, the keys are
// the words before the first of options, and it must turn out to be their number.
func (c *command) keys(options ...string) [][]parser.Expr {
	word := c.next()
	n := int64(slices.IndexFunc(c.words, func(w parser.Word) bool { return optionIn(w, options...) != "" }))
	if n < 0 {
		n = int64(len(c.words))
	}
	if word.Param == nil {
		const tooFew = "numkeys should be greater than 0"
		read := redis.Within(1, math.MaxInt64, redis.NoInputKey, tooFew)
		if strings.HasSuffix(c.root.Name, "ZMPOP") {
			read = redis.AtLeast(1, tooFew)
		}
		count, err := read(value.Text(word.Text))
		c.check(err)
		n = count.Int()
	}
	c.refuseIf(n < 1, redis.NoInputKey)
	c.define("numkeys", word, redis.Between(n, n, fmt.Sprintf("numkeys must be %d, the number of keys that follow it", n)))
	return c.items(int(min(n, int64(len(c.words))+1))) // one too many is enough to be refused
}
