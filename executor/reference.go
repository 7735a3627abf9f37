package executor

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// maxDepth bounds how far one change may set off others, through foreign keys and triggers, as in SQLite.
const maxDepth = 1000

// A reference enforces one foreign key. The row that refers is the child, and the row that it refers to is
// its parent.
//
// A child that lacks its parent is not yet a violation: one INSERT may add an employee and then that
// employee's manager. So the child's key is noted as a suspect, and the row is read again when the
// statement ends or, if the foreign key is deferred, at the commit. A suspect whose row has gone or has
// found its parent is harmless, so a rollback to a savepoint has nothing to undo here.
type reference struct {
	*plan.Reference
	m         *machine
	find      operator      // only where the parent is written
	findInSet operator      // likewise, if the parent is zsets
	child     *writer       // only where an action changes the child
	virtual   *generator    // completes the foreign key of a stored child
	sought    []value.Value // a parent with only its key filled in
	entry     layout.Entry
}

// A suspect is a row that lacked its parent when it was last seen.
type suspect struct {
	ref    *reference
	rowKey string
}

type foreignKeyID struct {
	table catalog.Space
	id    int
}

func (c *compiler) newReference(node *plan.Reference) *reference {
	return &reference{Reference: node, m: c.m, virtual: c.newGenerator(node.Virtual)}
}

func (c *compiler) newChildReference(node *plan.Reference) *reference {
	ref := c.newReference(node)
	if node.Broken == nil {
		c.live = true
		ref.find = c.compileInput(node.Find, false)
		if node.FindInSet != nil {
			tracing := c.tracing // it is no part of the writes that EXPLAIN shows
			c.tracing = nil
			ref.findInSet, c.tracing = c.compileInput(node.FindInSet, false), tracing
		}
		c.live = false
	}
	if node.Target != nil {
		ref.child = c.writer(node.Target)
		c.explainTriggers(node.UpdateTriggers)
		c.explainTriggers(node.DeleteTriggers)
	}
	return ref
}

// followReferences does what the table's foreign keys, and those that refer to it, ask after a change.
func (w *writer) followReferences(old, row []value.Value) {
	for _, ref := range w.parents {
		if row != nil && ref.isBrokenBy(old, row) {
			ref.suspect(rowKey(w.table, row))
		}
	}
	var stopped error
	for _, ref := range w.children {
		if old != nil && w.m.err == nil && ref.Broken == nil {
			stopped = ref.parentChanged(old, row, stopped)
		}
	}
	if stopped != nil {
		w.m.refuse(catalog.ConflictFail, stopped)
	}
}

// isBrokenBy reports whether a write gives a row a foreign key without a parent, or gives such a row another of the keys
// by which a suspect is known. A child may stay with a parent that has expired, whose removal will see to it.
func (r *reference) isBrokenBy(old, row []value.Value) bool {
	differs := func(column int) bool { return !value.Identical(old[column], row[column]) }
	if old == nil || slices.ContainsFunc(r.Columns, differs) {
		return !r.hasParent(row)
	} else if !slices.ContainsFunc(r.Child.Locator(), differs) || r.refersToNothing(row) {
		return false
	}
	_, stored := r.storedParent(row)
	return !stored
}

func (r *reference) refersToNothing(row []value.Value) bool {
	return slices.ContainsFunc(r.Columns, func(column int) bool { return row[column].IsNull() })
}

// hasParent also holds for a row whose foreign key has a NULL, which refers to nothing.
func (r *reference) hasParent(row []value.Value) bool {
	if r.refersToNothing(row) {
		return true
	}
	entry, found := r.storedParent(row)
	return found && !r.m.entryHasExpired(r.m.Tx, r.ParentKey, entry.Key, entry.Record)
}

// storedParent finds the parent's entry in its key's index, even if it has expired.
func (r *reference) storedParent(row []value.Value) (entry layout.Entry, found bool) {
	if r.Parentless || !r.m.check(r.Broken) {
		return entry, false
	}
	parent := r.ParentKey
	if r.sought == nil {
		r.sought = make([]value.Value, len(parent.Table.Fields()))
	}
	for i, part := range parent.Parts {
		r.sought[part.Column] = parent.Table.Columns[part.Column].Affinity.ForComparison(row[r.ChildColumns[i]])
	}
	parent.EncodeKey(&r.entry, r.sought)
	record, found := r.m.get(r.m.Tx, r.entry.Key)
	entry = layout.Entry{Key: r.entry.Key, Record: record}
	if !found && parent.IsCollated() {
		entry, found = r.m.findCollated(parent, r.sought, nil)
	}
	return entry, found
}

func (r *reference) suspect(rowKey []byte) {
	if !r.Deferred && !r.m.Session.DeferForeignKeys {
		r.m.suspects = append(r.m.suspects, suspect{r, string(rowKey)})
		return
	}
	s, id := r.m.Session, foreignKeyID{r.Child.ID, r.ID}
	if s.deferred == nil {
		s.deferred = map[foreignKeyID][]string{}
	}
	s.deferred[id] = append(s.deferred[id], string(rowKey))
}

func (r *reference) loadChild(key []byte) []value.Value {
	return r.virtual.fill(r.m.loadRow(r.m.Tx, r.Child, r.Child.Rows.NewRowDecoder(), key))
}

