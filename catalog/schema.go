package catalog

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/settdb/sett/internal/immutable"
)

// A Session identifies one connection's use of the engine, as the owner of temporary objects. Zero is nobody.
type Session uint64

// A Schema is an immutable snapshot of all definitions, as one session sees them.
//
// A change copies the struct and edits the copy's maps, which share all that is unchanged with
// the original's. There is a map for each question that a change asks, so its cost does not
// depend on how many other objects there are.
type Schema struct {
	// Version differs between any two schemas of an open database.
	Version uint64
	Numbers Numbers
	Session Session
	// SetStates says that sorted sets may have deadlines and generations. It never goes back to false.
	SetStates bool

	// Tables, views and indexes share one namespace for each owner, and triggers have another.
	objects      immutable.Map[object]       // by owner and name
	tables       immutable.Map[*Table]       // by ID
	feeds        immutable.Map[*Table]       // by their source's ID, then their own
	children     immutable.Map[*Table]       // by owner and the name of each parent, then ID
	mentions     immutable.Map[*View]        // by owner and each word of their text, then ID
	asyncIndexes immutable.Map[*Index]       // by space
	droppedFeeds immutable.Map[*DroppedFeed] // by owner and name
	// highestOwner never falls. It spares most statements the search for temporary objects.
	highestOwner Session

	expiringIndexes immutable.Map[*Index] // by their table's ID
	expiring        int                   // the number of those

	triggers        immutable.Map[*Trigger] // by the ID of their table or view, then their own
	triggerMentions immutable.Map[*Trigger] // as mentions
}

// numberKey is a key that sorts as the number does.
func numberKey[N Space | Session](n N) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// nameKey holds the name's length, so that no such key starts another.
func nameKey(owner Session, name string) []byte {
	return append(binary.AppendUvarint(numberKey(owner), uint64(len(name))), FoldName(name)...)
}

// keyUnder returns the key of this object among those that share a prefix.
func (o *Object) keyUnder(prefix []byte) []byte { return slices.Concat(prefix, numberKey(o.ID)) }

