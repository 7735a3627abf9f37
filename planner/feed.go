package planner

import (
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
)

func (p *planner) createChangefeed(s *parser.CreateChangefeed) (Node, error) {
	source, err := p.writableTable(parser.TableName{Schema: s.Name.Schema, Name: s.Table})
	if err != nil {
		return nil, err
	}
	if source.Name == catalog.SequenceTable {
		return nil, errBuiltin(source)
	}
	name := string(s.Name.Name)
	if exists, err := p.checkNewName("changefeed", source.Scope(), name, s.IfNotExists); exists || err != nil {
		return nothingToDo(), err
	}
	feed := catalog.NewOutbox(catalog.Object{Name: name, Owner: source.Owner, SQL: p.definitionText()}, source.ID)
	return &Define{label: "Create changefeed " + name, PutTables: []*catalog.Table{feed}}, nil
}

// writableTable finds a table that takes new rows.
func (p *planner) writableTable(name parser.TableName) (*catalog.Table, error) {
	table, err := p.table(name)
	if err == nil && table.Source != 0 {
		return nil, fmt.Errorf("%s is a change feed: it can only be read, and acknowledged with DELETE", table.Name)
	}
	return table, err
}

// alterableTable finds a table whose definition may change.
func (p *planner) alterableTable(name parser.TableName) (*catalog.Table, error) {
	table, err := p.writableTable(name)
	if err == nil && table.IsBuiltin() {
		return nil, errBuiltin(table)
	}
	return table, err
}

// renameInFeeds keeps the definitions of a table's feeds true to its new name.
func (a *alteration) renameInFeeds(to parser.Name) {
	for _, feed := range a.Schema.Feeds(a.old) {
		feed = feed.Clone()
		feed.SQL = (&parser.CreateChangefeed{Name: parser.TableName{Name: parser.Name(feed.Name)}, Table: to}).String()
		a.define.PutTables = append(a.define.PutTables, feed)
	}
}
