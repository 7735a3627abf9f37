package repl

import (
	"context"
	"errors"

	"github.com/settdb/sett"
)

// writeSettled dumps the database as it will be once its expired rows are removed, with all that their cascades,
// triggers and feeds will then have done. It leaves the open transaction's own rows as they were.
func (d *dumper) writeSettled(ctx context.Context) (err error) {
	if _, err := d.conn.Exec(ctx, "SAVEPOINT dump"); err != nil {
		return err
	}
	defer func() {
		_, undoErr := d.conn.Exec(context.WithoutCancel(ctx), "ROLLBACK TO dump; RELEASE dump")
		err = errors.Join(err, undoErr)
	}()
	_, err = d.conn.Exec(ctx, "PRAGMA remove_expired")
	if errors.Is(err, sett.ErrReadOnly) || errors.Is(err, sett.ErrFull) { // when a dump may be the only way to save the data
		err = d.out.writeLine("-- Expired rows are left out, but what their removal would do to other tables is not done.")
	}
	if err != nil {
		return err
	}
	return d.write(ctx)
}
