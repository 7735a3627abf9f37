package repl

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/settdb/sett/internal/value"
)

// quoteName always quotes, since the reader may have keywords that Sett has not.
func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// literals writes values so that Sett and SQLite read back the same types and bits.
func literals(values []any) string {
	texts := make([]string, len(values))
	for i, v := range values {
		switch v := v.(type) {
		case int64:
			texts[i] = strconv.FormatInt(v, 10)
		case float64:
			texts[i] = realLiteral(v)
		case string:
			texts[i] = quoteText(v)
		case []byte:
			texts[i] = fmt.Sprintf("X'%x'", v)
		default:
			texts[i] = "NULL"
		}
	}
	return strings.Join(texts, ",")
}

// realLiteral gives the fewest digits only to everyday numbers. SQLite can misread others
// by a bit, since their fewest digits may lie almost halfway to the next real.
func realLiteral(f float64) string {
	if math.IsInf(f, 0) {
		return value.Real(f).SQL()
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) > 4 || len(whole)+len(fraction) > 15 {
		text = strconv.FormatFloat(f, 'g', 17, 64)
	}
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

// quoteText spells out what a terminal would obey, or the reader of a script would change:
// it drops a CR before a line feed, and sqlite3 ends a line at a zero byte.
func quoteText(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	switch {
	case utf8.ValidString(text) && !strings.ContainsFunc(text, isControl):
		return quoted
	case utf8.ValidString(text) && !strings.Contains(text, `\r`) && !strings.ContainsFunc(strings.ReplaceAll(text, "\r", ""), isControl):
		return "replace(" + strings.ReplaceAll(quoted, "\r", `\r`) + `,'\r',char(13))`
	}
	return fmt.Sprintf("CAST(X'%x' AS TEXT)", text)
}

// quoteJSON is quoteText for a pragma's argument, which cannot be an expression. JSON has escapes of its own.
func quoteJSON(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if isControl(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return quoteText(escaped.String())
}
