package catalog

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/settdb/sett/kv"
)

// An Edit changes definitions inside a transaction. The changes take effect at
// Finish, and then commit or roll back with the transaction.
type Edit struct {
	catalog *Catalog
	tx      kv.Tx
	schema  *Schema
}

// Edit starts from the schema that tx sees.
func (c *Catalog) Edit(tx kv.Tx) (*Edit, error) {
	schema, err := c.Schema(tx)
	if err != nil {
		return nil, err
	}
	return &Edit{catalog: c, tx: tx, schema: schema.clone()}, nil
}

// Finish makes the edited schema the transaction's.
func (e *Edit) Finish() error {
	h := header{Format: FormatVersion, LastSpace: Space(e.catalog.lastSpace.Load()), UserVersion: e.schema.UserVersion}
	if err := putRecord(e.tx, spaceHeader.prefix(), h); err != nil {
		return err
	}
	e.schema.Version = e.tx.NewEpoch()
	e.schema.findOwners()
	e.catalog.schemas.Add(e.schema.Version, e.schema)
	return nil
}

// SetUserVersion stores the number that PRAGMA user_version reads.
func (e *Edit) SetUserVersion(version int64) { e.schema.UserVersion = version }

// PutTable stores a copy of a table's definition, in place of the one with its ID,
// and returns the copy. A table or index without a space gets a new, empty one;
// an index that the definition no longer has is dropped.
func (e *Edit) PutTable(table *Table) (*Table, error) {
	table = table.Clone()
	if old := e.schema.TableByID(table.ID); old != nil {
		e.schema.removeTable(old)
		for _, index := range old.Indexes {
			if slices.ContainsFunc(table.Indexes, func(kept *Index) bool { return kept.Space == index.Space }) {
				continue
			}
			if err := e.retire(index.Space); err != nil {
				return nil, err
			}
		}
	}
	if err := e.admit(&table.ID, table.Name, table.SQL); err != nil {
		return nil, err
	}
	for _, index := range table.Indexes {
		if err := e.admit(&index.Space, index.Name, index.SQL); err != nil {
			return nil, err
		}
	}
	if err := table.Link(); err != nil {
		return nil, err
	}
	e.schema.addTable(table)
	return table, putRecord(e.tx, spaceObjects.keyOf(table.ID), definition{Table: table})
}

// PutView stores a view, in place of the one with its name.
func (e *Edit) PutView(view View) error {
	if err := e.admit(&view.ID, view.Name, view.SQL); err != nil {
		return err
	}
	e.schema.addView(&view)
	return putRecord(e.tx, spaceObjects.keyOf(view.ID), definition{View: &view})
}

// admit gives a new object its number, if JSON can hold its definition unchanged.
func (e *Edit) admit(id *Space, name, sql string) error {
	if !utf8.ValidString(sql) {
		return fmt.Errorf("the definition of %q is not valid UTF-8", name)
	}
	if *id == 0 {
		*id = Space(e.catalog.lastSpace.Add(1))
	}
	return nil
}

// DropTable removes a table with its indexes. Their keys go later, in the background.
func (e *Edit) DropTable(table *Table) error {
	e.schema.removeTable(table)
	for _, index := range table.AllIndexes() {
		if err := e.retire(index.Space); err != nil {
			return err
		}
	}
	return e.tx.Delete(spaceObjects.keyOf(table.ID))
}

// DropView removes a view.
func (e *Edit) DropView(view *View) error {
	delete(e.schema.objects, view.nameOf(view.Name))
	return e.tx.Delete(spaceObjects.keyOf(view.ID))
}

func (e *Edit) retire(space Space) error { return putRecord(e.tx, spaceRetired.keyOf(space), space) }

func (e *Edit) dropOwnedBy(session Session) (err error) {
	for name, o := range e.schema.objects {
		switch {
		case name.owner != session:
		case o.table != nil:
			err = e.DropTable(o.table)
		case o.view != nil:
			err = e.DropView(o.view)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
