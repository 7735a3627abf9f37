package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// A Session identifies a connection, as the owner of temporary objects. Zero is nobody.
type Session uint64

// A Schema is an immutable snapshot of all definitions, as one session sees them.
type Schema struct {
	// Version differs between any two schemas of an open database.
	Version     uint64
	UserVersion int64
	Session     Session

	objects map[objectName]object
	owners  map[Session]bool
	feeds   map[Space][]*Table // by their source
	async   []*Index
}

// Tables, views and indexes share one namespace for each owner.
type objectName struct {
	owner  Session
	folded string
}

// An object has one field set.
type object struct {
	table *Table
	view  *View
	index *Index
}

// A Scope says where to look for a name.
type Scope uint8

// The scopes.
const (
	Anywhere Scope = iota // a temporary object hides a lasting one
	Main
	Temp
)

// For returns the schema as a session sees it.
func (s *Schema) For(session Session) *Schema {
	seen := *s
	seen.Session = session
	return &seen
}

// HasTemporary reports whether the session owns any object.
func (s *Schema) HasTemporary(session Session) bool { return s.owners[session] }

func (s *Schema) find(scope Scope, name string) object {
	folded := FoldName(name)
	if scope != Main && s.Session != 0 {
		if found, ok := s.objects[objectName{s.Session, folded}]; ok {
			return found
		}
	}
	if scope == Temp {
		return object{}
	}
	return s.objects[objectName{0, folded}]
}

// Table returns the named table, or nil.
func (s *Schema) Table(scope Scope, name string) *Table { return s.find(scope, name).table }

// View returns the named view, or nil.
func (s *Schema) View(scope Scope, name string) *View { return s.find(scope, name).view }

// Index returns the named index, or nil.
func (s *Schema) Index(scope Scope, name string) *Index { return s.find(scope, name).index }

// Scope returns the scope that the object lies in.
func (o *Object) Scope() Scope {
	if o.Owner != 0 {
		return Temp
	}
	return Main
}

// Tables lists the session's tables, the built-in ones too, oldest first.
func (s *Schema) Tables() []*Table {
	var tables []*Table
	for name, o := range s.objects {
		if o.table != nil && s.sees(name) {
			tables = append(tables, o.table)
		}
	}
	slices.SortFunc(tables, func(a, b *Table) int { return cmp.Compare(a.ID, b.ID) })
	return tables
}

// Views lists the session's views, oldest first.
func (s *Schema) Views() []*View {
	var views []*View
	for name, o := range s.objects {
		if o.view != nil && s.sees(name) {
			views = append(views, o.view)
		}
	}
	slices.SortFunc(views, func(a, b *View) int { return cmp.Compare(a.ID, b.ID) })
	return views
}

func (s *Schema) sees(name objectName) bool { return name.owner == 0 || name.owner == s.Session }

// TableByID returns the table with this ID, whoever owns it, or nil.
func (s *Schema) TableByID(id Space) *Table {
	for _, o := range s.objects {
		if o.table != nil && o.table.ID == id {
			return o.table
		}
	}
	return nil
}

// With returns the schema as it would be with these definitions in place of those with their IDs.
func (s *Schema) With(tables []*Table, views []View) *Schema {
	changed := s.clone()
	for _, table := range tables {
		changed.removeTable(s.TableByID(table.ID))
		changed.addTable(table)
	}
	for _, view := range views {
		changed.addView(&view)
	}
	return changed
}

func (s *Schema) addView(v *View) { s.objects[v.nameOf(v.Name)] = object{view: v} }

func (s *Schema) clone() *Schema {
	clone := *s
	clone.objects = maps.Clone(s.objects)
	return &clone
}

func (o *Object) nameOf(name string) objectName { return objectName{o.Owner, FoldName(name)} }

func (s *Schema) addTable(t *Table) {
	s.objects[t.nameOf(t.Name)] = object{table: t}
	for _, index := range t.Indexes {
		s.objects[t.nameOf(index.Name)] = object{index: index}
	}
}

func (s *Schema) removeTable(t *Table) {
	delete(s.objects, t.nameOf(t.Name))
	for _, index := range t.Indexes {
		delete(s.objects, t.nameOf(index.Name))
	}
}

// Feeds returns the change feeds on a table.
func (s *Schema) Feeds(table *Table) []*Table { return s.feeds[table.ID] }

// AsyncIndex returns the asynchronous index with this space, whoever owns it, or nil.
func (s *Schema) AsyncIndex(space Space) *Index {
	if i := slices.IndexFunc(s.async, func(x *Index) bool { return x.Space == space }); i >= 0 {
		return s.async[i]
	}
	return nil
}

// AsyncIndexes yields every asynchronous index, whoever owns it.
func (s *Schema) AsyncIndexes() iter.Seq[*Index] { return slices.Values(s.async) }

// SourceOf returns the table that a change feed is on, or nil for any other table.
func (s *Schema) SourceOf(feed *Table) *Table {
	if feed.Source == 0 {
		return nil
	}
	return s.TableByID(feed.Source)
}

// gather notes what would otherwise take a search of all objects.
func (s *Schema) gather() {
	s.owners, s.feeds, s.async = map[Session]bool{}, map[Space][]*Table{}, nil
	for name, o := range s.objects {
		if name.owner != 0 {
			s.owners[name.owner] = true
		}
		if o.table != nil && o.table.Source != 0 {
			s.feeds[o.table.Source] = append(s.feeds[o.table.Source], o.table)
		}
		if o.index != nil && o.index.Async {
			s.async = append(s.async, o.index)
		}
	}
}
