package parser

import "strings"

// WrittenDefaults returns the text of each column's DEFAULT in a CREATE TABLE, without the parentheses
// around it, and "" for a column that has none. The syntax tree cannot tell 1.50 from 1.5, or FALSE from 0.
func WrittenDefaults(definition string, columns int) []string {
	defaults := make([]string, columns)
	for i, column := range listItems(definition) {
		if i < columns {
			defaults[i] = writtenDefault(column)
		}
	}
	return defaults
}

// writtenDefault takes the text of a column's definition. Of several defaults, the last counts.
func writtenDefault(column string) (written string) {
	var previous string
	start, depth := -1, 0 // start is set while a default is being read
	for at := 0; at < len(column); {
		kind, size := scan(column[at:])
		token := strings.ToUpper(column[at : at+size])
		if at += size; kind == tokenSpace {
			continue
		}
		switch token {
		case "(":
			depth++
		case ")":
			depth--
		}
		switch {
		case token == "DEFAULT" && previous != "SET": // which is an action of a foreign key
			start = at
			for start < len(column) {
				kind, size := scan(column[start:])
				if kind != tokenSpace {
					break
				}
				start += size
			}
		case start < 0 || depth > 0 || token == "+" || token == "-":
		case token == ")":
			written, start = strings.Trim(column[start+1:at-1], spaces), -1
		default:
			written, start = column[start:at], -1
		}
		previous = token
	}
	return written
}
