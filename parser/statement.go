package parser

import (
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqltext"
)

// A Statement is a pointer to one of: Select, Insert, Update, Delete, CreateTable, CreateIndex,
// CreateView, CreateTrigger, Drop, AlterTable, Begin, Commit, Rollback, Savepoint, Release, Explain,
// Pragma, Analyze, Reindex, Vacuum, CreateChangefeed, WaitForIndex, Command.
// String gives SQL that parses to the same tree.
type Statement interface {
	statement()
	String() string
}

func (*Select) statement()           {}
func (*Insert) statement()           {}
func (*Update) statement()           {}
func (*Delete) statement()           {}
func (*CreateTable) statement()      {}
func (*CreateIndex) statement()      {}
func (*CreateView) statement()       {}
func (*CreateTrigger) statement()    {}
func (*CreateChangefeed) statement() {}
func (*WaitForIndex) statement()     {}
func (*Drop) statement()             {}
func (*AlterTable) statement()       {}
func (*Begin) statement()            {}
func (*Commit) statement()           {}
func (*Rollback) statement()         {}
func (*Savepoint) statement()        {}
func (*Release) statement()          {}
func (*Explain) statement()          {}
func (*Pragma) statement()           {}
func (*Analyze) statement()          {}
func (*Reindex) statement()          {}
func (*Vacuum) statement()           {}
func (*Command) statement()          {}

// statementWords start the SQL statements, the commonest first.
var statementWords = []string{
	"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER", "WITH", "VALUES", "REPLACE", "EXPLAIN",
	"BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE", "PRAGMA", "ANALYZE", "REINDEX", "VACUUM", "WAIT",
}

func (c cursor) statement() Statement {
	if c.Peek().Type == tokenCommand {
		return c.command()
	}
	switch word := c.Peek().Value; word {
	case "WITH":
		return c.dataStatement(need[With](c))
	case "SELECT", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE":
		return c.dataStatement(nil)
	case "CREATE":
		return c.create()
	case "DROP":
		return need[Drop](c)
	case "ALTER":
		return c.alterTable()
	case "BEGIN":
		return c.begin()
	case "COMMIT", "END":
		return c.commit()
	case "ROLLBACK":
		return c.rollback()
	case "SAVEPOINT":
		return need[Savepoint](c)
	case "RELEASE":
		return need[Release](c)
	case "EXPLAIN":
		return c.explain()
	case "PRAGMA":
		return c.pragma()
	case "ANALYZE":
		return need[Analyze](c)
	case "REINDEX":
		return need[Reindex](c)
	case "VACUUM":
		return c.vacuum()
	case "ATTACH", "DETACH":
		panic(unsupported(word))
	case "WAIT":
		return need[WaitForIndex](c)
	}
	panic(c.unexpected(aStatement))
}

// dataStatement reads one of the statements that may follow a WITH clause.
func (c cursor) dataStatement(with *With) Statement {
	switch c.Peek().Value {
	case "INSERT", "REPLACE":
		return c.insert(with)
	case "UPDATE":
		return c.update(with)
	case "DELETE":
		return c.delete(with)
	case "SELECT", "VALUES":
		query := c.query()
		query.With = with
		return query
	}
	panic(c.unexpected("SELECT, INSERT, UPDATE or DELETE"))
}

// Explain shows a statement's plan. EXPLAIN QUERY PLAN is the same as EXPLAIN.
type Explain struct {
	Analyze   bool
	Statement Statement // never another Explain
}

func (c cursor) explain() *Explain {
	c.expect("EXPLAIN")
	explain := &Explain{}
	if c.at("ANALYZE") && isTableInPlaceOfCommand(c.ahead(1), c.ahead(2)) {
		c.Next()
		explain.Statement = &Analyze{Name: &TableName{Name: Name(strings.ToLower(c.Next().Value))}}
		return explain
	}
	if !c.accept("QUERY", "PLAN") && !c.atAnalyzeStatement() {
		explain.Analyze = c.accept("ANALYZE")
	}
	if c.at("EXPLAIN") {
		panic(refusal(c.offset(), "EXPLAIN cannot explain another EXPLAIN"))
	}
	explain.Statement = c.statement()
	return explain
}

// atAnalyzeStatement tells the statement ANALYZE [name] from EXPLAIN's option.
func (c cursor) atAnalyzeStatement() bool {
	ends := func(token *lexer.Token) bool { return token.EOF() || token.Value == ";" }
	next, after := c.ahead(1), c.ahead(2)
	named := isName(next) && !slices.Contains(statementWords, next.Value) && (ends(after) || after.Value == ".")
	return c.at("ANALYZE") && (ends(next) || named)
}

func (e *Explain) String() string {
	_, ofAnalyze := e.Statement.(*Analyze)
	return words("EXPLAIN", sqltext.When(e.Analyze, "ANALYZE"), sqltext.When(ofAnalyze && !e.Analyze, "QUERY PLAN"), e.Statement.String())
}

// Pragma reads or changes a setting, or reports on the database.
type Pragma struct {
	Name TableName
	Arg  *string // of "= x" or "(x)", unquoted, with its sign
}

func (c cursor) pragma() *Pragma {
	c.expect("PRAGMA")
	pragma := &Pragma{Name: c.tableName()}
	if c.accept("=") {
		pragma.Arg = new(c.pragmaArg())
	} else if c.accept("(") {
		pragma.Arg = new(c.pragmaArg())
		c.expect(")")
	}
	return pragma
}

func (c cursor) pragmaArg() string {
	switch {
	case isName(c.Peek()):
		return string(c.nameOrEmpty())
	case c.at("ON", "DELETE", "DEFAULT"):
		return c.written(c.Next())
	}
	return c.signedNumber()
}

func (p *Pragma) String() string {
	if p.Arg == nil {
		return words("PRAGMA", p.Name.String())
	}
	arg := *p.Arg
	if digits := arg != "" && skip(arg, 0, isDigit) == len(arg); !digits && Name(arg).needsQuotes() {
		arg = quote(arg, '\'')
	}
	return words("PRAGMA", p.Name.String(), "=", arg)
}

// Vacuum gives unused disk space back, or copies the database. It is VACUUM [main] [INTO folder].
type Vacuum struct{ Into Expr }

func (c cursor) vacuum() *Vacuum {
	c.expect("VACUUM")
	if offset := c.offset(); isName(c.Peek()) && upper(string(c.name())) != "MAIN" {
		panic(refusal(offset, "found %s, but VACUUM takes only the database main", found(c.text, offset)))
	}
	if c.accept("INTO") {
		return &Vacuum{Into: c.expr()}
	}
	return &Vacuum{}
}

func (v *Vacuum) String() string {
	if v.Into == nil {
		return "VACUUM"
	}
	return words("VACUUM INTO", v.Into.String())
}
