package repl

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/parser"
)

// A completer knows what may come next in unfinished text, which the parser would refuse.
// It looks names up at each Tab, so they are those that the open transaction sees.
type completer struct {
	ctx  context.Context
	conn *sett.Conn
}

var (
	// A string, a quoted name or a comment may lack its end.
	sqlToken = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(\*/|$)|('[^']*'?)+|("[^"]*"?)+|\[[^\]]*\]?|` + "`[^`]*`?" + `|[\pL\pN\pM_$]+|\S`)
	nameLike = regexp.MustCompile("^[\\pL_\"`\\[]")
	// An argument is a word of a dot command or a sorted-set command.
	argument   = regexp.MustCompile(`"[^"]*"?|'[^']*'?|\S+`)
	optionWord = regexp.MustCompile(`[A-Z]{2,}`)

	firstWords = strings.Fields(`ALTER ANALYZE BEGIN COMMIT CREATE DELETE DROP END EXPLAIN INSERT PRAGMA REINDEX
		RELEASE REPLACE ROLLBACK SAVEPOINT SELECT UPDATE VACUUM VALUES WAIT WITH`)
	typeNames = strings.Fields("BLOB INTEGER NUMERIC REAL TEXT")
	// Most statements need only these, so they are not hidden among rarer ones: WHE is WHERE, not WHEN.
	commonWords = strings.Fields("FROM GROUP HAVING JOIN LIMIT ORDER RETURNING VALUES WHERE")
)

// complete takes an entry, cut at the cursor.
func (c completer) complete(before, after string) completion {
	if strings.HasPrefix(strings.TrimSpace(before), ".") {
		return c.completeDotCommand(lastArgument(before))
	}
	tokens := sqlToken.FindAllString(before, -1)
	for slices.Contains(tokens, ";") {
		tokens = tokens[slices.Index(tokens, ";")+1:]
	}
	word := ""
	if n := len(tokens) - 1; n >= 0 && strings.HasSuffix(before, tokens[n]) {
		if isComment(tokens[n]) {
			return completion{}
		}
		if nameLike.MatchString(tokens[n]) || tokens[n][0] == '\'' {
			tokens, word = tokens[:n], tokens[n]
		}
	}
	tokens = slices.DeleteFunc(tokens, isComment)
	if len(tokens) > 0 && isOneOf(tokens[0], "EXPLAIN") {
		tokens = tokens[1:]
	}
	if len(tokens) == 0 {
		return choose(word, inCaseOf(word, firstWords, parser.Commands()))
	}
	if i := slices.IndexFunc(setTopics, func(t topic) bool { return isOneOf(tokens[0], t.name) }); i >= 0 {
		_, word := lastArgument(before)
		return choose(word, c.sets(word, asSetArgument), inCaseOf(word, optionWord.FindAllString(setTopics[i].params, -1)))
	}
	return c.completeSQL(tokens, word, slices.Concat(tokens, sqlToken.FindAllString(after, -1)))
}

// completeSQL takes the tokens before the word, and those of the whole statement.
func (c completer) completeSQL(tokens []string, word string, statement []string) completion {
	back := func(n int) string {
		if n > len(tokens) {
			return ""
		}
		return tokens[len(tokens)-n]
	}
	keywords := inCaseOf(word, parser.Keywords(), typeNames)
	switch last := back(1); {
	case strings.HasPrefix(word, "'"):
		if last != "=" || !isOneOf(back(2), "key") {
			return completion{}
		}
		return choose(word, c.sets(word, func(key string) string { return "'" + strings.ReplaceAll(key, "'", "''") + "'" }))
	case last == "." && isOneOf(back(2), "main", "temp"):
		return choose(word, c.tables)
	case last == ".":
		return choose(word, c.columnsOf(c.tableCalled(back(2), statement)))
	case isOneOf(last, "INDEX", "REINDEX"), isOneOf(last, "BY") && isOneOf(back(2), "INDEXED"), isOneOf(last, "EXISTS") && isOneOf(back(3), "INDEX"):
		return choose(word, c.indexes, keywords)
	case isOneOf(last, "FROM", "JOIN", "INTO", "UPDATE", "TABLE", "VIEW", "REFERENCES", "ANALYZE", "EXISTS"),
		isOneOf(last, "ON") && isOneOf(tokens[0], "CREATE"):
		return choose(word, c.tables, keywords)
	}
	columns, functions := c.columnsOf(c.tablesIn(statement)), among(function.Names()...)
	if endsOperand(back(1), back(2)) {
		return choose(word, inCaseOf(word, commonWords), keywords, columns)
	}
	return choose(word, columns, func() []string { return slices.Concat(keywords(), functions(), c.tables()) })
}

