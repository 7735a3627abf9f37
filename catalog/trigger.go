package catalog

import (
	"cmp"
	"slices"

	"github.com/settdb/sett/catalog/layout"
)

// A Trigger is statements that run for each row that is written to a table or a view. They are kept as SQL.
type Trigger struct {
	Object
	// On is the ID of the table or view, and Table is its name as the definition spells it.
	// A temporary trigger may be on a lasting table.
	On    Space  `json:"on"`
	Table string `json:"table"`
	// Event is INSERT, UPDATE or DELETE. It spares other statements the parsing of the definition.
	Event string `json:"event"`
}

// triggerKey differs from nameKey, since triggers have a namespace of their own.
func triggerKey(owner Session, name string) []byte { return append(nameKey(owner, name), 't') }

// Trigger returns the named trigger, or nil.
func (s *Schema) Trigger(scope Scope, name string) *Trigger {
	for _, owner := range slices.Backward(s.ownersSeen()) {
		if t := s.objects.Get(triggerKey(owner, name)).trigger; t != nil && (scope == Anywhere || scope == t.Scope()) {
			return t
		}
	}
	return nil
}

// Triggers lists the session's triggers, oldest first.
func (s *Schema) Triggers() []*Trigger {
	return slices.SortedFunc(slices.Values(s.seenAmong(slices.Collect(s.triggers.Under(nil)))), oldestTriggerFirst)
}

func oldestTriggerFirst(a, b *Trigger) int { return cmp.Compare(a.ID, b.ID) }

func (s *Schema) seenAmong(triggers []*Trigger) []*Trigger {
	return slices.DeleteFunc(triggers, func(t *Trigger) bool { return t.Owner != 0 && t.Owner != s.Session })
}

// TriggersOn returns the session's triggers on a table or view, in the order in which SQLite fires them: any
// temporary ones on a lasting table, oldest first, and then the others, newest first.
func (s *Schema) TriggersOn(subject *Object) []*Trigger {
	var guests, own []*Trigger
	for _, t := range s.seenAmong(slices.Collect(s.triggers.Under(numberKey(subject.ID)))) {
		if t.Owner == subject.Owner {
			own = append(own, t)
		} else {
			guests = append(guests, t)
		}
	}
	slices.Reverse(own)
	return append(guests, own...)
}

// TriggersMentioning returns, oldest first, the session's triggers that may use a table or view with
// one of these names. It searches as ViewsMentioning does, and may also find a trigger too many.
func (s *Schema) TriggersMentioning(names ...string) []*Trigger {
	var found []*Trigger
	for _, name := range names {
		word := longestWord(name)
		if word == "" {
			return s.Triggers()
		}
		for _, owner := range s.ownersSeen() {
			found = slices.AppendSeq(found, s.triggerMentions.Under(nameKey(owner, word)))
		}
	}
	slices.SortFunc(found, oldestTriggerFirst)
	return slices.Compact(found)
}

// addTrigger replaces the trigger of the same name, if there is one.
func (s *Schema) addTrigger(t *Trigger) {
	if old := s.objects.Get(triggerKey(t.Owner, t.Name)).trigger; old != nil {
		s.registerTrigger(old, false)
	}
	s.registerTrigger(t, true)
}

func (s *Schema) registerTrigger(t *Trigger, present bool) {
	s.registerObject(triggerKey(t.Owner, t.Name), t.Owner, object{trigger: t}, present)
	register(&s.triggers, t.keyUnder(numberKey(t.On)), t, present)
	for _, word := range wordsOf(t.SQL) {
		register(&s.triggerMentions, t.keyUnder(nameKey(t.Owner, word)), t, present)
	}
}

// PutTrigger stores a trigger, in place of the one with its name.
func (e *Edit) PutTrigger(trigger Trigger) error {
	if err := e.admit(&trigger.ID, trigger.Name, trigger.SQL); err != nil {
		return err
	}
	// Release 1 would write without firing it. That does no harm to a temporary one, whose connection is gone by then.
	trigger.NewerSQL = trigger.Owner == 0
	e.schema.addTrigger(&trigger)
	e.noteChange(trigger.Owner)
	return e.put(trigger.ID, definition{Trigger: &trigger})
}

// DropTrigger removes a trigger.
func (e *Edit) DropTrigger(trigger *Trigger) error {
	e.schema.registerTrigger(trigger, false)
	e.noteChange(trigger.Owner)
	return e.tx.Delete(layout.Objects.KeyOf(trigger.ID))
}

// dropTriggersOn removes the triggers on a table or view, other sessions' temporary ones too.
func (e *Edit) dropTriggersOn(subject Space) error {
	for trigger := range e.schema.triggers.Under(numberKey(subject)) {
		if err := e.DropTrigger(trigger); err != nil {
			return err
		}
	}
	return nil
}
