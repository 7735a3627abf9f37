package repl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/tabular"
	"github.com/settdb/sett/internal/value"
)

// JSON tells the key "t" from "T", and SQL does not tell such columns apart. If one object has both keys, they
// are two things, and a new table gets the columns t and T_2. If none has, as when one object says "name" and
// another "Name", they are one thing spelled in two ways, and share a column.

// keyGroups finds which of a file's keys share a column. In a file without keys, none do.
type keyGroups struct {
	firstOf map[string]int // the first key of each name, in folded case
	first   []int          // for each key, the first that differs from it only in case
	seenOn  []int          // for each such first key, the latest row that had a key of its group
	apart   map[int]bool   // the first keys of the groups of which some object has several
	rows    int
}

// extend takes in the keys that a header has gained.
func (g *keyGroups) extend(header tabular.Header) {
	if !header.Keyed {
		return
	}
	if g.firstOf == nil {
		g.firstOf, g.apart = map[string]int{}, map[int]bool{}
	}
	for _, name := range header.Names[len(g.first):] {
		folded := value.NoCase.Fold(name)
		if _, known := g.firstOf[folded]; !known {
			g.firstOf[folded] = len(g.first)
		}
		g.first, g.seenOn = append(g.first, g.firstOf[folded]), append(g.seenOn, 0)
	}
}

func (g *keyGroups) add(row tabular.Row) {
	g.rows++
	for i, first := range g.first {
		if row.Cells[i].Kind == tabular.Absent {
			continue
		}
		if g.seenOn[first] == g.rows {
			g.apart[first] = true
		}
		g.seenOn[first] = g.rows
	}
}

// columnOf returns the first of the file's columns that goes where the i-th does.
func (g *keyGroups) columnOf(i int) int {
	if i >= len(g.first) || g.apart[g.first[i]] {
		return i
	}
	return g.first[i]
}

// columnNames returns the name in a new table of each of the file's columns.
func (g *keyGroups) columnNames(header tabular.Header) []string {
	names := columnNames(header.Names)
	for i := range names {
		names[i] = names[g.columnOf(i)]
	}
	return names
}

// matchKeys is match for JSON. Several keys may get the same place.
func (t *importTable) matchKeys(keys []string, o *importOptions) ([]int, error) {
	places := make([]int, len(keys))
	for i, key := range keys {
		if i < len(t.keyColumns) {
			places[i] = t.find(t.keyColumns[i])
		} else if t.find(key) < 0 && t.isGenerated(key) {
			places[i] = passedOver
		} else if places[i] = t.findKey(cmp.Or(key, fmt.Sprint("column", i+1)), keys); places[i] < 0 && key != "" && !o.ignoreExtra {
			return nil, t.extraColumn(key)
		}
	}
	return places, nil
}

// findKey prefers T_2 to t for the key "T", so that a table which was made for one file takes the next alike.
func (t *importTable) findKey(key string, keys []string) int {
	at := t.find(key)
	if at < 0 || t.columns[at].name == key {
		return at
	}
	for i, c := range t.columns {
		number, found := strings.CutPrefix(c.name, key+"_")
		if found && number != "" && strings.Trim(number, "0123456789") == "" && !slices.Contains(keys, c.name) {
			return i
		}
	}
	return at
}
