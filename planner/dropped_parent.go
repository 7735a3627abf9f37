package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file plans what happens at a commit to the rows that referred to a dropped table.
//
// SQLite's users change a table by making a new one, copying the rows, dropping the old one and renaming
// the new. Foreign keys are off there by default, so the rows that refer to the table, its children, stay.
// Here they are on by default, and a DROP TABLE that acted at once would delete the children of every row.
//
// So unless the connection has asked for foreign keys, a DROP TABLE inside a transaction leaves the
// children alone, and the commit checks them. A child that had its parent in the dropped table, and has
// none in the table that its foreign key names by then, is an orphan. It gets the key's ON DELETE action,
// or the commit is refused.

// BuildRedirect plans for a rebuild that began by renaming the old table out of the way. The
// children's foreign keys followed it to its new name, and must go back to the table that has
// taken its place. The plan is nil if there is no such table, or if the last name is in use again.
func BuildRedirect(in Input, dropped plan.DroppedParent) (*plan.Plan, error) {
	p, old := &planner{Input: in}, dropped.Table
	if in.Schema.Table(old.Scope(), old.Name) != nil {
		return nil, nil
	}
	for _, name := range slices.Backward(dropped.FormerNames) {
		successor := in.Schema.Table(old.Scope(), name)
		if successor == nil || successor.Source != 0 {
			continue
		}
		define := &plan.Define{Label: "Redirect foreign keys to " + successor.Name}
		for _, child := range in.Schema.Children(old) {
			a, err := p.newAlteration(child, define)
			if err != nil {
				return nil, err
			}
			if err := a.redefineKeysTo(old, func(key *parser.ForeignKey) { key.Parent = parser.Name(successor.Name) }); err != nil {
				return nil, err
			}
		}
		if err := p.planExpiryOf(define); err != nil {
			return nil, err
		}
		return p.finish(define, nil)
	}
	return nil, nil
}

// BuildOrphanCheck plans the check, at a commit, of the children of dropped tables.
func BuildOrphanCheck(in Input, dropped []plan.DroppedParent) (*plan.Plan, error) {
	in.NoForeignKeys = false // they were on at the drop
	p, check := &planner{Input: in, committing: true}, &plan.OrphanCheck{}
	for _, parent := range dropped {
		for _, ref := range parent.Children {
			was := referenceAfterChanges(in.Schema, ref)
			if was == nil {
				continue
			}
			now := p.reference(was.Child, was.ForeignKey)
			if now.OnDelete.ChangesChild() {
				if err := p.planActions(now); err != nil {
					return nil, err
				}
			}
			check.Keys = append(check.Keys, plan.DroppedKey{Was: was, Now: now})
		}
	}
	return p.finish(check, nil)
}

// referenceAfterChanges returns a reference to the same parent from the child as it is now, which
// may have been altered since. It is nil if the child or its foreign key has been dropped.
func referenceAfterChanges(schema *catalog.Schema, ref *plan.Reference) *plan.Reference {
	child := schema.TableByID(ref.Child.ID)
	if child == nil {
		return nil
	}
	// The ID alone will not do: release 1 could give several keys of an altered table the same one.
	at := slices.IndexFunc(child.ForeignKeys, func(key catalog.ForeignKey) bool {
		return key.ID == ref.ID && sameColumns(child, key.Columns, ref.Child, ref.Columns)
	})
	if at < 0 {
		return nil
	}
	moved := &plan.Reference{ForeignKey: child.ForeignKeys[at], Child: child, ParentKey: ref.ParentKey}
	for _, column := range ref.ChildColumns {
		moved.ChildColumns = append(moved.ChildColumns, moved.Columns[slices.Index(ref.Columns, column)])
	}
	return moved
}
