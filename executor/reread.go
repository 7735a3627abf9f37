package executor

import (
	"slices"

	"github.com/settdb/sett/catalog"
)

// This file lets the SET of a statement that fires triggers read what they have written.
//
// Elsewhere a subquery reads the tables as they were when its statement began. But if a trigger on accounts adds a
// row to history, then in UPDATE accounts SET n = (SELECT count(*) FROM history WHERE owner = accounts.owner) each
// account must count the rows that were added for those before it, as in SQLite. So the correlated subqueries there
// read the transaction's latest state. What they keep between rows, such as a join's hash table, is dropped whenever one of
// their tables has changed. A subquery that is not correlated runs once, here too, and reads the statement's frozen state.

// A rereading is some expressions whose correlated subqueries read the latest state.
type rereading struct {
	m       *machine
	tables  []catalog.Space // that those read
	changes int64           // to the tables, when the expressions were last evaluated
	forget  []func()
	// others is the machine's own list of such functions, which is set aside while the expressions are compiled.
	others []func()
}

// reread calls compile, and returns nil unless that compiles a correlated subquery which reads a table.
func (c *compiler) reread(fires bool, compile func()) *rereading {
	if !fires {
		compile()
		return nil
	}
	r := &rereading{m: c.m, others: c.m.forget}
	c.live, c.rereading, c.m.forget = true, r, nil
	compile()
	r.forget = c.m.forget
	c.live, c.rereading, c.m.forget = false, nil, slices.Concat(r.others, r.forget)
	if len(r.tables) == 0 {
		return nil
	}
	return r
}

// runOnce exempts from a rereading, if there is one, all that is compiled until resume is called.
func (c *compiler) runOnce() (resume func()) {
	r := c.rereading
	if r == nil {
		return func() {}
	}
	c.live, c.rereading, c.m.forget, r.others = false, nil, r.others, c.m.forget
	return func() { c.live, c.rereading, c.m.forget, r.others = true, r, r.others, c.m.forget }
}

// refresh is called before the expressions are evaluated for a row. r may be nil.
func (r *rereading) refresh() {
	if r == nil {
		return
	}
	r.m.readsLatest()
	var changes int64
	for _, w := range r.m.touched {
		if slices.Contains(r.tables, w.table.ID) {
			changes += w.own.changes
		}
	}
	if changes != r.changes {
		for _, forget := range r.forget {
			forget()
		}
	}
	r.changes = changes
}