// endsOperand reports whether a keyword is likelier than a name after the last token.
func endsOperand(last, previous string) bool {
	if last == "*" {
		return isOneOf(previous, "SELECT", ",", ".")
	}
	return last == ")" || !strings.ContainsAny(last[:1], "(,=<>+-/%|&~") &&
		!isOneOf(last, "SELECT", "DISTINCT", "WHERE", "AND", "OR", "NOT", "ON", "BY", "SET", "HAVING",
			"CASE", "WHEN", "THEN", "ELSE", "RETURNING", "ZRANGE", "COLUMN", "BETWEEN")
}

func (c completer) completeDotCommand(earlier []string, word string) completion {
	var names []string
	for _, command := range commands() {
		names = append(names, command.name)
	}
	if len(earlier) == 0 {
		return choose(word, among(names...))
	}
	command, _ := findCommand(earlier[0])
	switch params := command.params; {
	case command.name == ".help":
		for i, name := range names {
			names[i] = name[1:]
		}
		return choose(word, among(slices.Concat(names, helpTopics)...), inCaseOf(word, parser.Commands()))
	case params == "on|off":
		return choose(word, among("on", "off"))
	case strings.Contains(params, "MODE"):
		return choose(word, among(Modes()...))
	case strings.Contains(params, "PATTERN"), strings.HasSuffix(params, "TABLE") && slices.ContainsFunc(earlier[1:], isFile):
		return choose(word, c.tables)
	case strings.Contains(params, "FILE"), strings.Contains(params, "DIR"):
		return choose(word, paths(word))
	}
	return completion{}
}

// lastArgument parts the word that ends the text from those before it.
func lastArgument(text string) (earlier []string, word string) {
	words := argument.FindAllString(text, -1)
	if n := len(words) - 1; strings.HasSuffix(text, words[n]) {
		return words[:n], words[n]
	}
	return words, ""
}

func isFile(word string) bool {
	info, err := os.Stat(strings.Trim(word, `"'`))
	return err == nil && !info.IsDir()
}

// paths lists the folder that a word names so far. A folder's quote stays open, for what is in it.
func paths(word string) func() []string {
	return func() (choices []string) {
		dir, start := filepath.Split(strings.TrimLeft(word, `"'`))
		entries, _ := os.ReadDir(filepath.Clean(dir))
		for _, entry := range entries {
			path, quote := dir+entry.Name(), ""
			if strings.Contains(path, " ") {
				quote = `"`
			}
			switch {
			case start == "" && strings.HasPrefix(entry.Name(), "."):
			case entry.IsDir():
				choices = append(choices, quote+path+string(filepath.Separator))
			default:
				choices = append(choices, quote+path+quote)
			}
		}
		return choices
	}
}

// inCaseOf offers keywords in lower case to one who types them so.
func inCaseOf(word string, lists ...[]string) func() []string {
	keywords := slices.Concat(lists...)
	if word != "" && word == strings.ToLower(word) {
		for i, keyword := range keywords {
			keywords[i] = strings.ToLower(keyword)
		}
	}
	return among(keywords...)
}

func isOneOf(token string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, token) })
}

func isComment(token string) bool {
	return strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}
