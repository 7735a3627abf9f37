package planner

import "slices"

// This file finds the recursions that may have no end of their own.
//
// Such a recursion is ended by its reader, as by a LIMIT. A plan that must read all of it first, to fill
// a hash table or to finish one part of a union, would never give a row.

// mayBeEndless reports whether the join reads, at any depth, a recursion without a LIMIT. A nil tree does not.
func (t *joinTree) mayBeEndless() bool {
	return t != nil && slices.ContainsFunc(t.relations, (*relation).mayBeEndless)
}

func (r *relation) mayBeEndless() bool {
	q := r.derived
	if q == nil {
		return r.nested.mayBeEndless() || r.full.mayBeEndless()
	}
	return q.count == nil && (q.recursion != nil || slices.ContainsFunc(q.blocks, func(b *block) bool { return b.from.mayBeEndless() }))
}

// streamsEndless reports whether an ordering takes the rows of such a recursion one by one, which another order would not.
func (o *ordering) streamsEndless() bool {
	return o != nil && (!o.hashed && o.step.mayBeEndless() || o.before.streamsEndless())
}
