package catalog

// A ConflictAction says what becomes of a statement when one of its rows breaks a constraint. It comes
// from INSERT OR ..., UPDATE OR ... or the constraint's ON CONFLICT clause, and is stored as that keyword.
type ConflictAction string

// The conflict actions.
const (
	// ConflictDefault means that none was given. The constraint's own applies, or else ConflictAbort.
	ConflictDefault  ConflictAction = ""
	ConflictAbort    ConflictAction = "ABORT"    // fail, and undo the statement
	ConflictFail     ConflictAction = "FAIL"     // fail, and keep the statement's earlier rows
	ConflictRollback ConflictAction = "ROLLBACK" // fail, and undo the transaction
	ConflictIgnore   ConflictAction = "IGNORE"   // skip the row
	ConflictReplace  ConflictAction = "REPLACE"  // delete the rows in its way, or use the default in place of NULL
)

// A ReferenceAction says what becomes of a row when the parent that its foreign key refers to
// is deleted, or changes its key. It is stored as its keywords.
type ReferenceAction string

// The reference actions. The empty one means NoAction.
const (
	NoAction   ReferenceAction = "NO ACTION" // fail if the row still lacks a parent when the key is checked
	Restrict   ReferenceAction = "RESTRICT"  // fail at once
	Cascade    ReferenceAction = "CASCADE"
	SetNull    ReferenceAction = "SET NULL"
	SetDefault ReferenceAction = "SET DEFAULT"
)

// ChangesChild reports whether the action writes to the referring table.
func (a ReferenceAction) ChangesChild() bool { return a == Cascade || a == SetNull || a == SetDefault }
