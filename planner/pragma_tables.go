package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/introspect"
	"github.com/settdb/sett/planner/plan"
	"github.com/settdb/sett/planner/settings"
)

// Each pragma that gives rows is also a table, named with "pragma_" before it, whose arguments are the
// pragma's own and the name of a database. PRAGMA main.table_info(t) is SELECT * FROM pragma_table_info('t', 'main').
//
// A plan is kept for as long as the schema and the settings stay the same. So what follows from those, like
// user_version, is a constant in the plan. What does not, like page_count, is read when the plan runs.

// measuredPragmas change without the schema or the settings.
var measuredPragmas = []string{"data_version", "freelist_count", "page_count"}

// pragmaOfTable returns, in lower case, the name of the pragma that a table's name would stand for.
func pragmaOfTable(table string) (pragma string, ok bool) {
	return strings.CutPrefix(catalog.FoldName(table), "pragma_")
}

// bindPragma binds the table of a pragma, which is named in lower case. It returns no relation if there is none.
func (p *planner) bindPragma(name string, src parser.Source, s *scope) (joinTree, names, error) {
	args, err := p.bindAll(s, src.Args...)
	if err != nil {
		return joinTree{}, names{}, err
	}
	if len(args) > 2 {
		return joinTree{}, names{}, fmt.Errorf("too many arguments on pragma_%s(): it takes at most 2", name)
	}
	if tree, seen, ok := p.bindSchemaPragma(name, src.Alias, args); ok {
		return tree, seen, nil
	}
	if name == "foreign_key_check" {
		return p.bindForeignKeyCheck(src.Alias, args)
	}
	node, columns, slots, err := p.pragmaRows(name, args)
	if node == nil || err != nil {
		return joinTree{}, names{}, err
	}
	return treeOf(&relation{slots: slots, fixed: node}), untypedNames(src.Alias, columns, slots), nil
}

func (p *planner) bindSchemaPragma(name string, alias parser.Name, args []*plan.Expr) (_ joinTree, seen names, ok bool) {
	readsHidden, open := new(bool), p.introspection()
	fn, hidden := introspect.Pragma(name, func() introspect.Database {
		d := open()
		d.ReadsHidden = *readsHidden
		return d
	})
	if fn == nil {
		return joinTree{}, names{}, false
	}
	slots, shown := p.newSlotList(len(fn.Columns)), len(fn.Columns)-hidden
	seen = untypedNames(alias, fn.Columns[:shown], slots)
	src := seen.sources[0]
	for i := shown; i < len(slots); i++ { // they hold names, in which case does not count
		t := plan.Typing{Affinity: value.AffinityText, Collation: value.NoCase, Claim: plan.CollateClaim}
		src.hidden, src.readsHidden = append(src.hidden, column{fn.Columns[i], plan.SlotRef(slots[i], fn.Columns[i], t)}), readsHidden
	}
	generate := &plan.Generate{Estimate: plan.Estimate(guessedFunctionRows), Func: fn, Args: args, Slots: slots}
	return treeOf(&relation{slots: slots, fixed: generate, reads: args}), seen, true
}

// pragmaRows plans a pragma whose rows need no query. It returns no node if there is none of this name.
func (p *planner) pragmaRows(name string, args []*plan.Expr) (_ plan.Node, columns []string, slots []plan.Slot, _ error) {
	if name == "integrity_check" || name == "quick_check" {
		if len(args) > 0 && args[0].Op != plan.OpConst {
			return nil, nil, nil, sqlerr.Unsupported("an argument of pragma_" + name + " that is no constant")
		}
		slots = p.newSlotList(1)
		check, err := p.integrityCheck(constantText(args, 0), slots[0])
		return check, []string{name}, slots, err
	}
	if columns = settings.TuningColumns(name, false); slices.Contains(measuredPragmas, name) {
		columns = []string{name}
	}
	if columns != nil {
		slots = p.newSlotList(len(columns))
		return &plan.ReadPragma{Estimate: 1, Name: name, Slots: slots}, columns, slots, nil
	}
	columns, rows := p.listPragma(name)
	if v, ok, err := p.pragmaValue(name, constantText(args, 1)); err != nil || !ok && columns == nil {
		return nil, nil, nil, err
	} else if ok {
		columns, rows = []string{name}, [][]value.Value{{v}}
	}
	values := &plan.Values{Estimate: plan.Estimate(len(rows)), Rows: make([][]*plan.Expr, len(rows)), Slots: p.newSlotList(len(columns))}
	for i, row := range rows {
		for _, v := range row {
			values.Rows[i] = append(values.Rows[i], plan.Constant(v))
		}
	}
	return values, columns, values.Slots, nil
}

// pragmaValue returns the one value of a pragma that follows from the schema or the settings, if this is one.
func (p *planner) pragmaValue(name string, database *string) (_ value.Value, ok bool, err error) {
	if field, ok := headerPragmas[name]; ok {
		if field != catalog.SchemaVersion && database != nil && catalog.SameName(*database, "temp") {
			return value.Int(0), true, nil
		}
		return value.Int(p.Schema.Numbers[field]), true, nil
	}
	if name == droppedFeedsPragma {
		text, err := p.listDroppedFeeds()
		return value.Text(text), true, err
	}
	v, ok := p.Value(name)
	return v, ok, nil
}

// constantText returns the i-th argument, or nil if that is left out, NULL or no constant.
func constantText(args []*plan.Expr, i int) *string {
	if i >= len(args) || args[i].Op != plan.OpConst || args[i].Value.IsNull() {
		return nil
	}
	return new(args[i].Value.Text())
}

// integrityCheck takes the most faults to report, or the one table to check.
func (p *planner) integrityCheck(arg *string, slot plan.Slot) (plan.Node, error) {
	check := &plan.IntegrityCheck{Estimate: 1, MaxFaults: 100, Slot: slot}
	tables := p.Schema.Tables()
	if arg != nil {
		if n, err := strconv.Atoi(*arg); err == nil {
			check.MaxFaults = max(n, 1)
		} else if tables, err = p.tablesNamed(&parser.TableName{Name: parser.Name(*arg)}); err != nil {
			return nil, err
		}
	}
	for _, table := range tables {
		target, err := p.bareTarget(table)
		if err != nil {
			return nil, err
		}
		check.Targets = append(check.Targets, target)
	}
	return check, nil
}

// bindForeignKeyCheck checks every table if the one that is wanted is not known yet, and then picks its rows.
func (p *planner) bindForeignKeyCheck(alias parser.Name, args []*plan.Expr) (tree joinTree, seen names, err error) {
	in := catalog.Anywhere
	if database := constantText(args, 1); database != nil {
		in, err = scopeOf(parser.Name(*database))
	} else if len(args) > 1 && args[1].Op != plan.OpConst {
		err = sqlerr.Unsupported("a database of pragma_foreign_key_check that is no constant")
	}
	if err != nil {
		return tree, seen, err
	}
	q, err := p.foreignKeyCheck(in, constantText(args, 0))
	if err != nil {
		return tree, seen, err
	}
	tree, seen = treeOf(&relation{slots: q.slots, derived: q}), untypedNames(alias, []string{"table", "rowid", "parent", "fkid"}, q.slots)
	if len(args) > 0 && args[0].Op != plan.OpConst {
		table := seen.visible[0].expr.WithTyping(plan.Typing{Collation: value.NoCase, Claim: plan.CollateClaim})
		tree.conditions = append(tree.conditions, compare(plan.Eq, table, plan.Apply(plan.OpCoalesce, args[0], table)))
	}
	return tree, seen, nil
}
