package repl

// dataCommands are the dot commands that move data in and out.
func dataCommands() []command {
	return []command{
		{".dump", "[PATTERN...]", "Print SQL that restores the database, or the tables LIKE a pattern", ".dump users", (*shell).dump},
		{".import", "[FLAGS...] FILE TABLE", "Add the rows of a CSV, TSV or JSON file to a table, new or not", ".import users.csv users", (*shell).importFile},
	}
}
