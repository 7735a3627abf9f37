package repl

import (
	"cmp"
	"context"

	"github.com/settdb/sett/parser"
)

// keyRules keeps a dump's PRAGMA key_rules true for each table that the dump makes. The same CREATE TABLE
// gives a table with a rowid under SQLite's rules, and one without under Sett's. Where only Sett's own defaults
// are in play the dump says nothing, so release 1 can read it.
type keyRules struct {
	sqlite  map[string]bool // the tables whose keys have SQLite's rules
	stated  bool            // the dump needs the pragma
	current string          // the value last written, if any
}

func (d *dumper) readKeyRules(ctx context.Context) error {
	var compat string
	if err := d.conn.QueryRow(ctx, "PRAGMA compat").Scan(&compat); err != nil {
		return err
	}
	rows, err := d.conn.Query(ctx, `SELECT name FROM sett_indexes WHERE kind GLOB '*sqlite_key*'`)
	if err != nil {
		return err
	}
	d.keys.sqlite = map[string]bool{}
	for row, err := range rows.All() {
		var table string
		if err := cmp.Or(err, row.Scan(&table)); err != nil {
			return err
		}
		d.keys.sqlite[table] = true
	}
	d.keys.stated = compat == "sqlite" || len(d.keys.sqlite) > 0
	return nil
}

// writeKeyRulesOf goes before a definition.
func (d *dumper) writeKeyRulesOf(e schemaEntry) error {
	if e.kind != "table" || !d.keys.stated {
		return nil
	}
	if d.keys.sqlite[e.name] {
		return d.writeKeyRules("sqlite")
	}
	parsed, err := parser.Parse(e.sql)
	if err != nil {
		return err
	}
	if table, ok := parsed.Statement.(*parser.CreateTable); ok && table.KeyDiffersInSQLite() {
		return d.writeKeyRules("sett")
	}
	return nil
}

// endKeyRules gives the connection that reads the dump its own rules back.
func (d *dumper) endKeyRules() error { return d.writeKeyRules("default") }

func (d *dumper) writeKeyRules(rules string) error {
	if rules == cmp.Or(d.keys.current, "default") {
		return nil
	}
	d.keys.current = rules
	return d.out.writeLine("PRAGMA key_rules=" + rules + ";")
}
