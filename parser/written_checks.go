package parser

import "strings"

// WrittenChecks returns the condition of each CHECK in a valid CREATE TABLE, as it was written.
// SQLite's errors quote it so, and the syntax tree cannot tell "n<>0" from "n != 0".
func WrittenChecks(definition string) (checks []string) {
	inCheck, start, depth := false, 0, 0
	for at := 0; at < len(definition); {
		_, size := scan(definition[at:])
		token := definition[at : at+size]
		switch at += size; {
		case !inCheck:
			inCheck = strings.EqualFold(token, "CHECK")
		case token == "(":
			if depth++; depth == 1 {
				start = at
			}
		case token == ")":
			if depth--; depth == 0 {
				checks, inCheck = append(checks, strings.TrimSpace(definition[start:at-1])), false
			}
		}
	}
	return checks
}
