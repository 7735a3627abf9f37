package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/tabular"
	"github.com/settdb/sett/repl/redisclient"
)

// An importer copies one file into one table.
type importer struct {
	*importOptions
	shell  *shell
	source *os.File
	header tabular.Header
	added  int64
	notes  []string // on what a user may not expect
	doubt  string   // the first that the reader had
}

func (s *shell) importFile(ctx context.Context, args []string) error {
	opts, err := parseImportArgs(args)
	if err != nil {
		return err
	}
	if redisclient.IsURL(opts.file) {
		return s.importRedis(ctx, opts)
	}
	file, err := os.Open(opts.file)
	if err != nil {
		return err
	}
	defer file.Close()
	im := &importer{importOptions: opts, shell: s, source: file}
	if err := atomically(ctx, s.conn, im.run); err != nil {
		return fmt.Errorf("%s: %w", opts.file, err)
	}
	if im.header.Titles > 0 {
		fmt.Fprintf(s.stderr, "Note: the header is line %d, and the text above it is left out; --skip chooses another line\n", im.header.Line)
	}
	if im.doubt != "" {
		im.notes = append(im.notes, im.doubt)
	}
	for _, note := range im.notes {
		fmt.Fprintln(s.stderr, "Note:", escape(note))
	}
	if isTerminal(s.stderr) {
		fmt.Fprintf(s.stderr, "Imported %s %s into %s.\n", humanize.Comma(im.added), english.PluralWord(int(im.added), "row", ""), escape(opts.table))
	}
	return nil
}

// atomically undoes all that work did if it fails, and leaves an open transaction open.
func atomically(ctx context.Context, conn *sett.Conn, work func(context.Context) error) error {
	undo := "ROLLBACK"
	if conn.InTransaction() {
		undo = "ROLLBACK TO import; RELEASE import"
	}
	if _, err := conn.Exec(ctx, "SAVEPOINT import"); err != nil {
		return err
	}
	err := work(ctx)
	if err == nil {
		_, err = conn.Exec(ctx, "RELEASE import")
	}
	if err != nil && conn.InTransaction() {
		_, undoErr := conn.Exec(context.WithoutCancel(ctx), undo)
		err = errors.Join(err, undoErr)
	}
	return err
}

func (im *importer) run(ctx context.Context) error {
	table, err := im.describeTable(ctx)
	if err != nil {
		return err
	}
	if len(table.columns) == 0 {
		release, err := im.makeRereadable(ctx)
		if err != nil {
			return err
		}
		defer release()
		if table, err = im.createTable(ctx); err != nil {
			return err
		}
	}
	for _, name := range im.textColumns {
		if name != "*" && table.find(name) < 0 {
			return fmt.Errorf("--text: %w", table.unknownColumn(name))
		}
	}
	if table.refersToItself {
		return im.loadAtOnce(ctx, table)
	}
	return im.load(ctx, table, "INSERT "+im.resolution+" INTO "+quoteName(im.table))
}

// loadAtOnce lets a row come before its parent. Foreign keys are checked when a statement
// ends, so the rows gather in a temporary table, and one statement moves them all.
func (im *importer) loadAtOnce(ctx context.Context, table *importTable) error {
	gathered := "temp." + quoteName("rows for "+im.table)
	var definitions []string
	for _, c := range table.columns {
		definitions = append(definitions, fmt.Sprintf("%s DEFAULT (%s)", quoteName(c.name), cmp.Or(c.defaultSQL, "NULL")))
	}
	conn := im.shell.conn
	if _, err := conn.Exec(ctx, "CREATE TABLE "+gathered+" ("+strings.Join(definitions, ", ")+")"); err != nil {
		return err
	}
	if err := im.load(ctx, table, "INSERT INTO "+gathered); err != nil {
		return err
	}
	result, err := conn.Exec(ctx, "INSERT "+im.resolution+" INTO "+quoteName(im.table)+" SELECT * FROM "+gathered)
	if err != nil {
		return err
	}
	im.added = result.RowsAffected
	_, err = conn.Exec(ctx, "DROP TABLE "+gathered)
	return err
}

// makeRereadable copies a pipe to a temporary file, since a new table takes two readings.
func (im *importer) makeRereadable(ctx context.Context) (release func(), _ error) {
	if info, err := im.source.Stat(); err != nil || info.Mode().IsRegular() || info.IsDir() {
		return func() {}, err
	}
	copied, err := os.CreateTemp("", "sett-import-")
	if err != nil {
		return nil, err
	}
	release = func() { _, _ = copied.Close(), os.Remove(copied.Name()) }
	err = im.shell.watch(ctx, "Receiving "+filepath.Base(im.file), im.source, func(r io.Reader) error {
		_, err := io.Copy(copied, r)
		return err
	})
	if err == nil {
		_, err = copied.Seek(0, io.SeekStart)
	}
	if err != nil {
		release()
		return nil, err
	}
	im.source = copied
	return release, nil
}

// readRows gives onNames the header, again whenever it grows, and onRow each row.
func (im *importer) readRows(ctx context.Context, verb string, onNames func(tabular.Header) error, onRow func(tabular.Row) error) error {
	return im.shell.watch(ctx, verb+" "+filepath.Base(im.file), im.source, func(text io.Reader) error {
		r, err := tabular.NewReader(text, im.Options)
		if err != nil {
			return err
		}
		im.header = r.Header()
		if err := onNames(im.header); err != nil {
			return tabular.Errorf(max(im.header.Line, 1), "%w", err)
		}
		for {
			row, err := r.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			im.doubt = cmp.Or(im.doubt, row.Doubt)
			if len(row.Cells) > len(im.header.Names) {
				im.header = r.Header()
				err = onNames(im.header)
			}
			if err == nil {
				im.markNulls(row)
				err = onRow(row)
			}
			if err != nil {
				return tabular.Errorf(row.Line, "%w", err)
			}
		}
	})
}

func (o *importOptions) markNulls(row tabular.Row) {
	for i := 0; len(o.nulls) > 0 && i < len(row.Cells); i++ {
		if cell := row.Cells[i]; cell.Kind != tabular.Absent && slices.Contains(o.nulls, cell.Text) {
			row.Cells[i] = tabular.Cell{Kind: tabular.Null}
		}
	}
}
