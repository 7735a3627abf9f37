package catalog

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// An Edit changes definitions inside a transaction. The changes take effect at
// Finish, and then commit or roll back with the transaction.
type Edit struct {
	catalog *Catalog
	tx      kv.Tx
	schema  *Schema
	format  int  // the version that the definitions stored so far need
	changed bool // some lasting definition has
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
	if err := e.putHeader(); err != nil {
		return err
	}
	e.schema.Version = e.tx.NewEpoch()
	e.catalog.schemas.Add(e.schema.Version, e.schema)
	return nil
}

func (e *Edit) putHeader() error {
	n := e.schema.Numbers
	return e.writeHeader(header{
		LastSpace: Space(e.catalog.lastSpace.Load()), UserVersion: n[UserVersion], ApplicationID: n[ApplicationID], SchemaVersion: &n[SchemaVersion],
		SetStates: e.schema.SetStates,
	})
}

// SchemaKey returns the key that every change of the schema writes.
func SchemaKey() []byte { return layout.Header.Prefix() }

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
			if err := e.retire(index); err != nil {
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
		if index.Async && index.OutboxSpace == 0 {
			index.OutboxSpace = e.newSpace()
		}
	}
	if err := table.Link(); err != nil {
		return nil, err
	}
	e.schema.addTable(table)
	e.noteChange(table.Owner)
	return table, e.put(table.ID, definition{Table: table})
}

// PutView stores a view, in place of the one with its name.
func (e *Edit) PutView(view View) error {
	if err := e.admit(&view.ID, view.Name, view.SQL); err != nil {
		return err
	}
	e.schema.addView(&view)
	e.noteChange(view.Owner)
	return e.put(view.ID, definition{View: &view})
}

// admit gives a new object its number, if JSON can hold its definition unchanged.
func (e *Edit) admit(id *Space, name, sql string) error {
	if !utf8.ValidString(sql) {
		return fmt.Errorf("the definition of %q is not valid UTF-8", name)
	}
	if *id == 0 {
		*id = e.newSpace()
	}
	return nil
}

func (e *Edit) newSpace() Space { return Space(e.catalog.lastSpace.Add(1)) }

// DropTable removes a table with its indexes, feeds and triggers. Their keys go later, in the background.
func (e *Edit) DropTable(table *Table) error {
	for _, feed := range e.schema.Feeds(table) {
		if err := e.DropTable(feed); err != nil {
			return err
		}
	}
	if err := e.dropTriggersOn(table.ID); err != nil {
		return err
	}
	e.schema.removeTable(table)
	e.noteChange(table.Owner)
	for _, index := range table.AllIndexes() {
		if err := e.retire(index); err != nil {
			return err
		}
	}
	if table.Source != 0 {
		return e.rememberFeed(table)
	}
	return e.tx.Delete(layout.Objects.KeyOf(table.ID))
}

// DropView removes a view with its triggers.
func (e *Edit) DropView(view *View) error {
	if err := e.dropTriggersOn(view.ID); err != nil {
		return err
	}
	e.schema.removeView(view)
	e.noteChange(view.Owner)
	return e.tx.Delete(layout.Objects.KeyOf(view.ID))
}

func (e *Edit) retire(index *Index) error {
	if index.Async {
		if err := retire(e.tx, index.OutboxSpace); err != nil {
			return err
		}
	}
	return retire(e.tx, index.Space)
}

func (e *Edit) dropOwnedBy(session Session) (err error) {
	for o := range e.schema.objects.Under(numberKey(session)) {
		switch {
		case o.table != nil && o.table.Source == 0: // a feed goes with its table
			err = e.DropTable(o.table)
		case o.view != nil:
			err = e.DropView(o.view)
		case o.trigger != nil:
			err = e.DropTrigger(o.trigger)
		}
		if err != nil {
			return err
		}
	}
	for dropped := range e.schema.droppedFeeds.Under(numberKey(session)) {
		if err := e.forget(dropped); err != nil {
			return err
		}
	}
	return nil
}
