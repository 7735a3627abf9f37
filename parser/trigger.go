package parser

import (
	"strings"

	"github.com/settdb/sett/internal/sqltext"
)

// CreateTrigger is CREATE TRIGGER. FOR EACH ROW leaves no mark, since a trigger has no other kind.
type CreateTrigger struct {
	Temp, IfNotExists bool
	Name              TableName
	Timing            string // BEFORE, which is also the default, AFTER or INSTEAD OF
	Event             string // INSERT, UPDATE or DELETE
	Columns           []Name // of UPDATE OF
	Table             TableName
	When              Expr
	Steps             []Statement // each a Select, an Insert, an Update or a Delete
}

func (c cursor) createTrigger() *CreateTrigger {
	c.expect("CREATE")
	t := &CreateTrigger{Temp: c.accept("TEMP") || c.accept("TEMPORARY"), Timing: "BEFORE"}
	c.expect("TRIGGER")
	t.IfNotExists = c.accept("IF", "NOT", "EXISTS")
	t.Name = c.tableName()
	if c.at("BEFORE", "AFTER") {
		t.Timing = c.Next().Value
	} else if c.accept("INSTEAD", "OF") {
		t.Timing = "INSTEAD OF"
	}
	if t.Event = c.expect("INSERT", "UPDATE", "DELETE"); t.Event == "UPDATE" && c.accept("OF") {
		t.Columns = commaList(c, cursor.name)
	}
	c.expect("ON")
	t.Table = c.tableName()
	c.accept("FOR", "EACH", "ROW")
	if c.accept("WHEN") {
		t.When = c.expr()
	}
	for c.expect("BEGIN"); len(t.Steps) == 0 || !c.accept("END"); c.expect(";") {
		t.Steps = append(t.Steps, c.triggerStep())
	}
	return t
}

// triggerStep refuses what SQLite does, so that a dump of a trigger loads there.
func (c cursor) triggerStep() Statement {
	offset := c.offset()
	var with *With
	if c.at("WITH") {
		with = need[With](c)
	}
	step := c.dataStatement(with)
	refuse := func(present bool, what string) {
		if present {
			panic(refusal(offset, "cannot use %s in a trigger", what))
		}
	}
	refuseInWrite := func(returning []ResultColumn, hint IndexHint, pick Pick) {
		refuse(with != nil, "WITH before INSERT, UPDATE or DELETE")
		refuse(returning != nil, "RETURNING")
		refuse(hint != IndexHint{}, "INDEXED BY or NOT INDEXED on the table that is written")
		refuse(pick.ZRange == nil && (pick.OrderBy != nil || pick.Limit != nil), "ORDER BY or LIMIT on an UPDATE or DELETE")
	}
	switch s := step.(type) {
	case *Insert:
		refuseInWrite(s.Returning, IndexHint{}, Pick{})
		refuse(s.Select == nil, "DEFAULT VALUES")
	case *Update:
		refuseInWrite(s.Returning, s.Hint, s.Pick)
	case *Delete:
		refuseInWrite(s.Returning, s.Hint, s.Pick)
	}
	return step
}

func (t *CreateTrigger) String() string {
	var body strings.Builder
	for _, step := range t.Steps {
		body.WriteString(step.String() + "; ")
	}
	return words("CREATE", sqltext.When(t.Temp, "TEMP"), "TRIGGER", sqltext.When(t.IfNotExists, "IF NOT EXISTS"), t.Name.String(),
		t.Timing, t.Event, clause("OF", commas(t.Columns)), "ON", t.Table.String(), clause("WHEN", optional(t.When)),
		"BEGIN", body.String()+"END")
}

// Raise is RAISE(Action, Message), which stops a trigger.
type Raise struct {
	Action  string // IGNORE, ABORT, FAIL or ROLLBACK
	Message Expr   // nil for IGNORE
}

// raise reads what follows "RAISE (".
func (c cursor) raise() *Raise {
	raise := &Raise{Action: c.expect("IGNORE", "ABORT", "FAIL", "ROLLBACK")}
	if raise.Action != "IGNORE" {
		c.expect(",")
		raise.Message = c.expr()
	}
	c.expect(")")
	return raise
}

func (r *Raise) String() string {
	return "RAISE" + parens(r.Action+sqltext.When(r.Message != nil, ", ")+optional(r.Message))
}
