package catalog

import "github.com/settdb/sett/catalog/layout"

// A Number is one of those that the header stores for a program's use, and that the pragma of its name reads and sets.
type Number uint8

// The numbers.
const (
	UserVersion Number = iota
	ApplicationID
	// SchemaVersion also rises by itself, with each change of a lasting definition.
	SchemaVersion
)

// Numbers holds a value for each Number.
type Numbers [SchemaVersion + 1]int64

// SetNumber stores a number in the header.
func (e *Edit) SetNumber(which Number, n int64) { e.schema.Numbers[which] = n }

// noteChange is called for each definition that is stored or dropped.
func (e *Edit) noteChange(owner Session) {
	if owner == 0 && !e.changed {
		e.changed = true
		e.schema.Numbers[SchemaVersion]++
	}
}

func (h header) numbers() Numbers {
	numbers := Numbers{UserVersion: h.UserVersion, ApplicationID: h.ApplicationID}
	if h.SchemaVersion != nil {
		numbers[SchemaVersion] = *h.SchemaVersion
	} else if h.LastSpace >= layout.FirstUserSpace {
		// Release 1 did not count, and programs take zero for an empty database.
		numbers[SchemaVersion] = int64(h.LastSpace-layout.FirstUserSpace) + 1
	}
	return numbers
}
