package parser

import (
	"slices"
	"strings"

	"github.com/settdb/sett/internal/sqltext"
)

// Definition prints a table that alter has made from the definition was. Columns and
// constraints that have not changed keep their text, as in SQLite, since ORMs
// find them there by the spelling that they gave them.
func (t *CreateTable) Definition(was, alter string) string {
	written := spellings(was)
	if added := addedText(alter); added != "" {
		if parsed := parseTable("CREATE TABLE t (" + added + ")"); parsed != nil {
			written[parsed.Columns[0].String()] = " " + added
		} else if parsed := parseTable("CREATE TABLE t (a, " + added + ")"); parsed != nil && len(parsed.Constraints) == 1 {
			written[parsed.Constraints[0].String()] = " " + added
		}
	}
	var parts []string
	keep := func(printed, otherwise string) {
		if text, ok := written[printed]; ok {
			parts = append(parts, text)
		} else {
			parts = append(parts, sqltext.When(len(parts) > 0, " ")+otherwise)
		}
	}
	for _, column := range t.Columns {
		keep(column.String(), words(quote(string(column.Name), '"'), column.Type, sqltext.Join(column.Constraints, " ")))
	}
	for _, constraint := range t.Constraints {
		keep(constraint.String(), constraint.String())
	}
	text := words("CREATE TABLE", t.Name.String(), parens(strings.Join(parts, ",")), strings.Join(t.Options, ", "), optional(t.Partitioning))
	if parsed := parseTable(text); parsed == nil || parsed.String() != t.String() {
		return t.String() // constraints need no commas between them, and then the parts do not line up
	}
	return text
}

func parseTable(text string) *CreateTable {
	parsed, err := Parse(text)
	if err != nil {
		return nil
	}
	table, _ := parsed.Statement.(*CreateTable)
	return table
}

// spellings maps each column and constraint of a definition, as printed, to its text with the comments around it.
func spellings(definition string) map[string]string {
	written, table := map[string]string{}, parseTable(definition)
	if table == nil {
		return written
	}
	for i, text := range listItems(definition) {
		if i < len(table.Columns) {
			written[table.Columns[i].String()] = text
		} else if i -= len(table.Columns); i < len(table.Constraints) {
			written[table.Constraints[i].String()] = text
		}
	}
	return written
}

// listItems splits the first parenthesis of text at its commas.
func listItems(text string) (items []string) {
	for at, start, depth := 0, 0, 0; at < len(text); {
		_, size := scan(text[at:])
		switch token := text[at : at+size]; {
		case token == "(":
			if depth++; depth == 1 {
				start = at + size
			}
		case token == "," && depth == 1:
			items, start = append(items, text[start:at]), at+size
		case token == ")":
			if depth--; depth == 0 {
				return append(items, text[start:at])
			}
		}
		at += size
	}
	return items
}

// addedText returns the text after ALTER TABLE name ADD [COLUMN], or "" for any other statement.
func addedText(alter string) string {
	const mostTokens = 8 // ALTER TABLE main . t ADD COLUMN name
	var tokens []string
	var starts []int
	for at := 0; at < len(alter) && len(tokens) < mostTokens; {
		kind, size := scan(alter[at:])
		if kind != tokenSpace {
			tokens, starts = append(tokens, strings.ToUpper(alter[at:at+size])), append(starts, at)
		}
		at += size
	}
	first := slices.Index(tokens, "ADD") + 1 // a reserved word, so no name
	if first == 0 || first == len(tokens) {
		return ""
	}
	if tokens[first] == "COLUMN" && first+1 < len(tokens) {
		first++
	}
	return TrimComments(alter[starts[first]:])
}
