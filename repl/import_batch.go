package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/tabular"
)

const (
	// batchValues keeps a statement's plan within the engine's cache, and the processor's.
	batchValues = 500
	batchBytes  = 1 << 20
	// batchesAhead lets reading go on while the engine waits for the disk.
	batchesAhead = 32
)

// A batch is rows that give values to the same columns, and so can share a statement.
type batch struct {
	columns []int // of the table
	values  []any
	lines   []int
	bytes   int
}

func (b *batch) capacity() int { return max(batchValues/max(len(b.columns), 1), 1) }

// load converts rows on one goroutine, and inserts them on this one. into is the start of an INSERT.
func (im *importer) load(ctx context.Context, table *importTable, into string) error {
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	batches := make(chan *batch, batchesAhead)
	var readErr, insertErr error
	go func() {
		defer close(batches)
		b := &batcher{importOptions: im.importOptions, table: table, full: batches}
		readErr = im.readRows(reading, "Importing", b.match, b.add)
		b.flush() // after a fault too, since one of these rows may have an earlier one
	}()
	for b := range batches {
		if insertErr != nil {
			continue
		}
		if insertErr = im.insert(ctx, table, into, b); insertErr != nil {
			stopReading()
		}
	}
	return cmp.Or(insertErr, readErr)
}

// A batcher turns a file's rows into a table's.
type batcher struct {
	*importOptions
	table  *importTable
	names  []string // of the file's columns
	places []int    // in the table, of the file's columns
	// shared lists the file's columns whose place an earlier one has too, as several spellings of a key may.
	shared  []int
	columns []int // those that the latest row has values for
	current *batch
	full    chan<- *batch
}

func (b *batcher) match(header tabular.Header) (err error) {
	b.names, b.shared = header.Names, nil
	b.places, err = b.table.match(header, b.importOptions)
	for i, at := range b.places {
		if at >= 0 && slices.Index(b.places, at) < i {
			b.shared = append(b.shared, i)
		}
	}
	return err
}

// gather moves each cell of a shared place to the first of the file's columns that has that place.
// It returns the places without the others.
func (b *batcher) gather(row tabular.Row) ([]int, error) {
	if len(b.shared) == 0 {
		return b.places, nil
	}
	places := slices.Clone(b.places)
	for _, i := range b.shared {
		first := slices.Index(places, places[i])
		if row.Cells[i].Kind != tabular.Absent {
			if row.Cells[first].Kind != tabular.Absent {
				return nil, fmt.Errorf("the object has two keys for the column %s: rename one, or give the table a column %s_2",
					b.table.columns[places[i]].name, b.names[i])
			}
			row.Cells[first], row.Cells[i] = row.Cells[i], tabular.Cell{}
		}
		places[i] = -1
	}
	return places, nil
}

func (b *batcher) add(row tabular.Row) error {
	places, err := b.gather(row)
	if err != nil {
		return err
	}
	b.columns = b.columns[:0]
	for i, at := range places {
		switch cell := row.Cells[i]; {
		case at < 0 && at != passedOver && cell.Text != "" && !b.ignoreExtra:
			return fmt.Errorf("the table has no column for cell %d, %.40q: --ignore-extra leaves it out", i+1, cell.Text)
		case at >= 0 && !b.table.columns[at].takesDefault(cell):
			b.columns = append(b.columns, at)
		}
	}
	if c := b.current; c == nil || !slices.Equal(c.columns, b.columns) || len(c.lines) == c.capacity() || c.bytes > batchBytes {
		b.flush()
		b.current = &batch{columns: slices.Clone(b.columns), values: make([]any, 0, batchValues)}
	}
	c := b.current
	for i, at := range places {
		if cell := row.Cells[i]; at >= 0 && !b.table.columns[at].takesDefault(cell) {
			v, err := b.table.columns[at].convert(cell, b.notation)
			if err != nil {
				return err
			}
			c.values = append(c.values, v)
		}
		c.bytes += len(row.Cells[i].Text)
	}
	c.lines = append(c.lines, row.Line)
	return nil
}

func (b *batcher) flush() {
	if b.current != nil {
		b.full <- b.current
		b.current = nil
	}
}

// insert tries a full batch in one statement. It takes the rows one by one if they
// are too few to be worth a plan of their own, or to find the line of one that is refused.
func (im *importer) insert(ctx context.Context, table *importTable, into string, b *batch) error {
	conn := im.shell.conn
	exec := func(statement string, values []any) error {
		result, err := conn.Exec(ctx, statement, values...)
		im.added += result.RowsAffected
		return err
	}
	width := len(b.columns)
	if rows := len(b.lines); rows > 1 && rows == b.capacity() && width > 0 {
		// The savepoint is for ON CONFLICT FAIL, which keeps a statement's earlier rows.
		err := atomically(ctx, conn, func(context.Context) error {
			return exec(table.insertion(into, b.columns, rows), b.values[:rows*width])
		})
		switch {
		case err == nil || errors.Is(err, context.Canceled):
			return err
		case !conn.InTransaction(): // ON CONFLICT ROLLBACK, or a failure of the store
			return fmt.Errorf("lines %d to %d: %w", b.lines[0], b.lines[rows-1], err)
		}
	}
	statement := table.insertion(into, b.columns, 1)
	for i, line := range b.lines {
		if err := exec(statement, b.values[i*width:(i+1)*width]); err != nil {
			return tabular.Errorf(line, "%w", err)
		}
	}
	return nil
}

func (t *importTable) insertion(into string, columns []int, rows int) string {
	if len(columns) == 0 {
		return into + " DEFAULT VALUES"
	}
	names := make([]string, len(columns))
	for i, at := range columns {
		names[i] = quoteName(t.columns[at].name)
	}
	row := ",(?" + strings.Repeat(",?", len(columns)-1) + ")"
	return into + " (" + strings.Join(names, ", ") + ") VALUES " + strings.Repeat(row, rows)[1:]
}
