package parser

import "github.com/alecthomas/participle/v2/lexer"

// A phase is what a statement's tokens so far say about how the next one is scanned, and where the
// statement ends. After ZCOUNT, for example, (5 is one word, where in SQL it is two tokens. The tokenizer
// and the splitter share this type, so they cannot disagree.
type phase uint8

const (
	atStart      phase = iota
	afterExplain       // EXPLAIN
	afterQuery         // EXPLAIN QUERY
	afterPrefix        // EXPLAIN QUERY PLAN, or EXPLAIN ANALYZE
	afterCreate        // CREATE [TEMP]
	inSQL
	inCommand
	inTriggerHead
	inTriggerBody    // from BEGIN on, where a semicolon ends nothing
	afterTriggerStep // a semicolon in the body, which END may follow
)

func (p phase) scan(text string) (lexer.TokenType, int) {
	if p == inCommand {
		return scanArgument(text)
	}
	return scan(text)
}

// after returns the phase that follows a token other than space.
func (p phase) after(token string) phase {
	if p == inSQL || p == inCommand {
		return p
	}
	keyword, _ := lookupKeyword(token)
	switch word := keyword.text; {
	case p == atStart && word == "EXPLAIN":
		return afterExplain
	case p == afterExplain && word == "QUERY":
		return afterQuery
	case p == afterExplain && word == "ANALYZE", p == afterQuery && word == "PLAN":
		return afterPrefix
	case p.expectsStatement() && word == "CREATE", p == afterCreate && (word == "TEMP" || word == "TEMPORARY"):
		return afterCreate
	case p.expectsStatement() && isCommand(token):
		return inCommand
	case p == afterCreate && word == "TRIGGER", p == inTriggerHead && word != "BEGIN":
		return inTriggerHead
	case p.holdsSemicolons() && token == ";":
		return afterTriggerStep
	case p == inTriggerHead, p == inTriggerBody, p == afterTriggerStep && word != "END":
		return inTriggerBody
	}
	return inSQL
}

func (p phase) expectsStatement() bool { return p == atStart || p == afterExplain || p == afterPrefix }
func (p phase) holdsSemicolons() bool  { return p == inTriggerBody || p == afterTriggerStep }
