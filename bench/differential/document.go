package differential

import "fmt"

// This file makes a table in which JSONB, generated columns and triggers meet. Its documents are
// stored, checked, indexed and edited in place. Each write changes one row, since an edit may fail.

func (g *generator) setUpDocuments() []statement {
	storage := func() string { return g.oneOf("VIRTUAL", "STORED") }
	index := "CREATE INDEX documents_by_a ON documents (a" + g.maybe(30, " DESC") + ")"
	return []statement{
		{sql: fmt.Sprintf("CREATE TABLE documents (id INTEGER PRIMARY KEY, body BLOB NOT NULL CHECK (json_valid(body, 8)), "+
			"a AS (body ->> '$.a') %s%s, b BLOB AS (jsonb_extract(body, '$.b')) %s)", storage(), g.maybe(30, " UNIQUE"), storage())},
		{sql: index + g.maybe(50, " RANKED"), sqlite: index},
		{sql: "CREATE TABLE edits (id, old_a, new_b, merged)"},
		{sql: "CREATE TRIGGER note_edit " + g.oneOf("BEFORE", "AFTER") + " UPDATE ON documents WHEN old.body IS NOT new.body BEGIN " +
			"INSERT INTO edits VALUES (new.id, old.a, new.b, jsonb_patch(old.body, new.body)); END"},
	}
}

// documentWork returns a write, and queries for what it has done.
func (g *generator) documentWork() []statement {
	id, document := g.IntN(4), "jsonb("+g.jsonDocument(g.IntN(2), true)+")"
	if g.chance(10) {
		document = g.damaged()
	}
	edit := g.oneOf("jsonb_patch(body, "+document+")", "jsonb_remove(body, "+g.jsonPath()+")",
		"jsonb_set(body, "+g.oneOf("'$.a'", "'$.b'", g.jsonPath())+", "+g.jsonValue(0, true)+")")
	write := fmt.Sprintf("INSERT%s INTO documents VALUES (%d, %s)%s", g.or(), id, document, g.maybe(60, " ON CONFLICT (id) DO UPDATE SET body = "+edit))
	if g.chance(30) {
		write = fmt.Sprintf("UPDATE%s documents SET body = %s WHERE id = %d", g.or(), edit, id)
	}
	return []statement{
		{kind: writing, sql: write},
		{kind: reading, sql: "SELECT * FROM documents UNION ALL SELECT * FROM edits", table: &table{}},
		{kind: reading, sql: "SELECT id, a FROM documents WHERE a " + g.comparison() + " " + g.literal(g.value(""))},
	}
}
