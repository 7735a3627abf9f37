package repl

import (
	"slices"
	"strings"

	"github.com/settdb/sett/parser"
)

const schemaNames = `SELECT name FROM (SELECT type, name FROM sqlite_schema UNION ALL SELECT type, name FROM sqlite_temp_schema) WHERE `

func (c completer) tableNames() []string {
	return append(c.texts(schemaNames+"type NOT IN ('index', 'trigger')"), "zsets", "sett_activity", "sett_indexes", "sett_nodes", "sett_statements", "sqlite_schema")
}

func (c completer) tables() []string { return asIdentifiers(c.tableNames()) }

func (c completer) indexes() []string {
	return asIdentifiers(c.texts(schemaNames + "type = 'index' AND name NOT LIKE 'sqlite%'"))
}

func (c completer) columnsOf(tables []string) func() []string {
	return func() (columns []string) {
		for _, table := range tables {
			columns = append(columns, c.texts("SELECT name FROM pragma_table_info(?)", table)...)
		}
		return asIdentifiers(columns)
	}
}

// tablesIn returns the tables that a statement names, or all the user's if it names none yet.
func (c completer) tablesIn(statement []string) []string {
	named := slices.DeleteFunc(c.tableNames(), func(table string) bool {
		return !slices.ContainsFunc(statement, func(token string) bool { return namesTable(token, table) })
	})
	if len(named) == 0 {
		return c.texts(schemaNames + "type NOT IN ('index', 'trigger')")
	}
	return named
}

// tableCalled returns the table with this name or alias, or failing that all that it could stand for.
func (c completer) tableCalled(name string, statement []string) []string {
	tables := c.tablesIn(statement)
	statement = slices.DeleteFunc(slices.Clone(statement), func(token string) bool { return isOneOf(token, "AS") })
	for _, table := range tables {
		for i := 1; i < len(statement); i++ {
			if isOneOf(statement[i], name) && (namesTable(name, table) || namesTable(statement[i-1], table)) {
				return []string{table}
			}
		}
	}
	return tables
}

func namesTable(token, table string) bool { return isOneOf(strings.Trim(token, "\"`[]"), table) }

// sets steps from key to key, so that no set's members are read.
func (c completer) sets(word string, quote func(string) string) func() []string {
	return func() (keys []string) {
		start := strings.TrimLeft(word, quoteMarks)
		for from := start; len(keys) <= mostChoices; {
			next := c.texts("SELECT key FROM zsets WHERE key >= ? ORDER BY key LIMIT 1", from)
			if len(next) == 0 || !strings.HasPrefix(next[0], start) {
				return keys
			}
			keys, from = append(keys, quote(next[0])), next[0]+"\x00"
		}
		// The last one bounds what they all share.
		for _, key := range c.texts("SELECT key FROM zsets WHERE key < ? ORDER BY key DESC LIMIT 1", start+"\xff") {
			keys = append(keys, quote(key))
		}
		return keys
	}
}

func asSetArgument(key string) string { return parser.Word{Text: key}.String() }

func asIdentifiers(names []string) []string {
	for i, name := range names {
		names[i] = parser.Name(name).String()
	}
	return names
}

// texts gives no choices in place of an error, which the statement will meet in its turn.
func (c completer) texts(query string, args ...any) []string {
	texts, _ := queryTexts(c.ctx, c.conn, query, args...)
	return texts
}
