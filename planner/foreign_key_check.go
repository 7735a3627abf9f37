package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// foreignKeyCheck binds, as the query that it stands for, the search for rows that lack their parent.
func (p *planner) foreignKeyCheck(in catalog.Scope, only *string) (*query, error) {
	tables := slices.DeleteFunc(p.Schema.Tables(), func(t *catalog.Table) bool { return in != catalog.Anywhere && t.Scope() != in })
	if only != nil {
		if tables = []*catalog.Table{p.Schema.Table(in, *only)}; tables[0] == nil {
			return nil, p.unknownTable(parser.Name(*only))
		}
	}
	queries := []string{`SELECT NULL AS "table", NULL AS rowid, NULL AS parent, NULL AS fkid WHERE 0`}
	for _, table := range tables {
		for i, key := range slices.Backward(table.ForeignKeys) {
			orphaned, err := p.orphanCondition(table, key)
			if err != nil {
				return nil, err
			}
			queries = append(queries, fmt.Sprintf("SELECT %s, %s, %s, %d FROM %s AS child WHERE %s",
				textLiteral(table.Name), rowidOf(table), textLiteral(key.Parent), len(table.ForeignKeys)-1-i, fullName(table), orphaned))
		}
	}
	query, err := parser.ParseSelect(strings.Join(queries, " UNION ALL "))
	if err != nil {
		return nil, err
	}
	before := len(p.subqueries)
	q, err := p.bindSelect(query, nil)
	if err != nil {
		return nil, err
	}
	// The children of an expired row are no orphans: its removal will see to them.
	for _, parents := range p.subqueries[before:] {
		parents.query.blocks[0].from.relations[0].withExpired = true
	}
	return q, nil
}

func (p *planner) orphanCondition(child *catalog.Table, key catalog.ForeignKey) (string, error) {
	var conditions, matches []string
	for _, column := range key.Columns {
		conditions = append(conditions, fmt.Sprintf("child.%s NOTNULL", parser.Name(child.Columns[column].Name)))
	}
	if parent := p.Schema.Table(child.Scope(), key.Parent); parent != nil {
		ref := p.reference(child, key)
		if ref.Broken != nil {
			return "", ref.Broken
		}
		for i, part := range ref.ParentKey.Parts {
			// The plus leaves the affinity to the parent's column.
			matches = append(matches, fmt.Sprintf("parent.%s = +child.%s",
				parser.Name(parent.Columns[part.Column].Name), parser.Name(child.Columns[ref.ChildColumns[i]].Name)))
		}
		conditions = append(conditions, fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s AS parent WHERE %s)", fullName(parent), strings.Join(matches, " AND ")))
	}
	return strings.Join(conditions, " AND "), nil
}

func textLiteral(text string) *parser.Literal { return &parser.Literal{Value: value.Text(text)} }

func fullName(table *catalog.Table) parser.TableName {
	return parser.TableName{Schema: schemaName(table), Name: parser.Name(table.Name)}
}

// rowidOf returns a name for the table's rowid that no column has taken, or else NULL.
func rowidOf(table *catalog.Table) string {
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if table.Rowid() >= 0 && table.Column(name) < 0 {
			return name
		}
	}
	return "NULL"
}
