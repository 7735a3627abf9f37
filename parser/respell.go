package parser

import (
	"slices"
	"strings"
)

// Respell returns the text of a statement after a rename. edited is the tree of text, in which some
// occurrences of the name from have been changed. Only those tokens are replaced, so comments and layout stay,
// as they do in SQLite. The new name gets double quotes if quoted is set, or if the old one had quotes.
//
// A tree does not record where its names stood. But the text and the printed tree have the occurrences of a
// name in the same order, so comparing the trees as printed before and after tells which ones changed.
// Where that does not hold, as in LIMIT a, b, the result is the edited tree as printed.
func Respell(text string, edited Statement, from, to Name, quoted bool) string {
	printed := edited.String()
	original, err := Parse(text)
	if err != nil {
		return printed
	}
	before, after := significantTokens(original.Statement.String()), significantTokens(printed)
	if len(before) != len(after) {
		return printed
	}
	var changes []bool // for each occurrence
	for i, token := range before {
		if spells(token, from) {
			changes = append(changes, token != after[i])
		}
	}
	var respelled strings.Builder
	for rest := text; rest != ""; {
		_, size := scan(rest)
		token := rest[:size]
		if rest = rest[size:]; len(changes) > 0 && spells(token, from) {
			if changes[0] && (quoted || isQuoted(token)) {
				token = quote(string(to), '"')
			} else if changes[0] {
				token = to.String()
			}
			changes = changes[1:]
		}
		respelled.WriteString(token)
	}
	if parsed, err := Parse(respelled.String()); err != nil || !sameButForQuotes(parsed.Statement.String(), printed) {
		return printed
	}
	return respelled.String()
}

func significantTokens(text string) (tokens []string) {
	for text != "" {
		kind, size := scan(text)
		if kind != tokenSpace {
			tokens = append(tokens, text[:size])
		}
		text = text[size:]
	}
	return tokens
}

func isQuoted(token string) bool {
	return len(token) > 1 && strings.ContainsRune("\"'`[", rune(token[0]))
}

func unquoted(token string) string {
	if isQuoted(token) {
		return unquote(token)
	}
	return token
}

// spells reports whether a token could stand for the name.
func spells(token string, name Name) bool { return upper(unquoted(token)) == upper(string(name)) }

func sameButForQuotes(a, b string) bool {
	return slices.EqualFunc(significantTokens(a), significantTokens(b), func(x, y string) bool { return unquoted(x) == unquoted(y) })
}
