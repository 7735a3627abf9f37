package parser

import "github.com/settdb/sett/internal/sqltext"

// AlterTable has one of the fields after Table set. If none is, it drops the column whose name is empty.
type AlterTable struct {
	Table          TableName
	RenameTo       Name       `parser:"  'RENAME' ( 'TO' @@"`
	RenameColumn   *Rename    `parser:"           | 'COLUMN'? @@ )"`
	Add            *ColumnDef `parser:"| 'ADD' 'COLUMN'? @@"`
	AddCheck       *Constraint
	AlterColumn    *AlterColumn `parser:"| 'ALTER' 'COLUMN'? @@"`
	DropConstraint *Name        `parser:"| 'DROP' ( 'CONSTRAINT' @@"`
	DropColumn     Name         `parser:"         | 'COLUMN'? @@ )"`
}

// Rename gives a column a new name.
type Rename struct {
	From Name `parser:"@@"`
	To   Name `parser:"'TO' @@"`
}

// AlterColumn gives a column a NOT NULL constraint, or takes that away if NotNull is nil.
type AlterColumn struct {
	Column  Name     `parser:"@@"`
	NotNull *NotNull `parser:"('SET' @@ | 'DROP' 'NOT' 'NULL')"`
}

func (c cursor) alterTable() *AlterTable {
	c.accept("ALTER", "TABLE")
	table := c.tableName()
	if next := c.ahead(1).Value; c.at("ADD") && (next == "CONSTRAINT" || next == "CHECK") {
		c.Next()
		return &AlterTable{Table: table, AddCheck: c.addedCheck()}
	}
	alter := need[AlterTable](c)
	alter.Table = table
	return alter
}

func (c cursor) addedCheck() *Constraint {
	check := &Constraint{}
	if c.accept("CONSTRAINT") {
		check.Name = c.name()
	}
	if c.at("PRIMARY", "UNIQUE", "FOREIGN") {
		panic(unsupported("ALTER TABLE ... ADD CONSTRAINT other than CHECK (create a unique index, or rebuild the table)"))
	}
	c.expect("CHECK")
	c.expect("(")
	check.Check = c.expr()
	c.expect(")")
	c.onConflict() // SQLite too gives it no effect
	return check
}

func (a *AlterTable) String() string {
	action := words(clause("RENAME TO", optional(a.RenameTo)), clause("RENAME COLUMN", optional(a.RenameColumn)),
		clause("ADD COLUMN", optional(a.Add)), clause("ADD", optional(a.AddCheck)),
		clause("ALTER COLUMN", optional(a.AlterColumn)), clause("DROP CONSTRAINT", optional(a.DropConstraint)))
	return words("ALTER TABLE", a.Table.String(), action, sqltext.When(action == "", "DROP COLUMN "+a.DropColumn.String()))
}

func (r *Rename) String() string { return words(r.From.String(), "TO", r.To.String()) }

func (a *AlterColumn) String() string {
	return words(a.Column.String(), clause("SET", optional(a.NotNull)), sqltext.When(a.NotNull == nil, "DROP NOT NULL"))
}
