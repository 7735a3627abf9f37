package parser

import (
	"slices"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqltext"
)

// A Window says which rows a window function sees. It extends the window named Base, if any.
type Window struct {
	Base        Name        `parser:"'(' ((?! 'PARTITION' | 'ROWS' | 'RANGE' | 'GROUPS') @@)?"`
	PartitionBy []Expr      `parser:"('PARTITION' 'BY' @@ (',' @@)*)?"`
	OrderBy     []OrderTerm `parser:"('ORDER' 'BY' @@ (',' @@)*)?"`
	Frame       *Frame      `parser:"@@? ')'"`
}

func (w *Window) String() string {
	return "(" + words(optional(w.Base), clause("PARTITION BY", commas(w.PartitionBy)),
		clause("ORDER BY", commas(w.OrderBy)), optional(w.Frame)) + ")"
}

// A NamedWindow is one definition of a WINDOW clause.
type NamedWindow struct {
	Name   Name    `parser:"@@ 'AS'"`
	Window *Window `parser:"@@"`
}

func (w NamedWindow) String() string { return words(w.Name.String(), "AS", w.Window.String()) }

// A Frame narrows a window to the rows around the current one.
type Frame struct {
	Unit    string // ROWS RANGE GROUPS
	Start   FrameBound
	End     *FrameBound // nil without BETWEEN
	Exclude string      // "NO OTHERS" "CURRENT ROW" GROUP TIES
}

// A FrameBound is one end of a Frame.
type FrameBound struct {
	Offset Expr
	Kind   string // "UNBOUNDED PRECEDING" PRECEDING "CURRENT ROW" FOLLOWING "UNBOUNDED FOLLOWING"
}

// Parse implements participle.Parseable.
func (f *Frame) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if !c.at("ROWS", "RANGE", "GROUPS") {
		return participle.NextMatch
	}
	offset := c.offset()
	f.Unit = c.Next().Value
	between := c.accept("BETWEEN")
	f.Start = c.frameBound("PRECEDING")
	end := FrameBound{Kind: "CURRENT ROW"}
	if between {
		c.expect("AND")
		end = c.frameBound("FOLLOWING")
		f.End = &end
	}
	order := []string{"UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "UNBOUNDED FOLLOWING"}
	if slices.Index(order, f.Start.Kind) > slices.Index(order, end.Kind) {
		panic(refusal(offset, "unsupported frame specification: it cannot start at %s and end at %s", f.Start.Kind, end.Kind))
	}
	switch {
	case !c.accept("EXCLUDE"):
	case c.accept("NO", "OTHERS"):
		f.Exclude = "NO OTHERS"
	case c.accept("CURRENT", "ROW"):
		f.Exclude = "CURRENT ROW"
	default:
		f.Exclude = c.expect("GROUP", "TIES")
	}
	return nil
}

// frameBound reads a bound that may be unbounded only in the given direction.
func (c cursor) frameBound(direction string) FrameBound {
	switch {
	case c.accept("UNBOUNDED", direction):
		return FrameBound{Kind: "UNBOUNDED " + direction}
	case c.accept("CURRENT", "ROW"):
		return FrameBound{Kind: "CURRENT ROW"}
	}
	return FrameBound{Offset: c.expr(), Kind: c.expect("PRECEDING", "FOLLOWING")}
}

func (f *Frame) String() string {
	return words(f.Unit, sqltext.When(f.End != nil, "BETWEEN"), f.Start.String(),
		clause("AND", optional(f.End)), clause("EXCLUDE", f.Exclude))
}

func (b FrameBound) String() string { return words(optional(b.Offset), b.Kind) }