// An object has one field set.
type object struct {
	table   *Table
	view    *View
	index   *Index
	trigger *Trigger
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
func (s *Schema) HasTemporary(session Session) bool {
	if session == 0 || session > s.highestOwner {
		return false
	}
	var key [8]byte // on the stack, since every statement asks
	binary.BigEndian.PutUint64(key[:], uint64(session))
	return s.objects.HasUnder(key[:])
}

// owners lists the sessions that own anything.
func (s *Schema) owners() []Session {
	var owners []Session
	for o := range s.objects.Under(nil) {
		switch {
		case o.table != nil:
			owners = append(owners, o.table.Owner)
		case o.view != nil:
			owners = append(owners, o.view.Owner)
		case o.trigger != nil:
			owners = append(owners, o.trigger.Owner)
		}
	}
	for dropped := range s.droppedFeeds.Under(nil) {
		owners = append(owners, dropped.Owner)
	}
	slices.Sort(owners)
	return slices.DeleteFunc(slices.Compact(owners), func(owner Session) bool { return owner == 0 })
}

func (s *Schema) find(scope Scope, name string) object {
	if scope != Main && s.HasTemporary(s.Session) {
		if found := s.objects.Get(nameKey(s.Session, name)); found != (object{}) {
			return found
		}
	}
	if scope == Temp {
		return object{}
	}
	return s.objects.Get(nameKey(0, name))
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
	for _, owner := range s.ownersSeen() {
		for o := range s.objects.Under(numberKey(owner)) {
			if o.table != nil {
				tables = append(tables, o.table)
			}
		}
	}
	slices.SortFunc(tables, OldestFirst)
	return tables
}

// OldestFirst compares tables for sorting.
func OldestFirst(a, b *Table) int { return cmp.Compare(a.ID, b.ID) }

// Views lists the session's views, oldest first.
func (s *Schema) Views() []*View {
	var views []*View
	for _, owner := range s.ownersSeen() {
		for o := range s.objects.Under(numberKey(owner)) {
			if o.view != nil {
				views = append(views, o.view)
			}
		}
	}
	slices.SortFunc(views, func(a, b *View) int { return cmp.Compare(a.ID, b.ID) })
	return views
}

// ownersSeen returns those whose objects the session sees: nobody, and itself.
func (s *Schema) ownersSeen() []Session { return slices.Compact([]Session{0, s.Session}) }

// TableByID returns the table with this ID, whoever owns it, or nil.
func (s *Schema) TableByID(id Space) *Table { return s.tables.Get(numberKey(id)) }

// Children returns the tables with a foreign key that names this one, oldest first.
func (s *Schema) Children(parent *Table) []*Table {
	return slices.Collect(s.children.Under(nameKey(parent.Owner, parent.Name)))
}

// Feeds returns the change feeds on a table, oldest first.
func (s *Schema) Feeds(table *Table) []*Table {
	return slices.Collect(s.feeds.Under(numberKey(table.ID)))
}

// SourceOf returns the table that a change feed is on, or nil for any other table.
func (s *Schema) SourceOf(feed *Table) *Table { return s.TableByID(feed.Source) }

// AsyncIndex returns the asynchronous index with this space, whoever owns it, or nil.
func (s *Schema) AsyncIndex(space Space) *Index { return s.asyncIndexes.Get(numberKey(space)) }

// AsyncIndexes yields every asynchronous index, whoever owns it.
func (s *Schema) AsyncIndexes() iter.Seq[*Index] { return s.asyncIndexes.Under(nil) }

// With returns the schema as it would be with these definitions in place of those with their IDs.
func (s *Schema) With(tables []*Table, views []View) *Schema {
	changed := s.clone()
	for _, table := range tables {
		if old := s.TableByID(table.ID); old != nil {
			changed.removeTable(old)
		}
		changed.addTable(table)
	}
	for _, view := range views {
		changed.addView(&view)
	}
	return changed
}

func (s *Schema) clone() *Schema { return s.For(s.Session) }

func (s *Schema) addTable(t *Table)    { s.registerTable(t, true) }
func (s *Schema) removeTable(t *Table) { s.registerTable(t, false) }
func (s *Schema) removeView(v *View)   { s.registerView(v, false) }

// addView replaces the view of the same name, if there is one.
func (s *Schema) addView(v *View) {
	if old := s.objects.Get(nameKey(v.Owner, v.Name)).view; old != nil {
		s.removeView(old)
	}
	s.registerView(v, true)
}

// registerTable enters a table in every map that lists it, or takes it out of them.
func (s *Schema) registerTable(t *Table, present bool) {
	s.registerObject(nameKey(t.Owner, t.Name), t.Owner, object{table: t}, present)
	register(&s.tables, numberKey(t.ID), t, present)
	if t.Source != 0 {
		register(&s.feeds, t.keyUnder(numberKey(t.Source)), t, present)
	}
	if t.Expiring != nil {
		register(&s.expiringIndexes, numberKey(t.ID), t.Expiring, present)
		if present {
			s.expiring++
		} else {
			s.expiring--
		}
	}
	for _, key := range t.ForeignKeys {
		register(&s.children, t.keyUnder(nameKey(t.Owner, key.Parent)), t, present)
	}
	for _, index := range t.Indexes {
		s.registerObject(nameKey(t.Owner, index.Name), t.Owner, object{index: index}, present)
		if index.Async {
			register(&s.asyncIndexes, numberKey(index.Space), index, present)
		}
	}
}

func (s *Schema) registerView(v *View, present bool) {
	s.registerObject(nameKey(v.Owner, v.Name), v.Owner, object{view: v}, present)
	for _, word := range wordsOf(v.SQL) {
		register(&s.mentions, v.keyUnder(nameKey(v.Owner, word)), v, present)
	}
}

func (s *Schema) registerObject(key []byte, owner Session, o object, present bool) {
	register(&s.objects, key, o, present)
	s.highestOwner = max(s.highestOwner, owner)
}

func register[V any](m *immutable.Map[V], key []byte, value V, present bool) {
	if present {
		m.Put(key, value)
	} else {
		m.Delete(key)
	}
}
