package catalog

import (
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// FindLeftovers looks at a store that has just been opened, where every temporary object and every build
// belongs to a process that has ended. It reports whether CleanUp has work to do, and for which owners.
func FindLeftovers(r kv.Reader, schema *Schema) (owners []Session, due bool, _ error) {
	h, err := readHeader(r)
	if err != nil {
		return nil, false, err
	}
	owners = schema.owners()
	building, err := readRecords[Space](r, layout.Building)
	return owners, len(owners) > 0 || len(building) > 0 || h.Format == 0, err
}

// CleanUp drops the temporary objects of these owners, and retires the spaces of the builds that
// were given up. In a new store, it writes the header.
func (c *Catalog) CleanUp(tx kv.Tx, owners []Session) error {
	if err := c.retireAbandoned(tx); err != nil {
		return err
	}
	if h, err := readHeader(tx); err != nil || h.Format != 0 && len(owners) == 0 {
		return err
	}
	edit, err := c.Edit(tx)
	if err != nil {
		return err
	}
	for _, owner := range owners {
		if err := edit.dropOwnedBy(owner); err != nil {
			return err
		}
	}
	return edit.Finish()
}