func (s suspect) verify() {
	if r := s.ref; r.m.tick() {
		if row := r.loadChild([]byte(s.rowKey)); row != nil && !r.hasParent(row) && !r.m.hasExpired(r.Child, row) {
			r.m.check(r.violation(row))
		}
	}
}

func (r *reference) violation(row []value.Value) error {
	names := make([]string, len(r.Columns))
	for i, column := range r.Columns {
		names[i] = r.Child.Name + "." + r.Child.Columns[column].Name
	}
	return &sqlerr.ConstraintError{
		Kind: "FOREIGN KEY", Table: r.Child.Name, Constraint: cmp.Or(r.Name, strings.Join(names, ", ")),
		Detail: fmt.Sprintf("%s would have no parent in %s", describeValues(r.Child, row, r.Columns), r.Parent),
	}
}

// parentChanged acts on the children of a parent that is updated to row, or deleted if that is nil.
//
// A child's trigger may stop the statement with FAIL, which keeps what has been written. The children that are left
// then become suspects, so that no orphan is kept. Meanwhile the error is held in stopped, which is returned.
func (r *reference) parentChanged(old, row []value.Value, stopped error) error {
	m, parts, action := r.m, r.ParentKey.Parts, r.OnDelete
	if row != nil {
		action = r.OnUpdate
		differs := func(p catalog.KeyPart) bool {
			return value.Compare(old[p.Column], row[p.Column], m.bind(p.Declared())) != 0
		}
		if !slices.ContainsFunc(parts, differs) {
			return stopped
		}
	}
	if m.depth++; m.depth > maxDepth {
		m.failf("foreign key actions cascade too deep: the limit is %d levels", maxDepth)
	}
	if action == catalog.Restrict && m.Session.DeferForeignKeys || stopped != nil {
		action = catalog.NoAction
	}
	children, changed := r.childrenOf(old), int64(0)
	for children.next() {
		switch action {
		case catalog.Cascade, catalog.SetNull, catalog.SetDefault:
			if r.act(action, bytes.Clone(children.record), row) {
				changed++
			}
			if m.err != nil && m.resolution == catalog.ConflictFail {
				stopped, m.err, m.resolution, action = m.err, nil, catalog.ConflictDefault, catalog.NoAction
			}
		case catalog.Restrict:
			m.check(restrictedInSQLite(r.violation(r.loadChild(children.record))))
		default:
			r.suspect(children.record)
		}
	}
	children.close()
	if m.depth--; m.err == nil && stopped == nil { // an action counts as a statement does, once it is complete
		m.Session.TotalChanges += changed
	}
	return stopped
}

// childrenOf gathers the keys of a parent's children, since acting on one may need the same scan.
// It sorts them, so that the index that found them does not decide the order in which triggers fire.
func (r *reference) childrenOf(parent []value.Value) *sorter {
	for i, part := range r.ParentKey.Parts {
		r.m.values[r.Key+plan.Slot(i)] = parent[part.Column]
	}
	keys := r.m.newSorter()
	for r.find.open(); r.find.next(); {
		key := rowKey(r.Child, r.m.row(r.Row, len(r.Child.Fields())))
		keys.add(r.Child.Rows.Suffix(key), key)
	}
	r.find.close()
	keys.finish()
	return keys
}

// act reports whether it has changed the child.
func (r *reference) act(action catalog.ReferenceAction, childKey []byte, parent []value.Value) bool {
	old := r.child.load(childKey)
	if old == nil {
		return false // an earlier action took it
	}
	r.m.changedOthers = true
	if !r.change(action, old, parent) {
		r.suspect(childKey) // a trigger has kept it as it was
		return false
	}
	if r.m.actedOn != nil {
		r.m.actedOn[r.Child]++
	}
	return true
}

// change reports whether it has deleted or updated the child old.
func (r *reference) change(action catalog.ReferenceAction, old, parent []value.Value) bool {
	if action == catalog.Cascade && parent == nil {
		return r.child.remove(old, r.DeleteTriggers)
	}
	row := slices.Clone(old)
	for i, column := range r.ChildColumns {
		if c := r.Child.Columns[column]; c.IsGenerated() {
			r.m.failf("cannot UPDATE generated column %q", c.Name)
		}
		switch action {
		case catalog.Cascade:
			row[column] = parent[r.ParentKey.Parts[i].Column]
		case catalog.SetNull:
			row[column] = value.Null
		default:
			row[column] = r.child.defaults[column]()
		}
	}
	updated := r.child.update(old, row, catalog.ConflictAbort, r.UpdateTriggers)
	if updated && action == catalog.SetDefault {
		r.suspect(rowKey(r.Child, row)) // the default may be the very key that went
	}
	return updated
}

// DeferredTables lists the tables with rows that a commit must first verify.
func (s *Session) DeferredTables() (tables []catalog.Space) {
	for id := range s.deferred {
		tables = append(tables, id.table)
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

// newVerify checks the suspects that have waited for the commit.
func (c *compiler) newVerify(node *plan.Verify) operator {
	m := c.m
	var refs []*reference
	for _, declared := range node.References {
		refs = append(refs, c.newReference(declared))
	}
	return action(func() {
		for _, ref := range refs {
			for _, key := range m.Session.deferred[foreignKeyID{ref.Child.ID, ref.ID}] {
				suspect{ref, key}.verify()
			}
		}
	})
}
