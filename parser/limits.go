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

func tooDeep(offset int) *failure {
	return refusal(offset, "the statement is nested too deeply: the limit is %d levels", MaxDepth)
}

func listTooLong(offset int) *failure {
	return refusal(offset, "the list is too long: the limit is %d items", MaxListItems)
}

// A sizeCheck refuses a statement whose lists or chains of operators are far too long, from its tokens
// alone. participle stores all tokens before it reads one, and a million NOTs should be refused before
// they cost that memory. participle's own bound on a list is a global variable, and takes seconds to
// reach.
type sizeCheck struct {
	level            // of parentheses
	outer    []level // those around it
	previous string
	cases    int // that are open

	// The constraints and options of a table or an index need no comma between them.
	defining bool
	keywords int // since the last comma
}

type level struct {
	items, terms int  // of the current SELECT, and of the compound that it is in
	free         bool // of MaxListItems
	// chains counts the operators of each precedence that follow each other in one expression.
	chains [precUnary + 1]int32
}

// measure counts a token of SQL, and returns the failure if it passes a limit.
func (g *sizeCheck) measure(token *lexer.Token) *failure {
	// Tokens give only a rough height, so the sizeCheck leaves close calls to the parser.
	const surelyTooDeep = 10 * MaxDepth
	chain, items := g.chain(token), g.list(token)
	switch g.previous = token.Value; {
	case chain > surelyTooDeep:
		return tooDeep(token.Pos.Offset)
	case items >= MaxListItems:
		return listTooLong(token.Pos.Offset)
	}
	return nil
}

// chain returns the length of the chain of operators, or of the nest of CASEs, that a token adds to.
func (g *sizeCheck) chain(token *lexer.Token) int {
	word := token.Value
	precedence := infixPrecedence(word)
	switch {
	case word == "~", precedence == precSum && (infixPrecedence(g.previous) > 0 || g.previous == "~"):
		precedence = precUnary
	case word == ",", precedence == 0 && token.Type == tokenReserved && word != "NULL":
		clear(g.chains[:])
	}
	switch {
	case precedence > 0:
		clear(g.chains[precedence+1:])
		g.chains[precedence]++
		return int(g.chains[precedence])
	case word == "CASE":
		g.cases++
	case word == "END":
		g.cases = max(0, g.cases-1)
	}
	return g.cases
}

// list returns the number of separators in the longest list that a token stands in.
func (g *sizeCheck) list(token *lexer.Token) int {
	switch previous := g.previous; token.Value {
	case "(":
		g.outer, g.level = append(g.outer, g.level), level{free: previous == "IN"}
	case ")":
		if last := len(g.outer) - 1; last >= 0 {
			g.level, g.outer = g.outer[last], g.outer[:last]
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
		g.level = level{terms: g.terms + 1}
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
	return max(g.items, g.terms, g.keywords)
}
