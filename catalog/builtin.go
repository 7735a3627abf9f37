package catalog

import (
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/internal/value"
)

// The tables that every database has.
const (
	// SetsTable holds the members of all sorted sets.
	SetsTable = "zsets"
	// SequenceTable holds the highest key that each AUTOINCREMENT table has had.
	SequenceTable = "sqlite_sequence"
)

// IsBuiltin reports whether every database has this table.
func (t *Table) IsBuiltin() bool { return t.ID != 0 && t.ID < layout.FirstUserSpace }

// IsSystem reports whether this is a built-in table in which Sett keeps its own books. Such a
// table gathers no statistics, and sett_indexes leaves it out.
func (t *Table) IsSystem() bool { return t.IsBuiltin() && t.ID != layout.Sets }

// IsWrittenDirectly reports whether the executor changes this table's rows without a
// plan for it. No trigger or change feed would see those changes.
func (t *Table) IsWrittenDirectly() bool { return t.ID == layout.Sequence || t.ID == layout.Jobs }

// SetPrefix returns the start of the keys that hold a sorted set in the order of its scores.
func SetPrefix(key string) []byte {
	return KeyPart{}.Append(layout.SetsByScore.Prefix(), value.Text(key))
}

func builtinTables() []*Table {
	return append([]*Table{{
		Object: Object{
			Name: SetsTable, ID: layout.Sets,
			SQL: sqltext.SetsTable,
		},
		Columns: []Column{
			{ID: 1, Name: "key", Type: "TEXT", NotNull: true},
			{ID: 2, Name: "member", Type: "TEXT", NotNull: true},
			{ID: 3, Name: "score", Type: "REAL", NotNull: true},
		},
		Key:    []KeyPart{{Column: 0}, {Column: 1}},
		Strict: true,
		Indexes: []*Index{{
			Name: "zsets_by_score", Space: layout.SetsByScore, Origin: OriginCreateIndex,
			Parts: []KeyPart{{Column: 0}, {Column: 2}}, Ranked: true,
			SQL: sqltext.SetsIndex,
		}},
	}, {
		Object:  Object{Name: SequenceTable, ID: layout.Sequence, SQL: "CREATE TABLE sqlite_sequence(name,seq)"},
		Columns: []Column{{ID: 1, Name: "name", NotNull: true}, {ID: 2, Name: "seq"}},
		Key:     []KeyPart{{Column: 0}},
		// A dump inserts a table's row here after the table's own rows have made one.
		KeyOnConflict: ConflictReplace,
	}}, queueTables()...)
}
