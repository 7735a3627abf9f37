package settings

import (
	"fmt"
	"strings"

	"github.com/settdb/sett/internal/value"
)

// compatPragma chooses whose defaults a connection has: PRAGMA compat = sqlite, or = sett.
const compatPragma = "compat"

// SetCompat gives the connection the defaults of "sqlite" or of "sett". Foreign
// keys follow, unless the program has turned them on or off itself.
func (s *Settings) SetCompat(whose string) error {
	if !strings.EqualFold(whose, "sqlite") && !strings.EqualFold(whose, "sett") {
		return fmt.Errorf("compat takes sqlite or sett, not %q", whose)
	}
	if s.Compat = strings.EqualFold(whose, "sqlite"); !s.AskedForeignKeys {
		s.NoForeignKeys = s.Compat
	}
	return nil
}

func (s *Settings) compatAnswer() value.Value {
	if s.Compat {
		return value.Text("sqlite")
	}
	return value.Text("sett")
}
