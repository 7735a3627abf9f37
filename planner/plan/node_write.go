package plan

import "github.com/settdb/sett/catalog"

// A Target is a table with all that a change to its rows must check or set off.
type Target struct {
	Table *catalog.Table
	// Row is the first slot of the row that Checks and RETURNING read.
	Row      Slot
	Defaults []*Expr // one for each value of a row
	Checks   []Check
	// Generated computes the generated columns of a new row, and Virtual those that are needed of a stored one.
	Generated, Virtual *Generation
	// Indexers follow the table's AllIndexes.
	Indexers []*Indexer
	// CheckOrder has the positions of the Indexers, in the order in which they are searched for a duplicate.
	CheckOrder []int
	// RowidBeforeTypes says that the first of those, the rowid's, is searched before a STRICT table's types are checked.
	RowidBeforeTypes bool
	Feeds            []*catalog.Table
	// Parents are the table's own foreign keys, and Children those that refer to it.
	Parents, Children []*Reference
	// ReplaceTriggers fire for the rows that REPLACE deletes.
	ReplaceTriggers *Triggers
	// Sweep removes an expired row, or sorted set, that is in the way. It is nil unless the table can have one.
	Sweep *Sweep
}

// A Check is a CHECK constraint.
type Check struct {
	Name      string
	Condition *Expr
	Columns   []int // that it reads
}

// A Reference is a foreign key with the means to follow it both ways.
type Reference struct {
	catalog.ForeignKey
	Child *catalog.Table
	// ParentKey is the unique index that is referred to, and ChildColumns are in the order
	// of its parts. It is nil if Broken, which says why no row can be checked.
	ParentKey    *catalog.Index
	ChildColumns []int
	Broken       error
	// Parentless says that the parent table is gone at the commit, so that no row has its parent.
	Parentless bool
	// Find gives the key columns, from slot Row on, of each child of the parent
	// key that lies in the slots from Key on.
	Find     Node
	Key, Row Slot
	// FindInSet, where the parent is zsets, is Find for all members of the set in slot Key.
	FindInSet Node
	// Virtual computes those of the key's columns that a stored child lacks.
	Virtual *Generation
	// Target is the child's, if an action changes it, and the triggers are those that this fires.
	Target                         *Target
	UpdateTriggers, DeleteTriggers *Triggers
}

// Insert adds a row for each of Input's, and gives each row that it wrote.
type Insert struct {
	Estimate
	Input    Node
	Target   *Target
	Values   []*Expr // one for each value of a row
	Or       catalog.ConflictAction
	Upserts  []*Upsert
	Triggers *Triggers
	Fires    bool // as in an Update
}

// An Upsert handles a clash in Index, or in any unique index if that is nil.
type Upsert struct {
	Index *catalog.Index
	// Set and Where read two rows, which start at these slots. Without Set, nothing is done.
	Existing, Excluded Slot
	Set                []Assignment
	Where              *Expr
	Triggers           *Triggers
	// Uncounted leaves the rows that are updated out of those that the Insert gives.
	Uncounted bool
}

// An Assignment gives a new value to the column at a position.
type Assignment struct {
	Column int
	Value  *Expr
}

// Update changes each row that Input leaves in Old, and gives the rows as changed.
type Update struct {
	Estimate
	Input    Node
	Target   *Target
	Old      Slot
	Set      []Assignment
	Or       catalog.ConflictAction
	Triggers *Triggers
	// Fires says that the statement may fire a trigger, if only through a foreign key.
	Fires bool
}

// Delete removes each row that Input leaves in Old, and gives the rows that it removed.
type Delete struct {
	Estimate
	Input    Node
	Target   *Target
	Old      Slot
	Triggers *Triggers
}

// Verify checks the foreign keys that a transaction has left for its commit.
type Verify struct {
	Estimate
	References []*Reference
}

// Define changes the schema. It applies the drops and puts, and builds the indexes in Build,
// new or anew. If Fill is set, it then inserts those rows into the one table put.
type Define struct {
	Estimate
	// Sweep, if set, comes before all else.
	Sweep *Sweep
	// Parent is set if other tables refer to DropTable. Then Before deletes its rows, unless
	// the children are left to the commit.
	Parent          *DroppedParent
	Before          Node
	DropTable       *catalog.Table
	DropView        *catalog.View
	DropTrigger     *catalog.Trigger
	PutTables       []*catalog.Table
	CreateFeed      *catalog.Table
	PutDroppedFeeds []catalog.DroppedFeed
	PutViews        []catalog.View
	PutTriggers     []catalog.Trigger
	Added           *AddedColumn
	Build           []*Indexer
	SetNumbers      map[catalog.Number]int64
	Fill            Node
	FillSlots       []Slot

	// Violations gives the rows that break a new constraint. If there is one, the statement fails with Violated.
	Violations Node
	Violated   error

	Label string
}

// An AddedColumn is the last column of the one table that a Define puts.
type AddedColumn struct {
	Target *Target
	// NeedsEmpty, if set, is the error to give if the table has rows.
	NeedsEmpty error
	// Checked says that the column brings a constraint that every row must be tested for.
	Checked bool
}

// Analyze measures tables.
type Analyze struct {
	Estimate
	Tables []*catalog.Table
}

// IntegrityCheck gives a row for each fault of its tables, up to MaxFaults, or else one row, "ok".
type IntegrityCheck struct {
	Estimate
	Targets   []*Target
	MaxFaults int
	Slot      Slot
}

// IndexReport gives the rows of sett_indexes: these indexes, and then those being built.
type IndexReport struct {
	Estimate
	Indexes []*catalog.Index
	Slots   []Slot
	// Measures says that entries or size are read, which takes a walk of each index.
	Measures bool
	// CountsLag says that lag is read, which may take a walk of the expired rows.
	CountsLag bool
}

// A DroppedParent is a dropped table whose children are yet to be checked. Its rows
// can still be read, since nothing reclaims them before the commit.
type DroppedParent struct {
	Table *catalog.Table
	// Children are the other tables' foreign keys to it, as they were at the drop.
	Children []*Reference
	// FormerNames are those that it had earlier in the transaction, oldest first.
	FormerNames []string
}

// OrphanCheck finds the orphans of dropped tables, and does what their foreign keys ask.
type OrphanCheck struct {
	Estimate
	Keys []DroppedKey
}

// A DroppedKey is one foreign key, as it leads to the dropped table and as it leads now.
type DroppedKey struct{ Was, Now *Reference }

// An Indexer is an index with its condition and expressions bound over the row in the slots from Row on.
type Indexer struct {
	Index *catalog.Index
	Row   Slot
	Where *Expr   // nil if every row has an entry
	Exprs []*Expr // one for each part; nil for a column
	// Virtual computes the columns that it needs and a stored row lacks. It is set where entries are made from such rows.
	Virtual *Generation
}
