package repl

import (
	"cmp"
	"context"
	"strconv"

	"github.com/settdb/sett/parser"
)

// writeSetDeadlines follows the rows of zsets. The times are absolute, so a set does not live longer for having been dumped.
func (d *dumper) writeSetDeadlines(ctx context.Context) error {
	sets, err := d.conn.Query(ctx, "KEYS *")
	if err != nil {
		return err
	}
	for row, err := range sets.All() {
		var set string
		var deadline int64
		if err := cmp.Or(err, row.Scan(&set)); err != nil {
			return err
		}
		if err = d.conn.QueryRow(ctx, "PEXPIRETIME ?", set).Scan(&deadline); err == nil && deadline > 0 {
			command := parser.Command{Name: "PEXPIREAT", Args: []parser.Word{{Text: set}, {Text: strconv.FormatInt(deadline, 10)}}}
			err = d.out.writeLine(command.String() + ";")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
