package repl

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett"
	"github.com/settdb/sett/parser"
)

// A dumper writes one state of the database as SQL.
type dumper struct {
	conn     *sett.Conn
	out      *output
	patterns []string
	dataOnly bool
	keys     keyRules
}

// A schemaEntry is a row of sqlite_schema.
type schemaEntry struct{ kind, name, sql string }

func (s *shell) dump(ctx context.Context, args []string) (err error) {
	d := &dumper{conn: s.conn, out: s.out}
	flags := flag.NewFlagSet(".dump", flag.ContinueOnError)
	flags.BoolVar(&d.dataOnly, "data-only", false, "")
	flags.Bool("preserve-rowids", true, "") // sqlite3's name for what is always done
	if d.patterns, err = parseFlags(flags, args); err != nil {
		return err
	}
	if !s.conn.InTransaction() {
		if _, err := s.conn.Exec(ctx, "BEGIN READ ONLY"); err != nil {
			return err
		}
		defer func() {
			_, endErr := s.conn.Exec(context.WithoutCancel(ctx), "ROLLBACK")
			err = errors.Join(err, endErr)
		}()
	}
	return d.writeSettled(ctx)
}

// write ends with COMMIT, so a dump that was cut short restores nothing.
func (d *dumper) write(ctx context.Context) error {
	entries, err := d.chosenEntries(ctx)
	if err != nil {
		return err
	}
	if err := d.readKeyRules(ctx); err != nil {
		return err
	}
	if err := d.out.writeLine("PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;"); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := d.writeEntry(ctx, entry); err != nil {
			return fmt.Errorf("dumping %s %s: %w", entry.kind, entry.name, err)
		}
	}
	if err := d.endKeyRules(); err != nil {
		return err
	}
	if len(d.patterns) == 0 && !d.dataOnly {
		if err := d.writePragmas(ctx); err != nil {
			return err
		}
	}
	return d.out.writeLine("COMMIT;\nPRAGMA foreign_keys=ON;")
}

// writePragmas restores what belongs to the database as a whole, where that differs from a new one's.
func (d *dumper) writePragmas(ctx context.Context) error {
	var version, application int64
	var droppedFeeds string
	if err := errors.Join(
		d.conn.QueryRow(ctx, "PRAGMA user_version").Scan(&version),
		d.conn.QueryRow(ctx, "PRAGMA application_id").Scan(&application),
		d.conn.QueryRow(ctx, "PRAGMA dropped_changefeeds").Scan(&droppedFeeds),
	); err != nil {
		return err
	}
	var lines []string
	if version != 0 {
		lines = append(lines, fmt.Sprintf("PRAGMA user_version=%d;", version))
	}
	if application != 0 {
		lines = append(lines, fmt.Sprintf("PRAGMA application_id=%d;", application))
	}
	if droppedFeeds != "{}" {
		lines = append(lines, "PRAGMA dropped_changefeeds="+quoteJSON(droppedFeeds)+";")
	}
	return d.out.writeLines(lines)
}

// chosenEntries puts indexes after the rows, where they are quicker to build, and
// change feeds and triggers too, which would otherwise see the restoring. Expiring
// indexes come last of all, so that those do see the removal of rows which have expired by then.
func (d *dumper) chosenEntries(ctx context.Context) ([]schemaEntry, error) {
	const entries = `SELECT type, name, tbl_name, rootpage, sql FROM sqlite_schema WHERE sql IS NOT NULL AND name <> 'sqlite_sequence'
		UNION ALL SELECT 'table', column1, 'zsets', column2, ''
		FROM (VALUES ('zsets', 0), ('sqlite_jobs', 1), ('sqlite_dead_jobs', 2), ('sqlite_queues', 3))`
	var conditions []string
	var args []any
	for _, pattern := range d.patterns {
		var matches bool
		const anyMatch = `SELECT count(*) > 0 FROM (` + entries + `) WHERE tbl_name LIKE ? ESCAPE '\'`
		if err := d.conn.QueryRow(ctx, anyMatch, pattern).Scan(&matches); err != nil {
			return nil, err
		} else if !matches {
			return nil, fmt.Errorf("no table or view is LIKE %s", quoteText(pattern))
		}
		conditions, args = append(conditions, `tbl_name LIKE ? ESCAPE '\'`), append(args, pattern)
	}
	rows, err := d.conn.Query(ctx, "SELECT type, name, sql FROM ("+entries+") WHERE "+cmp.Or(strings.Join(conditions, " OR "), "true")+
		" ORDER BY type = 'index' AND name IN (SELECT name FROM sett_indexes WHERE kind GLOB '*expiring*'), type <> 'table', type <> 'index', type <> 'view', type = 'trigger', rootpage", args...)
	if err != nil {
		return nil, err
	}
	var chosen []schemaEntry
	for row, err := range rows.All() {
		var e schemaEntry
		if err := cmp.Or(err, row.Scan(&e.kind, &e.name, &e.sql)); err != nil {
			return nil, err
		}
		chosen = append(chosen, e)
	}
	return chosen, nil
}

