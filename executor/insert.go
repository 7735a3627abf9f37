package executor

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// An insert adds a row for each of its input's. If the row conflicts in an index that an ON CONFLICT
// clause names, that clause applies to the existing row instead.
type insert struct {
	over
	w        *writer
	or       catalog.ConflictAction
	values   []eval
	upserts  []upsert
	triggers *plan.Triggers
	row      []value.Value
}

type upsert struct {
	*plan.Upsert
	set   assignments
	where test
	reads *rereading // of both
}

func (c *compiler) newInsert(node *plan.Insert) *insert {
	op := &insert{over: over{c.compile(node.Input)}, w: c.writer(node.Target), or: node.Or, values: c.evals(node.Values), triggers: node.Triggers}
	c.explainTriggers(node.Triggers)
	for _, u := range node.Upserts {
		clause := upsert{Upsert: u}
		clause.reads = c.reread(node.Fires, func() { clause.set, clause.where = c.compileAssignments(u.Set), c.test(u.Where) })
		op.upserts = append(op.upserts, clause)
		c.explainTriggers(u.Triggers)
	}
	return op
}

func (op *insert) open() {
	if op.w.table.Autoincrement {
		op.w.readSequence()
	}
	op.input.open()
}

func (op *insert) next() bool {
	m := op.w.m
	for m.counts = true; op.input.next(); {
		op.row = evalInto(op.row, op.values)
		if written := op.add(op.row); written != nil {
			m.affected++
			op.w.expose(written)
			return m.err == nil
		}
	}
	clear(op.row)
	return false
}

// add returns the row that was inserted or updated, or nil.
func (op *insert) add(row []value.Value) []value.Value {
	w := op.w
	if w.m.err != nil || !w.fireBeforeInsert(op.triggers, row) {
		return nil
	}
	newKey := w.assignKeys(row)
	if !w.checkIntegerKeys(row) || !w.conformBeforeKeys(nil, row, op.or) {
		return nil
	}
	if w.table.Source != 0 && !w.resumeAt(row[w.integerKey].Int()) {
		return nil
	}
	if w.evictExpired(nil, row, newKey) {
		newKey = false // a trigger may have taken it
	}
	for _, u := range op.upserts {
		for i := range w.indexes {
			if index := w.inCheckingOrder(i); index.Unique && (u.Index == nil || u.Index == index.Index) {
				if i > 0 && w.target.RowidBeforeTypes && !w.checkTypes(row) {
					return nil
				}
				if existing := w.conflicting(index, nil, row); existing != nil {
					return op.resolve(u, existing, row)
				}
			}
		}
	}
	if ok, replaced := w.makeRoom(nil, row, op.or, newKey); !ok || replaced && !w.stillHasRoom(nil, row) {
		return nil
	}
	w.write(nil, row)
	if w.integerKey >= 0 {
		w.m.Session.LastInsertID = row[w.integerKey].Int()
	} else if w.table.IsHeap() {
		w.m.Session.LastInsertID = row[len(row)-1].Int()
	}
	w.fireAfter(op.triggers, nil, row)
	return row
}

func (op *insert) resolve(u upsert, existing, excluded []value.Value) []value.Value {
	m := op.w.m
	copy(m.row(u.Existing, len(existing)), existing)
	copy(m.row(u.Excluded, len(excluded)), excluded)
	if u.reads.refresh(); len(u.set) == 0 || !u.where() {
		return nil
	}
	row := u.set.applyTo(nil, existing)
	if !op.w.update(existing, row, catalog.ConflictAbort, u.Triggers) || u.Uncounted {
		return nil
	}
	return row
}
