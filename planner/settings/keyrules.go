package settings

import (
	"fmt"
	"strings"
)

// keyRulesPragma chooses whose rules the primary keys of new tables have: sqlite, sett or default, which
// is to follow compat. A dump uses it to make each table as it was, and leave the connection's other defaults
// alone. It is a pragma because sqlite3 skips those that it does not know.
const keyRulesPragma = "key_rules"

// KeyRules is a value of that pragma.
type KeyRules uint8

// The key rules.
const (
	DefaultKeyRules KeyRules = iota
	SettKeyRules
	SQLiteKeyRules
)

var keyRulesNames = [...]string{"default", "sett", "sqlite"}

func (r KeyRules) String() string { return keyRulesNames[r] }

func (s *Settings) setKeyRules(whose string) error {
	for rules, name := range keyRulesNames {
		if strings.EqualFold(name, whose) {
			s.KeyRules = KeyRules(rules)
			return nil
		}
	}
	return fmt.Errorf("PRAGMA %s takes sqlite, sett or default, not %q", keyRulesPragma, whose)
}

// MakesSQLiteKeys reports whether a new table's primary key has SQLite's rules.
func (s *Settings) MakesSQLiteKeys() bool {
	return s.KeyRules == SQLiteKeyRules || s.KeyRules == DefaultKeyRules && s.Compat
}
