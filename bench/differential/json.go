package differential

import (
	"fmt"
	"strings"
)

// This file writes calls of the JSON functions on documents of their own. They read no table, so unlike
// other expressions they may fail. JSONB is compared byte for byte.

// Left out, as docs/functions.md says: a string that ends in an escaped line break, and a hexadecimal number over 64 bits.
var (
	jsonAtoms = []string{
		"null", "true", "false", "0", "-0", "7", "-12", "123456789", "9223372036854775808", "1.50", "-2e3", "0.5E-2",
		`""`, `"a"`, `"it's"`, `"é"`, `"a\nb"`, `"\u00e9\"\\"`, `"\ud83d\ude00"`, `"eleven long"`, `"twelve long."`,
		`"` + strings.Repeat("long ", 50) + `"`,
	}
	json5Atoms = []string{
		"0x1F", "-0Xa", "+3", ".5", "-5.", "+1.e2", "Infinity", "-inf", "NaN", `'a'`, `'say "a"'`, `"\x41\v\'"`, "'a\\\nb'", "\"a\tb\"",
	}
	jsonLabels  = []string{`"a"`, `"a"`, `"b"`, `"b"`, `"c d"`, `"\u0061"`, `""`, `"é"`}
	json5Labels = []string{"a", "b", "$_1", `\u0062`, "'a'", "nullable"}
	jsonSteps   = []string{".a", ".a", ".a", ".b", ".b", "[0]", "[0]", "[0]", "[1]", "[#]", "[#-1]", "[9]", `."c d"`, `."\u0062"`, ".z"}
)

func (g *generator) jsonText(depth int) string {
	either := func(standard, json5 []string) string {
		if g.chance(15) {
			return pick(g, json5)
		}
		return pick(g, standard)
	}
	if depth == 0 || g.chance(25) {
		return either(jsonAtoms, json5Atoms)
	}
	isObject := g.chance(55)
	children := repeat(g.IntN(4), func() string {
		return g.maybe(10, " ") + when(isObject, either(jsonLabels, json5Labels)+":") + g.jsonText(depth-1) + g.maybe(3, g.oneOf(" ", "/**/"))
	})
	inside := strings.Join(children, ",") + when(len(children) > 0, g.maybe(4, ","))
	if isObject {
		return "{" + inside + "}"
	}
	return "[" + inside + "]"
}

// mistyped returns a document with a character changed, added or left out.
func (g *generator) mistyped() string {
	text := []rune(g.jsonText(2))
	at := g.IntN(len(text))
	typed := g.maybe(75, string(pick(g, []rune(`{}[],:"'\ 01.ex+-/é`))))
	return spell(string(text[:at]) + typed + string(text[at+g.IntN(2):]))
}

// damaged returns JSONB with one of its first bytes changed.
func (g *generator) damaged() string {
	const splice = "unhex(substr(hex(jsonb(%[1]s)), 1, %[2]d) || '%02[3]x' || substr(hex(jsonb(%[1]s)), %[2]d + 3))"
	return fmt.Sprintf(splice, spell(g.jsonText(2)), 2*g.IntN(12), pick(g, []int{g.IntN(256), int(pick(g, []byte(`"\.e-0x`)))}))
}

func (g *generator) jsonPath() string {
	steps := repeat(pick(g, []int{0, 1, 1, 1, 1, 2, 2, 3}), func() string { return pick(g, jsonSteps) })
	return spell("$" + strings.Join(steps, "") + g.maybe(2, g.oneOf(".", "[", "[x]", "[7", `."a`)))
}

// jsonValue returns something to put into a document.
func (g *generator) jsonValue(depth int, bytesShow bool) string {
	if g.chance(35) {
		return g.jsonDocument(depth, bytesShow)
	}
	return spell(g.value(""))
}

// jsonDocument is told whether its user shows the JSONB that it converts the document to, or offsets in that.
//
// Unspecified: the JSONB for text that an edit has just given. SQLite takes the edit's own bytes while it
// has them in a cache, and else parses the text. So only edits that give JSONB are used there.
func (g *generator) jsonDocument(depth int, bytesShow bool) string {
	family := g.oneOf("json", "jsonb", "jsonb")
	editFamily := family
	if bytesShow {
		editFamily = "jsonb"
	}
	bytesShow = editFamily == "jsonb"
	if depth == 0 {
		return fmt.Sprintf(g.oneOf("%s", "%s", "json(%s)", "jsonb(%s)", "jsonb(%s)", "CAST(%s AS BLOB)"), spell(g.jsonText(3)))
	}
	inner := func() string { return g.jsonDocument(g.IntN(depth), bytesShow) }
	several := func(item func() string) string { return list(repeat(1+g.IntN(3), item)) }
	switch g.IntN(9) {
	case 0:
		return family + "_array(" + several(func() string { return g.jsonValue(depth-1, bytesShow) }) + ")"
	case 1:
		return family + "_object(" + several(func() string { return g.oneOf("'a', ", "'b', ", `'"', `) + g.jsonValue(depth-1, bytesShow) }) + ")"
	case 2, 3:
		return editFamily + "_patch(" + inner() + ", " + inner() + ")"
	case 4:
		return editFamily + g.oneOf("_remove(", "_extract(") + inner() + ", " + several(g.jsonPath) + ")"
	}
	return editFamily + g.oneOf("_set(", "_set(", "_insert(", "_replace(", "_array_insert(") + inner() + ", " +
		several(func() string { return g.jsonPath() + ", " + g.jsonValue(0, bytesShow) }) + ")"
}

func (g *generator) readJSON() statement {
	form := g.IntN(10)
	document := g.jsonDocument(g.IntN(3), form == 0 || form == 5)
	var sql string
	switch form {
	case 0:
		sql = fmt.Sprintf("SELECT * FROM %s(%s%s)", g.oneOf("json_each", "json_tree", "jsonb_each", "jsonb_tree"), document, g.maybe(50, ", "+g.jsonPath()))
	case 1:
		sql = fmt.Sprintf(g.oneOf("SELECT %s -> %s", "SELECT %s ->> %s", "SELECT json_type(%s, %s)", "SELECT json_array_length(%s, %s)"), document, g.jsonPath())
	case 2:
		sql = fmt.Sprintf("SELECT %s(%s)", g.oneOf("json", "json_pretty", "json_quote"), document)
	case 3, 4:
		sql = fmt.Sprintf("SELECT json_error_position(d), json_valid(d, %d) FROM (SELECT %s AS d)", 1+g.IntN(15), g.oneOf(g.mistyped(), g.damaged(), document))
	case 5:
		sql = fmt.Sprintf("SELECT %s FROM %s(%s)",
			g.oneOf("jsonb_group_array(value)", "jsonb_group_object(key, value)", "json_group_array(value)"), g.oneOf("json_each", "jsonb_each"), document)
	default:
		sql = "SELECT " + document
	}
	return statement{kind: reading, sql: sql, ordered: true}
}
