package parser

import (
	"slices"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/internal/value"
)

// Constraint is a column's or a table's; one of the fields after Name is set.
// The tags here and on KeyConstraint are the grammar of a column's.
type Constraint struct {
	Name       Name
	Key        *KeyConstraint `parser:"  @@"`
	NotNull    *NotNull       `parser:"| @@"`
	Null       bool           `parser:"| @'NULL'"` // a bare NULL, which allows what is allowed anyway
	Check      Expr           `parser:"| 'CHECK' '(' @@ ')'"`
	Default    Expr           // a bare or quoted word is a text Literal, but TRUE and FALSE are 1 and 0
	Collate    Name           `parser:"| 'COLLATE' @@"`
	ForeignKey *ForeignKey    `parser:"| @@"`
	Generated  *Generated
	// Deferred is a DEFERRABLE INITIALLY DEFERRED that follows no foreign key of its column. As
	// in SQLite, it applies to the last one of an earlier column, and else means nothing.
	Deferred bool
}

// KeyConstraint is PRIMARY KEY or UNIQUE.
type KeyConstraint struct {
	Primary       bool        `parser:"( 'UNIQUE' | 'PRIMARY' @'KEY'"` // or else UNIQUE
	Columns       []OrderTerm // none on a column
	Desc          bool        `parser:"  ('ASC' | @'DESC')? )"` // on a column
	OnConflict    string      `parser:"('ON' 'CONFLICT' @('ROLLBACK' | 'ABORT' | 'FAIL' | 'IGNORE' | 'REPLACE'))?"`
	Autoincrement bool
}

// NotNull is NOT NULL.
type NotNull struct {
	OnConflict string `parser:"'NOT' 'NULL' ('ON' 'CONFLICT' @('ROLLBACK' | 'ABORT' | 'FAIL' | 'IGNORE' | 'REPLACE'))?"`
}

// Generated is [GENERATED ALWAYS] AS (Expr) [STORED | VIRTUAL].
type Generated struct {
	Expr   Expr
	Stored bool
}

func (c cursor) generated() *Generated {
	c.accept("GENERATED", "ALWAYS")
	c.expect("AS")
	c.expect("(")
	generated := &Generated{Expr: c.expr()}
	c.expect(")")
	generated.Stored = !c.accept("VIRTUAL") && c.accept("STORED")
	return generated
}

func (g *Generated) String() string {
	return words("AS", parens(g.Expr.String()), sqltext.When(g.Stored, "STORED"))
}

func (c cursor) columnConstraints() []Constraint {
	var constraints []Constraint
	var name Name
	for {
		var constraint *Constraint
		switch {
		case c.accept("CONSTRAINT"):
			name = c.name()
			continue
		case c.atDeferral():
			if constraint = c.deferLast(constraints); constraint == nil {
				continue
			}
		case c.at("GENERATED", "AS"):
			constraint = &Constraint{Generated: c.generated()}
		case c.accept("DEFAULT"):
			constraint = &Constraint{Default: c.defaultValue()}
		default:
			if constraint = match[Constraint](c); constraint == nil {
				return constraints
			}
		}
		if key := constraint.Key; key != nil && key.Primary {
			key.Autoincrement = c.accept("AUTOINCREMENT")
		}
		if constraint.Null {
			c.onConflict() // which a NULL constraint never has
		}
		constraint.Name, name = name, ""
		constraints = append(constraints, *constraint)
	}
}

// onConflict reads an optional ON CONFLICT, and returns its action.
func (c cursor) onConflict() string {
	if !c.accept("ON", "CONFLICT") {
		return ""
	}
	return c.expect("ROLLBACK", "ABORT", "FAIL", "IGNORE", "REPLACE")
}

// deferLast reads a column's DEFERRABLE, which other constraints may part from its foreign
// key. It returns a constraint only if the column has no such key to defer.
func (c cursor) deferLast(constraints []Constraint) *Constraint {
	deferred := c.deferred()
	for _, constraint := range slices.Backward(constraints) {
		if constraint.ForeignKey != nil {
			constraint.ForeignKey.Deferred = deferred
			return nil
		}
	}
	if !deferred {
		return nil
	}
	c.newerSyntax = true
	return &Constraint{Deferred: true}
}

