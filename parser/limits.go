package parser

import "github.com/alecthomas/participle/v2/lexer"

// The limits on one statement.
const (
	// MaxSize bounds the bytes of its text.
	MaxSize = 1_000_000_000
	// MaxDepth bounds the nesting of parentheses and the height of the tree, so
	// that later passes may recurse.
	MaxDepth = 1000
	// MaxTokens bounds the number of tokens. In a VALUES row that holds only
	// constants, only the constants count.
	MaxTokens = 5_000_000
	// MaxListItems bounds a list, such as the terms of ORDER BY or of a compound
	// SELECT. The rows of VALUES, an IN list and a command's words are free of it.
	MaxListItems = 10_000
	// MaxParams is the highest parameter number.
	MaxParams = 250_000
)

func pastLimit(offset int, format string, limit int) *failure {
	f := refusal(offset, format, limit)
	f.limit = true
	return f
}

func tooDeep(offset int) *failure {
	return pastLimit(offset, "the statement is nested too deeply: the limit is %d levels", MaxDepth)
}

func listTooLong(offset int) *failure {
	return pastLimit(offset, "the list is too long: the limit is %d items", MaxListItems)
}

// earlyRefusal looks for a limit that is passed near the start of a long text.
// participle stores all tokens before it reads one, and a million NOTs should
// not cost that.
func earlyRefusal(text string, try func(string) *failure) *failure {
	if len(text) > MaxSize {
		return pastLimit(0, "the statement is too long: the limit is %d bytes", MaxSize)
	}
	const start = 64 << 10
	if len(text) < 8*start {
		return nil
	}
	// A token that the cut has shortened may be another one in the whole text.
	if failed := try(text[:start]); failed != nil && failed.limit && failed.offset < start-longestKeyword {
		return failed
	}
	return nil
}

// A listGauge measures a statement's lists from its tokens, since participle's
// own bound is a global variable, and takes seconds to reach.
type listGauge struct {
	list            // at the current depth
	outer    []list // at each depth around it
	previous string

	// The constraints and options of a table or an index need no comma between them.
	defining bool
	keywords int // since the last comma
}

type list struct {
	items, terms int  // of the current SELECT, and of the compound that it is in
	free         bool // of the limit
}

// admits counts a token, and reports whether all lists are still within MaxListItems.
func (g *listGauge) admits(token *lexer.Token) bool {
	word, previous := token.Value, g.previous
	if token.Type == tokenArgument {
		return true
	}
	switch g.previous = word; word {
	case "(":
		g.outer, g.list = append(g.outer, g.list), list{free: previous == "IN"}
	case ")":
		if last := len(g.outer) - 1; last >= 0 {
			g.list, g.outer = g.outer[last], g.outer[:last]
		}
	case ",":
		if !g.free {
			g.items++
		}
		if len(g.outer) <= 1 {
			g.keywords = 0
		}
	case "JOIN":
		g.items++
	case "CONFLICT":
		if previous == "ON" {
			g.items, g.free = g.items+1, false
		}
	case "UNION", "INTERSECT", "EXCEPT":
		g.list = list{terms: g.terms + 1}
	case "VALUES":
		g.free, g.defining = true, false
	case "SELECT", "WHERE", "RETURNING":
		g.free, g.defining = false, false
	case "WITH":
		g.free = g.free && previous != "("
	case "TABLE", "INDEX":
		g.defining = true
	}
	if g.defining && len(g.outer) <= 1 && (token.Type == tokenReserved || token.Type == tokenSoftKeyword) {
		g.keywords++
	}
	return max(g.items, g.terms, g.keywords) < MaxListItems
}
