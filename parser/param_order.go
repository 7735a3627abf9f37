package parser

import "strings"

// SlotsInSQLite tells how SQLite numbers the parameters of a valid statement, which differs only where there is
// a $N. Sett takes N for the number. To SQLite it is a name, numbered where it first appears. The result has
// an entry for each of SQLite's parameters: its slot in Sett, or -1 if the text skips its number. So
// "SELECT $3, $1" gives [2, 0]. The result is nil if the text has no $N.
func SlotsInSQLite(text string) (slots []int) {
	if !strings.Contains(text, "$") {
		return nil
	}
	var inSett, inSQLite paramSlots
	differs := false
	for text != "" {
		kind, size := scan(text)
		token := text[:size]
		if text = text[size:]; kind != tokenParam {
			continue
		}
		slot, _ := inSett.slot(token)
		if token[0] == '$' && skip(token, 1, isDigit) == size {
			token, differs = ":"+token, true
		}
		number, _ := inSQLite.slot(token)
		for len(slots) <= number {
			slots = append(slots, -1)
		}
		slots[number] = slot
	}
	if !differs {
		return nil
	}
	return slots
}
