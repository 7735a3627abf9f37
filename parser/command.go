package parser

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/sqltext"
)

// Commands returns the names of the sorted-set commands, sorted and in upper case.
func Commands() (names []string) {
	for _, command := range redis.Commands() {
		names = append(names, command.Name)
	}
	slices.Sort(names)
	return names
}

func isCommand(word string) bool {
	_, ok := redis.Lookup(upper(word))
	return ok
}

// isTableInPlaceOfCommand reports whether a command's name lacks the arguments that it needs. After
// EXPLAIN ANALYZE it is then the name of a table to analyze, such as keys.
func isTableInPlaceOfCommand(name, next *lexer.Token) bool {
	command, _ := redis.Lookup(name.Value)
	return name.Type == tokenCommand && command.Least > 0 && (next.EOF() || next.Type == tokenSymbol)
}

// Command is a command on sorted sets or their keys. The planner checks its arguments.
type Command struct {
	Name string // upper case
	Args []Word
}

func (c cursor) command() *Command {
	command := &Command{Name: c.Next().Value}
	var tokens []*lexer.Token
	for c.Peek().Type == tokenArgument || c.Peek().Type >= tokenParam {
		tokens = append(tokens, c.Peek())
		command.Args = append(command.Args, word(c.Next()))
	}
	if failed := findBuriedParam(tokens); failed != nil {
		panic(failed)
	}
	return command
}

var numberedParam = regexp.MustCompile(`[$?][0-9]+`)

// findBuriedParam refuses a bare word such as limit:$1 in a command that numbers its parameters in
// that way and up to that number. Its author surely meant the parameter, and would get the text.
// In any other command there can be no such argument, and the word is what it says.
func findBuriedParam(tokens []*lexer.Token) *failure {
	params, sigils := 0, map[byte]bool{}
	for _, token := range tokens {
		if token.Type >= tokenParam {
			params = max(params, int(token.Type-tokenParam)+1)
			sigils[token.Value[0]] = sigils[token.Value[0]] || token.Value != "?"
		}
	}
	for _, token := range tokens {
		if params == 0 || token.Type != tokenArgument || token.Value[0] == '\'' || token.Value[0] == '"' {
			continue
		}
		for _, param := range numberedParam.FindAllString(token.Value, -1) {
			if n, _ := strconv.Atoi(param[1:]); sigils[param[0]] && 1 <= n && n <= params {
				return refusal(token.Pos.Offset, "found %s inside %s, but a parameter is a whole argument: pass all of the word as one, or quote it to mean the text",
					param, excerpt(token.Value))
			}
		}
	}
	return nil
}

func (c *Command) String() string { return words(c.Name, sqltext.Join(c.Args, " ")) }

// Word is a parameter, or text with its quotes and escapes resolved.
type Word struct {
	Param *Param
	Text  string
}

func word(token *lexer.Token) Word {
	switch {
	case token.Type >= tokenParam:
		return Word{Param: &Param{Slot: int(token.Type - tokenParam)}}
	case token.Value[0] == '\'':
		return Word{Text: unquote(token.Value)}
	case token.Value[0] == '"':
		return Word{Text: unescape(token.Value[1 : len(token.Value)-1])}
	}
	return Word{Text: token.Value}
}

// In a redis-cli string, a backslash before one of escapeLetters stands for the
// byte at the same place in escapedBytes.
const (
	escapeLetters = `nrtba"\`
	escapedBytes  = "\n\r\t\b\a\"\\"
)

// unescape also resolves \xHH, and drops a backslash before any other byte.
func unescape(text string) string {
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == '\\' {
			i++
			b = text[i]
			if letter := strings.IndexByte(escapeLetters, b); letter >= 0 {
				b = escapedBytes[letter]
			} else if b == 'x' && isHexDigit(byteAt(text, i+1)) && isHexDigit(byteAt(text, i+2)) {
				n, _ := strconv.ParseUint(text[i+1:i+3], 16, 8)
				b, i = byte(n), i+2
			}
		}
		out = append(out, b)
	}
	return string(out)
}

// String gives the word bare if it reads back so, and otherwise as a redis-cli string.
func (w Word) String() string {
	if w.Param != nil {
		return w.Param.String()
	}
	escaped := escape(w.Text)
	if escaped == w.Text && w.Text != "" && w.Text[0] != '\'' && !numberedParam.MatchString(w.Text) {
		if typ, n := scanArgument(w.Text); typ == tokenArgument && n == len(w.Text) {
			return w.Text
		}
	}
	return `"` + escaped + `"`
}

func escape(text string) string {
	var out strings.Builder
	for text != "" {
		r, n := utf8.DecodeRuneInString(text)
		switch letter := strings.IndexByte(escapedBytes, text[0]); {
		case letter >= 0:
			out.WriteString(`\` + escapeLetters[letter:letter+1])
		case r != utf8.RuneError && unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, `\x%02x`, text[0])
			n = 1
		}
		text = text[n:]
	}
	return out.String()
}
