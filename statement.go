package sett

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

// longestCached keeps one-off statements, such as a dump's, from filling the cache.
const longestCached = 16 << 10

// A statement is parsed text with its latest plan. All connections share it.
type statement struct {
	*parser.Parsed
	text     string
	writes   bool
	survey   *statement // of a blocking pop
	compiled atomic.Pointer[compiled]
}

type compiled struct {
	key     planKey
	plan    *planner.Plan
	program *executor.Program
	columns []Column
	goTypes []goType
}

// A planKey is all that shapes a plan, besides its statement and statistics.
type planKey struct {
	schemaVersion uint64
	settings      planner.Settings
	session       catalog.Session // only where temporary objects may play a part
}

var errScript = errors.New("this is a script of several statements: use Exec")

// prepare returns the one statement in text, nil if there is none, or errScript.
func (e *engine) prepare(text string) (*statement, error) {
	if s, ok := e.statements.Get(text); ok {
		return s, nil
	}
	var pieces []parser.Piece
	for piece := range parser.Split(text) {
		if pieces = append(pieces, piece); len(pieces) > 1 {
			return nil, errScript
		}
	}
	if len(pieces) == 0 {
		return nil, nil
	}
	s, err := parseStatement(pieces[0])
	if err == nil && len(text) <= longestCached {
		e.statements.Add(text, s)
	}
	return s, err
}

func parseStatement(piece parser.Piece) (*statement, error) {
	parsed, err := piece.Parse()
	if err != nil {
		return nil, err
	}
	return &statement{Parsed: parsed, text: piece.Text, writes: planner.Writes(parsed.Statement), survey: surveyOf(parsed)}, nil
}

// planned returns the statement that has a plan: the one after EXPLAIN, if there is that.
func (s *statement) planned() parser.Statement {
	if explain, ok := s.Statement.(*parser.Explain); ok {
		return explain.Statement
	}
	return s.Statement
}

// compile returns the statement's plan for a schema, from its cache if that still holds.
func (c *Conn) compile(ctx context.Context, s *statement, schema *catalog.Schema) (*compiled, error) {
	key := planKey{schemaVersion: schema.Version, settings: c.settings}
	switch s.planned().(type) {
	case *parser.CreateTable, *parser.CreateView:
		key.session = c.id
	}
	if schema.HasTemporary(c.id) {
		key.session = c.id
	}
	if cached := s.compiled.Load(); cached != nil && cached.key == key && c.freshen(ctx, cached.plan) {
		c.db.engine.planHits.Add(1)
		return cached, nil
	}
	c.db.engine.planMisses.Add(1)
	in := c.plannerInput(schema)
	in.Statement, in.Text, in.Params = s.planned(), s.text, len(s.Params)
	plan, err := planner.Build(in)
	if err == nil && !c.freshen(ctx, plan) {
		plan, err = planner.Build(in)
	}
	if err != nil {
		return nil, err
	}
	result := &compiled{key: key, plan: plan, program: executor.NewProgram(plan)}
	for _, column := range plan.Columns {
		result.columns = append(result.columns, Column{column.Name, column.Type})
	}
	if _, ok := s.Statement.(*parser.Explain); ok {
		result.columns = []Column{{Name: "plan", Type: "TEXT"}}
	}
	result.columns, result.goTypes = slices.Clip(result.columns), goTypesOf(result.columns)
	s.compiled.Store(result)
	return result, nil
}

func (c *Conn) plannerInput(schema *catalog.Schema) planner.Input {
	return planner.Input{Schema: schema.For(c.id), Tally: c.db.engine.catalog.Tally, Store: c.db.engine.facts, Settings: c.settings}
}

// freshen makes the statistics behind a plan usable, and reports whether they are still the plan's. It never waits.
func (c *Conn) freshen(ctx context.Context, plan *planner.Plan) (unchanged bool) {
	unchanged = true
	for _, m := range plan.Measured {
		if c.tx == nil || c.tx.writer == nil {
			c.db.engine.catalog.Freshen(ctx, m.Tally, m.Table)
		} else {
			c.freshenForWriter(ctx, m.Tally, m.Table)
		}
		unchanged = unchanged && m.Tally.Statistics() == m.Statistics
	}
	return unchanged
}

// freshenForWriter also takes in the open transaction's rows and indexes, which no snapshot shows.
func (c *Conn) freshenForWriter(ctx context.Context, tally *catalog.Tally, table *catalog.Table) {
	t, changed := c.tx, c.session.Changed[table.ID]
	measuredAt, measured := t.measuredAt[table.ID]
	pending := changed - measuredAt
	if !measured && !tally.Outgrown(pending) {
		c.db.engine.catalog.Freshen(ctx, tally, table)
	}
	if tally.Outgrown(pending) || tally.Lacks(table) {
		if t.measuredAt == nil {
			t.measuredAt = map[catalog.Space]int64{}
		}
		t.measuredAt[table.ID] = changed
		_ = tally.EstimateUncommitted(ctx, t.reader, table, pending) // the statement will meet the same error
	}
}
