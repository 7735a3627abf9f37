package parser

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/sqltext"
)

// A node prints as its parts with spaces between them. The functions here give
// "" for a part that is absent, and words leaves those out.

func words(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// clause puts a keyword before its body.
func clause(keyword, body string) string {
	if body == "" {
		return ""
	}
	return keyword + " " + body
}

// optional prints a node, which is absent if it is nil or an empty name.
func optional[T interface {
	comparable
	fmt.Stringer
}](node T) string {
	var absent T
	if node == absent {
		return ""
	}
	return node.String()
}

func commas[T fmt.Stringer](nodes []T) string { return sqltext.Join(nodes, ", ") }

func parens(text string) string {
	if text == "" {
		return ""
	}
	return "(" + text + ")"
}
