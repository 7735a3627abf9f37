package planner

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

func (p *planner) createChangefeed(s *parser.CreateChangefeed) (plan.Node, error) {
	source, err := p.writableTable(parser.TableName{Schema: s.Name.Schema, Name: s.Table})
	if err != nil {
		return nil, err
	}
	if source.IsWrittenDirectly() {
		return nil, errBuiltin(source)
	}
	name := string(s.Name.Name)
	if exists, err := p.checkNewName("changefeed", source.Scope(), name, s.IfNotExists); exists || err != nil {
		return nothingToDo(), err
	}
	feed := catalog.NewOutbox(catalog.Object{Name: name, Owner: source.Owner, SQL: p.definitionText()}, source.ID)
	return &plan.Define{Label: "Create changefeed " + name, CreateFeed: feed}, nil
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

// droppedFeedsPragma lets a dump carry how far dropped feeds had counted, as a JSON object from
// their names to their last seq. It is a pragma because sqlite3 skips those that it does not know.
const droppedFeedsPragma = "dropped_changefeeds"

func (p *planner) listDroppedFeeds() (string, error) {
	counts := map[string]int64{}
	for _, dropped := range p.Schema.DroppedFeeds() {
		if dropped.LastSeq > 0 {
			counts[dropped.Name] = dropped.LastSeq
		}
	}
	text, err := json.Marshal(counts)
	return string(text), err
}

func putDroppedFeeds(text string) (plan.Node, error) {
	var counts map[string]int64
	if json.Unmarshal([]byte(text), &counts) != nil {
		return nil, fmt.Errorf(`PRAGMA %s takes a JSON object such as '{"billing":17}', not %q`, droppedFeedsPragma, text)
	}
	define := &plan.Define{Label: "Set " + droppedFeedsPragma}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if seq := counts[name]; seq < 0 || seq == math.MaxInt64 {
			return nil, fmt.Errorf("change feed %s cannot have counted to %d", name, seq)
		}
		define.PutDroppedFeeds = append(define.PutDroppedFeeds, catalog.DroppedFeed{Name: name, LastSeq: counts[name]})
	}
	return define, nil
}
