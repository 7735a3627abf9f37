package planner

import (
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file plans what EXPIRE AFTER asks for.
//
// A query's plan takes no notice of expiry: the executor hides expired rows below every scan. What needs planning is their
// removal, a sweep, which is a DELETE with its triggers and cascades. The engine runs sweeps in the background. A write has one
// at hand for the expired row whose key it wants. And a change of the schema starts with one, if the rows would otherwise matter again.

// RemoveExpiredPragma has the engine run its sweeps at once. It has no plan of its own.
const RemoveExpiredPragma = "remove_expired"

// defineExpiry checks the EXPIRE AFTER of a new index.
func defineExpiry(table *catalog.Table, s *parser.CreateIndex) (*catalog.Expiry, error) {
	if len(s.Expire) == 0 {
		return nil, nil
	}
	seconds, isLiteral := s.Expire[0].(*parser.Literal)
	switch {
	case !isLiteral || seconds.Value.Kind() != value.KindInt || seconds.Value.Int() < 0 || seconds.Value.Int() > catalog.MaxExpirySeconds:
		return nil, fmt.Errorf("EXPIRE AFTER takes a whole number of seconds from 0 to %d, not %s", int64(catalog.MaxExpirySeconds), s.Expire[0])
	case s.Async:
		return nil, fmt.Errorf("index %s cannot have EXPIRE AFTER and be ASYNC: it would find expired rows too late", s.Name.Name)
	case table.Expiring != nil:
		return nil, fmt.Errorf("table %s can have only one index with EXPIRE AFTER, and has %s", table.Name, table.Expiring.Name)
	}
	return &catalog.Expiry{Seconds: seconds.Value.Int()}, nil
}

// planExpiryOf completes a change of the schema, as far as it concerns tables that expire.
func (p *planner) planExpiryOf(define *plan.Define) (err error) {
	if len(define.PutTables) > 0 && (p.Schema.HasExpiry() || define.PutTables[0].Expiring != nil) {
		if err := checkExpiringParents(p.Schema, define.PutTables); err != nil {
			return err
		}
	}
	if table := p.sweptBefore(define); table != nil {
		define.Sweep, err = p.sweepOf(table)
	}
	return err
}

// sweptBefore returns the table whose expired rows must go before a change, or nil. Without its index they would come back,
// a new index or column could refuse them, and the drop of their table would pass over their children.
func (p *planner) sweptBefore(define *plan.Define) *catalog.Table {
	if define.Parent != nil && define.DropTable.Expiring != nil {
		return define.DropTable
	}
	for _, table := range define.PutTables {
		old := p.Schema.TableByID(table.ID)
		if old != nil && old.Expiring != nil && (table.Expiring == nil || len(define.Build) > 0 || define.Added != nil || define.Violations != nil) {
			return old
		}
	}
	return nil
}

// checkExpiringParents refuses definitions under which a foreign key could keep a row from expiring.
func checkExpiringParents(before *catalog.Schema, changed []*catalog.Table) error {
	schema := before.With(changed, nil)
	for _, table := range changed {
		for _, child := range append(schema.Children(table), table) {
			for _, key := range child.ForeignKeys {
				parent := schema.Table(child.Scope(), key.Parent)
				notNull := slices.IndexFunc(key.Columns, func(column int) bool { return child.Columns[column].NotNull })
				switch {
				case parent == nil || parent.Expiring == nil || key.OnDelete == catalog.Cascade:
				case key.OnDelete == catalog.SetNull && notNull >= 0:
					return fmt.Errorf("the foreign key from %s to %s cannot say ON DELETE SET NULL, because column %s takes no NULL and index %s lets rows of %[2]s expire",
						child.Name, parent.Name, child.Columns[key.Columns[notNull]].Name, parent.Expiring.Name)
				case key.OnDelete != catalog.SetNull:
					return fmt.Errorf("the foreign key from %s to %s must say ON DELETE CASCADE or ON DELETE SET NULL, because index %s lets rows of %[2]s expire",
						child.Name, parent.Name, parent.Expiring.Name)
				}
			}
		}
	}
	return nil
}

// sweepOf plans the removal of a table's expired rows. It follows foreign keys even where the connection has turned
// them off, so that the outcome does not depend on who removes a row.
func (p *planner) sweepOf(table *catalog.Table) (*plan.Sweep, error) {
	if p.NoForeignKeys {
		defer func(targets map[*catalog.Table]*plan.Target) { p.NoForeignKeys, p.targets = true, targets }(p.targets)
		p.NoForeignKeys, p.targets = false, nil
	}
	target, err := p.target(table, true)
	return &plan.Sweep{Target: target, Triggers: p.triggersOn(table, event{kind: "DELETE"})}, err
}

// BuildSweep plans the removal of a table's expired rows.
func BuildSweep(in Input, table *catalog.Table) (*plan.Plan, error) {
	p := &planner{Input: in}
	sweep, err := p.sweepOf(table)
	if err != nil {
		return nil, err
	}
	return p.finish(sweep, nil)
}

// BuildExpiry binds what it takes to tell whether a row of a table has expired.
func BuildExpiry(in Input, table *catalog.Table) (*plan.Expiry, error) {
	p := &planner{Input: in}
	expiry := &plan.Expiry{}
	for _, index := range table.AllIndexes() {
		x, err := p.buildingIndexer(index)
		if err != nil && index == table.Expiring {
			return nil, err
		} else if err != nil {
			x = nil // a query need not have the functions of an index that it does not read
		}
		if expiry.Indexers = append(expiry.Indexers, x); index == table.Expiring {
			expiry.Columns = columnsOf(x)
		}
	}
	expiry.Slots = p.slots
	return expiry, nil
}
