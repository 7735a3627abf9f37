package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/tabular"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// An importTable is what an import must know of its table. It has no columns if there is no such table.
type importTable struct {
	columns        []importColumn
	generated      []string // the names of the columns that take no values
	refersToItself bool
	// keyColumns names the column of each JSON key, if the table was made for the file.
	keyColumns []string
}

type importColumn struct {
	name, declared string
	affinity       value.Affinity
	notNull, isKey bool
	defaultSQL     string
	keepsText      bool
}

func (im *importer) describeTable(ctx context.Context) (*importTable, error) {
	t := &importTable{}
	conn := im.shell.conn
	rows, err := conn.Query(ctx, `SELECT name, upper(type), "notnull", pk > 0, ifnull(dflt_value, ''), hidden > 0 FROM pragma_table_xinfo(?)`, im.table)
	if err != nil {
		return nil, err
	}
	for row, err := range rows.All() {
		var c importColumn
		var isGenerated bool
		if err := cmp.Or(err, row.Scan(&c.name, &c.declared, &c.notNull, &c.isKey, &c.defaultSQL, &isGenerated)); err != nil {
			return nil, err
		}
		if isGenerated {
			t.generated = append(t.generated, c.name)
			continue
		}
		c.defaultSQL = asExpression(c.defaultSQL)
		if c.affinity = value.AffinityOf(c.declared); c.declared == "ANY" {
			c.affinity = value.AffinityBlob
		}
		c.keepsText = c.affinity == value.AffinityText || im.keepsText(c.name)
		t.columns = append(t.columns, c)
	}
	const selfReferences = `SELECT count(*) > 0 FROM pragma_foreign_key_list(?1) WHERE "table" = ?1 COLLATE NOCASE`
	return t, conn.QueryRow(ctx, selfReferences, im.table).Scan(&t.refersToItself)
}

// asExpression makes a string of a default that was written as a bare or quoted name, which is what it means.
func asExpression(written string) string {
	e, _ := parser.ParseExpr(written) // what is no expression is no name either
	ref, isName := e.(*parser.ColumnRef)
	if !isName || strings.EqualFold(written, "true") || strings.EqualFold(written, "false") {
		return written
	}
	return quoteText(string(ref.Column))
}

// find returns a column's position, or -1. SQL tells É from é, so a table may have both.
func (t *importTable) find(name string) int {
	folded := value.NoCase.Fold(name)
	if at := slices.IndexFunc(t.columns, func(c importColumn) bool { return value.NoCase.Fold(c.name) == folded }); at >= 0 {
		return at
	}
	return slices.IndexFunc(t.columns, func(c importColumn) bool { return strings.EqualFold(strings.TrimSpace(c.name), name) })
}

func (t *importTable) unknownColumn(name string) error {
	var known []string
	for _, c := range t.columns {
		known = append(known, c.name)
	}
	return sqlerr.Unknown("column", name, known)
}

func (t *importTable) extraColumn(name string) error {
	return fmt.Errorf("%w; --ignore-extra leaves out what the table has no column for", t.unknownColumn(name))
}

func (t *importTable) isGenerated(name string) bool {
	return slices.ContainsFunc(t.generated, func(column string) bool { return strings.EqualFold(column, name) })
}

// passedOver is the place of a file's column that names a generated one, as an export of the table does.
const passedOver = -2

// match returns the position in the table of each of the file's columns, passedOver, or else -1.
func (t *importTable) match(header tabular.Header, o *importOptions) ([]int, error) {
	if header.Keyed {
		return t.matchKeys(header.Names, o)
	}
	if o.NoHeader {
		return t.matchInOrder(len(header.Names), o)
	}
	var places []int
	var extra error
	for i, name := range columnNames(header.Names) {
		at, written := t.find(name), header.Names[i]
		switch {
		case at >= 0 && !slices.Contains(places, at):
		case at < 0 && t.isGenerated(name):
			at = passedOver
		case written != "" && t.find(written) >= 0:
			return nil, fmt.Errorf("the header names the column %s twice: rename one", written)
		case written != "" && extra == nil:
			extra = t.extraColumn(name)
		}
		places = append(places, at)
	}
	switch {
	case len(places) > 0 && slices.Max(places) < 0:
		return nil, errors.New("this row names no column of the table: --no-header reads it as data, and --skip N passes over N lines")
	case o.ignoreExtra:
		return places, nil
	}
	return places, extra
}

