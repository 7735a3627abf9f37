package parser

import "github.com/settdb/sett/internal/sqltext"

// Insert is INSERT or REPLACE.
type Insert struct {
	With *With
	// Or is the conflict policy. REPLACE INTO is OR REPLACE.
	Or        string         `parser:"('INSERT' ('OR' @('ROLLBACK' | 'ABORT' | 'FAIL' | 'IGNORE' | 'REPLACE'))? | @'REPLACE')"`
	Table     TableName      `parser:"'INTO' @@"`
	Alias     Name           `parser:"('AS' @@)?"`
	Columns   []Name         `parser:"('(' @@ (',' @@)* ')')?"`
	Select    *Select        `parser:"( 'DEFAULT' 'VALUES' | @@"` // VALUES too; nil for DEFAULT VALUES
	Upserts   []Upsert       `parser:"  @@* )"`
	Returning []ResultColumn `parser:"('RETURNING' @@ (',' @@)*)?"`
}

func (c cursor) insert(with *With) *Insert {
	offset, insert := c.offset(), need[Insert](c)
	insert.With = with
	for i, upsert := range insert.Upserts {
		if upsert.Target == nil && i < len(insert.Upserts)-1 {
			panic(refusal(offset, "only the last ON CONFLICT clause may leave out its columns"))
		}
		refuseNulls(upsert.Target)
	}
	return insert
}

func (i *Insert) String() string {
	return words(optional(i.With), "INSERT", clause("OR", i.Or), "INTO", i.Table.String(), clause("AS", optional(i.Alias)),
		parens(commas(i.Columns)), optional(i.Select), sqltext.When(i.Select == nil, "DEFAULT VALUES"),
		sqltext.Join(i.Upserts, " "), clause("RETURNING", commas(i.Returning)))
}

// An Upsert is an ON CONFLICT clause of an Insert.
type Upsert struct {
	Target      []OrderTerm  `parser:"'ON' 'CONFLICT' ( '(' @@ (',' @@)* ')'"`
	TargetWhere Expr         `parser:"                  ('WHERE' @@)? )?"`
	Set         []Assignment `parser:"'DO' ( 'NOTHING' | 'UPDATE' 'SET' @@ (',' @@)*"` // none for DO NOTHING
	Where       Expr         `parser:"                   ('WHERE' @@)? )"`
}

func (u Upsert) String() string {
	return words("ON CONFLICT", parens(commas(u.Target)), clause("WHERE", optional(u.TargetWhere)),
		sqltext.When(len(u.Set) == 0, "DO NOTHING"), clause("DO UPDATE SET", commas(u.Set)), clause("WHERE", optional(u.Where)))
}

// An Assignment is an item of SET.
type Assignment struct {
	Columns []Name `parser:"(@@ | '(' @@ (',' @@)* ')')"` // several for (a, b) = ...
	Value   Expr   `parser:"'=' @@"`
}

func (a Assignment) String() string {
	columns := commas(a.Columns)
	if len(a.Columns) > 1 {
		columns = parens(columns)
	}
	return words(columns, "=", a.Value.String())
}

// Update is UPDATE.
type Update struct {
	With      *With
	Or        string         `parser:"'UPDATE' ('OR' @('ROLLBACK' | 'ABORT' | 'FAIL' | 'IGNORE' | 'REPLACE'))?"`
	Table     TableName      `parser:"@@"`
	Alias     Name           `parser:"('AS' @@)?"`
	Hint      IndexHint      `parser:"@@?"`
	Set       []Assignment   `parser:"'SET' @@ (',' @@)*"`
	From      *From          `parser:"('FROM' @@)?"`
	Where     Expr           `parser:"('WHERE' @@)?"`
	Pick      Pick           `parser:"@@"`
	Returning []ResultColumn `parser:"('RETURNING' @@ (',' @@)*)?"` // before or after Pick in the text
}

func (c cursor) update(with *With) *Update {
	update := need[Update](c)
	update.With, update.Pick = with, c.pickAfterReturning(update.Pick)
	return update
}

func (u *Update) String() string {
	return words(optional(u.With), "UPDATE", clause("OR", u.Or), u.Table.String(), clause("AS", optional(u.Alias)), u.Hint.String(),
		"SET", commas(u.Set), clause("FROM", optional(u.From)), clause("WHERE", optional(u.Where)),
		u.Pick.String(), clause("RETURNING", commas(u.Returning)))
}

// Delete is DELETE.
type Delete struct {
	With      *With
	Table     TableName      `parser:"'DELETE' 'FROM' @@"`
	Alias     Name           `parser:"('AS' @@)?"`
	Hint      IndexHint      `parser:"@@?"`
	Where     Expr           `parser:"('WHERE' @@)?"`
	Pick      Pick           `parser:"@@"`
	Returning []ResultColumn `parser:"('RETURNING' @@ (',' @@)*)?"` // before or after Pick in the text
}

func (c cursor) delete(with *With) *Delete {
	del := need[Delete](c)
	del.With, del.Pick = with, c.pickAfterReturning(del.Pick)
	return del
}

func (d *Delete) String() string {
	return words(optional(d.With), "DELETE FROM", d.Table.String(), clause("AS", optional(d.Alias)), d.Hint.String(),
		clause("WHERE", optional(d.Where)), d.Pick.String(), clause("RETURNING", commas(d.Returning)))
}

// pickAfterReturning reads a Pick where SQLite has it, unless one came before.
func (c cursor) pickAfterReturning(before Pick) Pick {
	if before.OrderBy != nil || before.ZRange != nil || before.Limit != nil || !c.at("ORDER", "ZRANGE", "LIMIT") {
		return before
	}
	return *need[Pick](c)
}
