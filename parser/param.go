package parser

import "strconv"

// A Param is a parameter.
type Param struct {
	Slot int // from 0
}

// String gives the slot's number, whatever name it had.
func (p *Param) String() string { return "?" + strconv.Itoa(p.Slot+1) }

// paramSlots numbers a statement's parameters in the order of the text.
type paramSlots struct {
	names  []string
	byName map[string]int
}

// slot gives ?N and $N the N-th slot, and a bare ? or a new name the one after
// the highest so far. It reports false outside 1 to MaxParams.
func (p *paramSlots) slot(text string) (int, bool) {
	if slot, ok := p.byName[text]; ok {
		return slot, true
	}
	number, named := len(p.names)+1, text != "?"
	if named && (text[0] == '?' || text[0] == '$') && skip(text, 1, isDigit) == len(text) {
		number, _ = strconv.Atoi(text[1:]) // saturates
		named = false
	}
	if number < 1 || number > MaxParams {
		return 0, false
	}
	p.names = append(p.names, make([]string, max(0, number-len(p.names)))...)
	if named {
		if p.byName == nil {
			p.byName = map[string]int{}
		}
		p.names[number-1], p.byName[text] = text, number-1
	}
	return number - 1, true
}