func (t *importTable) matchInOrder(width int, o *importOptions) ([]int, error) {
	if 0 < width && width < len(t.columns) && !o.Ragged {
		return nil, fmt.Errorf("the row fills %d of the table's %d columns: --ragged leaves the rest to their defaults", width, len(t.columns))
	}
	places := make([]int, width)
	for i := range places {
		if places[i] = i; i >= len(t.columns) {
			places[i] = -1
		}
	}
	return places, nil
}

// takesDefault reports whether a cell leaves the column to its DEFAULT.
func (c *importColumn) takesDefault(cell tabular.Cell) bool {
	return c.defaultSQL != "" && (cell.Kind == tabular.Absent || cell.Kind == tabular.Blank && c.notNull)
}

// convert returns the argument that stands for a cell.
func (c *importColumn) convert(cell tabular.Cell, notation tabular.Notation) (any, error) {
	switch {
	case cell.Kind == tabular.Blank && c.notNull && !c.isKey && c.keepsText:
		return "", nil
	case cell.Kind == tabular.Absent || cell.Kind == tabular.Null || cell.Kind == tabular.Blank:
		return nil, nil
	case c.keepsText:
		return cell.Text, nil
	case cell.Kind == tabular.Number:
		notation = tabular.Bare
	case c.declared == "BLOB":
		return []byte(cell.Text), nil
	case c.affinity == value.AffinityInteger && notation == tabular.Bare && tabular.MayMarkThousands(cell.Text):
		return nil, notationError(c.name, cell.Text, notation)
	}
	if c.affinity != value.AffinityBlob {
		return c.convertToNumber(strings.TrimSpace(cell.Text), notation)
	}
	if number, bare, ok := notation.Parse(cell.Text); ok && cell.Kind != tabular.String && tabular.Exact(number, bare) {
		return number.Any(), nil
	}
	return cell.Text, nil
}

func (c *importColumn) convertToNumber(text string, notation tabular.Notation) (any, error) {
	if number, bare, ok := notation.Parse(text); ok {
		if c.affinity != value.AffinityReal && tabular.Overflows(number, bare) {
			return nil, fmt.Errorf("%.40q in column %s is too large for an integer: a TEXT column keeps its digits", text, c.name)
		}
		return number.Any(), nil
	}
	if _, found := notation.Other(text); found {
		return nil, notationError(c.name, text, notation)
	}
	switch word := strings.ToLower(text); {
	case word == "":
		return nil, nil
	case (word == "true" || word == "false") && (c.affinity == value.AffinityInteger || strings.HasPrefix(c.declared, "BOOL")):
		return word == "true", nil
	case c.affinity == value.AffinityNumeric: // the affinity of DATE and DATETIME too
		return text, nil
	case word == "inf" || word == "+inf":
		return math.Inf(1), nil
	case word == "-inf":
		return math.Inf(-1), nil
	}
	return nil, fmt.Errorf("%.40q is not a number, and column %s is %s: --null %.42s reads it as NULL, and --text %s stores it as it is",
		text, c.name, c.declared, asWord(text), asWord(c.name))
}

// notationError says what a cell would be in each notation that can read it.
func notationError(column, text string, notation tabular.Notation) error {
	var readings []string
	if _, bare, ok := tabular.Comma.Parse(text); ok {
		readings = append(readings, "--decimal comma reads it as "+bare)
	}
	if _, bare, ok := tabular.Point.Parse(text); ok {
		readings = append(readings, "--decimal point reads it as "+bare)
	}
	cause := "has a decimal comma, or a mark between thousands"
	if notation != tabular.Bare {
		cause = "is not written as --decimal says"
	}
	return fmt.Errorf("%q in column %s %s: %s, and --text %s keeps it as text", text, column, cause, strings.Join(readings, ", "), asWord(column))
}
