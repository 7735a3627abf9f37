package parser

import (
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// A Name is an identifier without its quotes, in the case that it was written in. Where a name is optional,
// "" means absent, and an empty one is refused. Tables, columns, indexes and views may have an empty name.
type Name string

// Parse implements participle.Parseable.
func (n *Name) Parse(lex *lexer.PeekingLexer) error {
	if !isName(lex.Peek()) {
		return participle.NextMatch
	}
	c := cursorOn(lex)
	if c.follows("AS", "BY", "TO", "COLLATE", "SAVEPOINT") || c.ahead(1).Value == "AS" { // an alias, a hint, a window and so on
		*n = c.name()
	} else {
		*n = c.objectName()
	}
	return nil
}

// String puts the name in double quotes if it needs them.
func (n Name) String() string {
	if n.needsQuotes() {
		return quote(string(n), '"')
	}
	return string(n)
}

func (n Name) needsQuotes() bool {
	if n == "" {
		return true
	}
	typ, length := scan(string(n))
	keyword, _ := lookupKeyword(string(n))
	return typ != tokenIdentifier || length < len(n) || keyword.quoted
}

// A TableName names a table, view or index, perhaps as main.x or temp.x.
type TableName struct{ Schema, Name Name }

// Parse implements participle.Parseable.
func (t *TableName) Parse(lex *lexer.PeekingLexer) error {
	if !isName(lex.Peek()) {
		return participle.NextMatch
	}
	*t = cursorOn(lex).tableName()
	return nil
}

func (t TableName) String() string { return qualifier(t.Schema) + t.Name.String() }

func (c cursor) tableName() TableName {
	var name TableName
	if c.ahead(1).Value == "." {
		name.Schema = c.name()
		c.Next()
	}
	name.Name = c.objectName()
	return name
}

// isName holds for strings too: SQLite takes one wherever only a name can stand.
func isName(token *lexer.Token) bool { return isBareName(token) || token.Type == tokenJoinKeyword }

// isBareName reports whether a token is a name where nothing announces one.
func isBareName(token *lexer.Token) bool {
	switch token.Type {
	case tokenIdentifier, tokenQuoted, tokenString, tokenSoftKeyword:
		return true
	}
	return false
}

// name refuses an empty name, which the tree could not tell from none.
func (c cursor) name() Name {
	offset := c.offset()
	name := c.nameOrEmpty()
	if name == "" {
		panic(refusal(offset, "a name cannot be empty here"))
	}
	return name
}

// objectName reads the name of a table, a column or the like, which may be empty.
func (c cursor) objectName() Name {
	name := c.nameOrEmpty()
	c.newerSyntax = c.newerSyntax || name == ""
	return name
}

func (c cursor) nameOrEmpty() Name {
	if !isName(c.Peek()) {
		panic(c.unexpected(aName))
	}
	token := c.Next()
	if openingQuote(token) != 0 {
		return Name(unquote(token.Value))
	}
	return Name(c.written(token))
}

// acceptAlias reports whether an alias is next, and consumes its AS if it has one.
func (c cursor) acceptAlias() bool {
	if c.at("ZRANGE") || c.at("WINDOW") && isName(c.ahead(1)) && c.ahead(2).Value == "AS" {
		return false
	}
	return c.accept("AS") || isBareName(c.Peek())
}

func openingQuote(token *lexer.Token) byte {
	if token.Type == tokenQuoted || token.Type == tokenString {
		return token.Value[0]
	}
	return 0
}

func unquote(token string) string {
	mark, inside := token[:1], token[1:len(token)-1]
	if mark == "[" || !strings.Contains(inside, mark) {
		return inside
	}
	return strings.ReplaceAll(inside, mark+mark, mark)
}

func quote(text string, mark rune) string {
	q := string(mark)
	return q + strings.ReplaceAll(text, q, q+q) + q
}

// qualifier gives "name.", or "" if the name is absent.
func qualifier(name Name) string {
	if name == "" {
		return ""
	}
	return name.String() + "."
}
