package executor

import (
	"cmp"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A generator computes generated columns. planner/generated.go says when that is done. A nil one has none to compute.
type generator struct {
	row     []value.Value // the slots that the expressions read
	columns []generatedColumn
}

type generatedColumn struct {
	position int
	affinity value.Affinity
	value    eval
}

func (c *compiler) newGenerator(node *plan.Generation) *generator {
	if node == nil {
		return nil
	}
	defer func(outer bool) { c.timeless = outer }(c.timeless)
	c.timeless = true
	fields := node.Table.Fields()
	g := &generator{row: c.m.row(node.Row, len(fields))}
	for _, column := range node.Columns {
		g.columns = append(g.columns, generatedColumn{column.Column, fields[column.Column].Affinity, c.eval(column.Value)})
	}
	return g
}

// fillSlots computes the columns of the row that is in the slots. JSON becomes plain
// text, as it does when it is stored, so that an index gives the same value as its table.
func (g *generator) fillSlots() {
	for _, c := range g.columns {
		g.row[c.position] = c.affinity.Apply(unmarked(c.value()))
	}
}

// fill computes the columns of a row, which may be nil, and returns it.
func (g *generator) fill(row []value.Value) []value.Value {
	if g == nil || row == nil {
		return row
	}
	for i, v := range row {
		g.row[i] = unmarked(v)
	}
	g.fillSlots()
	for _, c := range g.columns {
		row[c.position] = g.row[c.position]
	}
	return row
}

// generate gives a row that is to be written its generated columns. They see the other values as those will be stored.
func (w *writer) generate(row []value.Value) {
	if w.generated == nil {
		return
	}
	for i, column := range w.table.Columns {
		row[i] = column.Affinity.Apply(row[i])
	}
	w.generated.fill(row)
}

// checkTypesForGenerating checks the types that SQLite does as it computes a STRICT table's generated columns, which
// is before it looks for NULLs. Those are all but the stored columns' own.
func (w *writer) checkTypesForGenerating(row []value.Value) bool {
	if !w.table.Strict {
		return true
	}
	for i := range w.table.Columns {
		if column := &w.table.Columns[i]; (!column.IsGenerated() || column.Virtual) && !holds(column, row[i]) {
			w.refuseType(i, row[i])
			return false
		}
	}
	return true
}

// checkGeneratedNulls follows the check of the other columns, whose NULLs may have been replaced by defaults.
func (w *writer) checkGeneratedNulls(row []value.Value, or catalog.ConflictAction) bool {
	for i, column := range w.table.Columns {
		if column.IsGenerated() && column.NotNull && row[i].IsNull() {
			w.refuseNull(cmp.Or(or, column.NullOnConflict), i)
			return false
		}
	}
	return true
}

// A compute adds virtual columns to the rows of a scan or a fetch.
type compute struct {
	over
	m       *machine
	virtual *generator
}

func (c *compiler) newCompute(node *plan.Compute) *compute {
	return &compute{over{c.compile(node.Input)}, c.m, c.newGenerator(node.Virtual)}
}

func (c *compute) skip(rows int64) { skip(c.input, rows) }

func (c *compute) next() bool {
	if !c.input.next() {
		return false
	}
	c.virtual.fillSlots()
	return c.m.err == nil
}