func (d *dumper) writeEntry(ctx context.Context, e schemaEntry) error {
	if e.sql == "" { // the sorted sets and queues, whose tables are built in
		if err := d.writeRows(ctx, e.name, false); err != nil || e.name != "zsets" {
			return err
		}
		return d.writeSetDeadlines(ctx)
	}
	if !d.dataOnly {
		if err := d.writeKeyRulesOf(e); err != nil {
			return err
		}
		if err := d.out.writeLine(e.sql + ";"); err != nil {
			return err
		}
	}
	switch {
	case e.kind == "table":
		return d.writeTable(ctx, e)
	case e.kind == "changefeed" && !d.dataOnly:
		return d.writeEvents(ctx, e.name)
	}
	return nil
}

func (d *dumper) writeTable(ctx context.Context, e schemaEntry) error {
	parsed, err := parser.Parse(e.sql)
	if err != nil {
		return err
	}
	var hasKey, autoincrement bool
	parser.Visit(parsed.Statement, func(key *parser.KeyConstraint) {
		hasKey, autoincrement = hasKey || key.Primary, autoincrement || key.Autoincrement
	})
	table, ok := parsed.Statement.(*parser.CreateTable)
	if !ok {
		return errors.New("its definition is not a table's")
	}
	isHeap := !hasKey || slices.Contains(table.Options, "HEAP") || d.keys.sqlite[e.name] && !slices.Contains(table.Options, "WITHOUT ROWID")
	// Rows alone may be added to others, whose rowids they must not claim.
	if err := d.writeRows(ctx, e.name, isHeap && !d.dataOnly, generatedColumns(table)...); err != nil || !autoincrement || d.dataOnly {
		return err
	}
	return d.writeSequence(ctx, e.name)
}

// writeSequence replaces the row that the table's own rows have just made in sqlite_sequence.
func (d *dumper) writeSequence(ctx context.Context, table string) error {
	lines := []string{"DELETE FROM sqlite_sequence WHERE name=" + quoteText(table) + ";"}
	var highest any
	switch err := d.conn.QueryRow(ctx, "SELECT seq FROM sqlite_sequence WHERE name = ?", table).Scan(&highest); {
	case err == nil:
		lines = append(lines, "INSERT INTO sqlite_sequence VALUES("+literals([]any{table, highest})+");")
	case !errors.Is(err, sett.ErrNoRows):
		return err
	}
	return d.out.writeLines(lines)
}

// generatedColumns returns the positions of the columns that take no value from an INSERT.
func generatedColumns(table *parser.CreateTable) (positions []int) {
	for i, column := range table.Columns {
		if slices.ContainsFunc(column.Constraints, func(c parser.Constraint) bool { return c.Generated != nil }) {
			positions = append(positions, i)
		}
	}
	return positions
}

// writeRows leaves out the columns at some positions. It names a row's rowid only where counting on from the last would give another.
func (d *dumper) writeRows(ctx context.Context, table string, keepRowids bool, omitted ...int) error {
	from := " FROM main." + quoteName(table) + " NOT INDEXED"
	described, err := d.conn.Query(ctx, "SELECT *"+from+" LIMIT 0")
	if err != nil {
		return err
	}
	columns := described.Columns()
	_ = described.Close()
	var names []string
	for i, column := range columns {
		if !slices.Contains(omitted, i) {
			names = append(names, quoteName(column.Name))
		}
	}
	rowid := rowidName(columns)
	if keepRowids = keepRowids && rowid != ""; keepRowids {
		from = ", " + rowid + from + " ORDER BY " + rowid
	}
	rows, err := d.conn.Query(ctx, "SELECT "+strings.Join(names, ",")+from)
	if err != nil {
		return err
	}
	plain := "INSERT INTO " + quoteName(table) + " VALUES("
	numbered := "INSERT INTO " + quoteName(table) + "(" + strings.Join(names, ",") + "," + rowid + ") VALUES("
	var previous int64
	for row, err := range rows.All() {
		if err != nil {
			return err
		}
		start, values := plain, row.Values()
		if keepRowids {
			id, _ := values[len(names)].(int64)
			if id == previous+1 {
				values = values[:len(names)]
			} else {
				start = numbered
			}
			previous = id
		}
		if err := d.out.writeLine(start + literals(values) + ");"); err != nil {
			return err
		}
	}
	return nil
}

// rowidName returns a name of the rowid that no column has taken, if there is one.
func rowidName(columns []sett.Column) string {
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !slices.ContainsFunc(columns, func(c sett.Column) bool { return strings.EqualFold(c.Name, name) }) {
			return name
		}
	}
	return ""
}

// writeEvents restores the changes that wait in a feed, and the number that its next one takes.
func (d *dumper) writeEvents(ctx context.Context, feed string) error {
	var last, lastWaiting int64
	name := quoteName(feed)
	query := "SELECT max(last_seq), ifnull((SELECT max(seq) FROM main." + name + "), 0) FROM sett_indexes WHERE name = ?"
	if err := d.conn.QueryRow(ctx, query, feed).Scan(&last, &lastWaiting); err != nil || last == 0 {
		return err
	}
	if err := d.out.writeLine("PRAGMA writable_schema=ON;"); err != nil {
		return err
	}
	if err := d.writeRows(ctx, feed, false); err != nil {
		return err
	}
	end := "PRAGMA writable_schema=OFF;"
	if last > lastWaiting {
		end = fmt.Sprintf("INSERT INTO %s VALUES(%d,'acknowledged',NULL,NULL);\nDELETE FROM %[1]s WHERE seq=%[2]d;\n%s", name, last, end)
	}
	return d.out.writeLine(end)
}