func (c cursor) defaultValue() Expr {
	switch token := c.Peek(); {
	case c.accept("("):
		e := c.expr()
		c.expect(")")
		return e
	case c.accept("-"):
		return c.negation(c.term)
	case c.accept("+"):
		return &Unary{Op: "+", X: c.term()}
	case c.at("INDEXED"):
		c.newerSyntax = true
	case !isBareName(token), isCurrentTime(token.Value):
		return c.term()
	case upper(token.Value) == "TRUE", upper(token.Value) == "FALSE":
		return &Literal{Value: value.Bool(upper(c.Next().Value) == "TRUE")}
	}
	return &Literal{Value: value.Text(string(c.nameOrEmpty()))}
}

// A tableConstraint may have only a name, which SQLite allows.
type tableConstraint Constraint

type tableKey struct {
	Primary       bool        `parser:"('UNIQUE' | 'PRIMARY' @'KEY')"`
	Columns       []OrderTerm `parser:"'(' @@ (',' @@)*"`
	Autoincrement bool        `parser:"@'AUTOINCREMENT'? ')'"`
	OnConflict    string      `parser:"('ON' 'CONFLICT' @('ROLLBACK' | 'ABORT' | 'FAIL' | 'IGNORE' | 'REPLACE'))?"`
}

// Parse implements participle.Parseable.
func (t *tableConstraint) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if c.accept("CONSTRAINT") {
		t.Name = c.name()
	}
	switch offset := c.offset(); {
	case c.at("PRIMARY", "UNIQUE"):
		key := need[tableKey](c)
		if key.Autoincrement && !key.Primary {
			panic(refusal(offset, "AUTOINCREMENT is only allowed on an INTEGER PRIMARY KEY"))
		}
		t.Key = &KeyConstraint{Primary: key.Primary, Columns: keyColumns(key.Columns), OnConflict: key.OnConflict, Autoincrement: key.Autoincrement}
	case c.at("CHECK"):
		if t.Check = need[Constraint](c).Check; c.onConflict() != "" {
			c.newerSyntax = true // SQLite too gives it no effect
		}
	case c.accept("FOREIGN", "KEY", "("):
		columns := commaList(c, cursor.objectName)
		c.expect(")")
		t.ForeignKey = c.references()
		t.ForeignKey.Columns = columns
		t.ForeignKey.Deferred = c.atDeferral() && c.deferred()
	case t.Name == "":
		return participle.NextMatch
	}
	return nil
}

func (c Constraint) String() string {
	defaultValue := optional(c.Default)
	if _, bare := c.Default.(*Literal); !bare && !isCurrentTime(upper(defaultValue)) {
		defaultValue = parens(defaultValue)
	}
	return words(clause("CONSTRAINT", optional(c.Name)), optional(c.Key), optional(c.NotNull), sqltext.When(c.Null, "NULL"),
		clause("CHECK", parens(optional(c.Check))), clause("DEFAULT", defaultValue),
		clause("COLLATE", optional(c.Collate)), optional(c.ForeignKey), optional(c.Generated),
		sqltext.When(c.Deferred, "DEFERRABLE INITIALLY DEFERRED"))
}

func (k *KeyConstraint) String() string {
	kind, autoincrement := "UNIQUE", sqltext.When(k.Autoincrement, "AUTOINCREMENT")
	if k.Primary {
		kind = "PRIMARY KEY"
	}
	if len(k.Columns) > 0 {
		return words(kind, parens(words(commas(k.Columns), autoincrement)), clause("ON CONFLICT", k.OnConflict))
	}
	return words(kind, sqltext.When(k.Desc, "DESC"), clause("ON CONFLICT", k.OnConflict), autoincrement)
}

func (n *NotNull) String() string { return words("NOT NULL", clause("ON CONFLICT", n.OnConflict)) }
