package catalog

import (
	"fmt"

	"github.com/settdb/sett/catalog/keyspace"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// SetMembers returns the keys of a sorted set's rows.
func SetMembers(key string) kv.Range {
	return kv.PrefixRange(KeyPart{}.Append(layout.Sets.Prefix(), value.Text(key)))
}

// AllowSetStates marks the database as one whose sets must be read through package keyspace. Release 1 refuses it from then on.
func (c *Catalog) AllowSetStates(tx kv.Tx) error {
	edit, err := c.Edit(tx)
	if err != nil {
		return err
	}
	edit.schema.SetStates = true
	return edit.Finish()
}

// CheckSetsMayExpire returns an error if some foreign key could refuse the removal of an expired set.
func (s *Schema) CheckSetsMayExpire() error {
	for _, child := range s.Children(s.TableByID(layout.Sets)) {
		if err := child.CheckSetsMayExpire(); err != nil {
			return err
		}
	}
	return nil
}

// CheckSetsMayExpire is the schema's method for one table's foreign keys.
func (t *Table) CheckSetsMayExpire() error {
	for _, key := range t.ForeignKeys {
		if t.Owner == 0 && SameName(key.Parent, SetsTable) && key.OnDelete != Cascade && key.OnDelete != SetNull {
			return fmt.Errorf("sets cannot expire while table %s refers to %s without ON DELETE CASCADE or SET NULL", t.Name, SetsTable)
		}
	}
	return nil
}

// readerToMeasure returns a reader of the keys that plans are made for.
func readerToMeasure(r kv.Reader, table *Table) (kv.Reader, error) {
	if table.ID == layout.Sets {
		return keyspace.HideDeleted(r)
	}
	return r, nil
}
