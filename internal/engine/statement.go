package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
	"github.com/settdb/sett/planner/plan"
	"github.com/settdb/sett/planner/settings"
)

// Parsing and planning cost more than running a small statement, so both are cached. The engine maps
// the text of recent statements to their syntax trees (statement_cache.go), and each of those holds its latest plan.
//
// Nothing ever has to invalidate a plan. It records all that it was made from, which is its planKey
// and the statistics that the planner read, and it is used only if those are the same now. For example,
// CREATE INDEX gives the schema a new version, so the next run of "SELECT * FROM users WHERE name = ?"
// finds the tree, sees that the plan's key differs, and plans again.

// A statement is parsed text with its latest plan. All connections share it.
type statement struct {
	*parser.Parsed
	text   string
	writes bool
	blocks bool // it is a blocking pop
	steers bool // it only begins or ends a transaction, or a part of one
	// usage is nil unless the statement is cached.
	usage *usage
	// slotsInSQLite is nil unless SQLite numbers the parameters differently.
	slotsInSQLite []int
	compiled      atomic.Pointer[compiled]
}

// A compiled is a plan that is ready to run, with the key that it is valid for.
type compiled struct {
	key     planKey
	plan    *plan.Plan
	program *executor.Program
	columns []session.Column
}

// A planKey is all that shapes a plan, besides its statement and statistics.
type planKey struct {
	schemaVersion uint64
	settings      settings.Settings
	owner         catalog.Session // only where temporary objects may play a part
}

// blank is a text that holds no statement. Running it does nothing.
type blank struct{}

func (blank) Describe() session.Kind { return session.Other }
func (blank) Effect() session.Effect { return session.Reads }

func (s *statement) Effect() session.Effect {
	switch statement := s.Statement.(type) {
	case *parser.Begin, *parser.Savepoint, *parser.WaitForIndex:
		return session.Reads
	case *parser.Rollback:
		if statement.To == "" {
			return session.RollsBack
		}
	case *parser.Commit:
		return session.Commits
	case *parser.Release:
		return session.Unbounded
	case *parser.Pragma:
		// It must not be sent again to another owner, where the number is another session's.
		if catalog.SameName(string(statement.Name.Name), planner.CancelPragma) {
			return session.Writes
		}
	}
	switch {
	case s.blocks:
		return session.Pops
	case s.writes:
		return session.Writes
	}
	return session.Reads
}

func (s *statement) Describe() session.Kind {
	switch s.Statement.(type) {
	case *parser.Explain:
		return session.Explain
	case *parser.Insert, *parser.Update, *parser.Delete:
		return session.ChangesRows
	case *parser.CreateIndex, *parser.Reindex:
		return session.BuildsIndex
	}
	return session.Other
}

// prepare returns a *statement, a *script or blank, by how many statements the text holds.
func (c *statementCache) prepare(text string) (session.Statement, error) {
	if s := c.get(text); s != nil {
		return s, nil
	}
	var pieces []parser.Piece
	for piece := range parser.Split(text) {
		if pieces = append(pieces, piece); len(pieces) > 1 {
			return c.prepareScript(text), nil
		}
	}
	if len(pieces) == 0 {
		return blank{}, nil
	}
	s, err := parseStatement(pieces[0])
	if err != nil {
		return nil, err
	}
	if len(text) <= longestCached {
		s.usage = new(usage)
		c.add(text, s, 1)
	}
	return s, nil
}

func parseStatement(piece parser.Piece) (*statement, error) {
	parsed, err := piece.Parse()
	if err != nil {
		return nil, err
	}
	return newStatement(parsed, piece.Text), nil
}

func newStatement(parsed *parser.Parsed, text string) *statement {
	s := &statement{Parsed: parsed, text: text, writes: planner.Writes(parsed.Statement), blocks: planner.Blocks(parsed.Statement)}
	switch s.Statement.(type) {
	case *parser.Begin, *parser.Commit, *parser.Rollback, *parser.Savepoint, *parser.Release:
		s.steers = true
	}
	if _, isCommand := s.planned().(*parser.Command); len(s.Params) > 0 && !isCommand {
		s.slotsInSQLite = parser.SlotsInSQLite(text)
	}
	return s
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
	case *parser.CreateTable, *parser.CreateView, *parser.CreateTrigger:
		key.owner = c.owner
	}
	if schema.HasTemporary(c.owner) {
		key.owner = c.owner
	}
	if cached := s.compiled.Load(); cached != nil && cached.key == key && c.freshen(ctx, cached.plan) {
		c.db.engine.planHits.Part(c.slot).Add(1)
		return cached, nil
	}
	c.db.engine.planMisses.Part(c.slot).Add(1)
	in := c.plannerInput(schema)
	in.Statement, in.Text, in.Params = s.planned(), s.text, len(s.Params)
	plan, err := planner.Build(in)
	if err == nil && !c.freshen(ctx, plan) {
		plan, err = planner.Build(in)
	}
	if err != nil {
		return nil, err
	}
	fresh := &compiled{key: key, plan: plan, program: executor.NewProgram(plan)}
	for _, column := range plan.Columns {
		fresh.columns = append(fresh.columns, session.Column{Name: column.Name, Type: column.Type, As: govalue.TypeOf(column.Type)})
	}
	if _, ok := s.Statement.(*parser.Explain); ok {
		fresh.columns = []session.Column{{Name: "plan", Type: "TEXT"}}
	}
	fresh.columns = slices.Clip(fresh.columns)
	s.compiled.Store(fresh)
	return fresh, nil
}

func (c *Conn) plannerInput(schema *catalog.Schema) planner.Input {
	return planner.Input{Schema: schema.For(c.owner), Tracker: c.db.engine.catalog.Tracker, Store: c.db.engine.facts, Settings: c.settings}
}
