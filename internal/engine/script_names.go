package engine

import (
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/settdb/sett/parser"
)

// scriptNames finds the named argument that a script's author meant for a sorted-set command.
// A command has no named parameters, so it would take :name as text, and drop the argument.
// A command on its own refuses every named argument, but in a script one may be for an SQL statement.
type scriptNames struct {
	params map[string]bool // the names that SQL statements take
	words  map[string]bool // the names that stand in commands as a bare word, such as :name
	texts  []string        // of the commands
}

const sigils = ":@$"

func (n *scriptNames) add(s *statement) {
	if n.params == nil {
		n.params, n.words = map[string]bool{}, map[string]bool{}
	}
	for _, param := range s.Params {
		if param != "" {
			n.params[param[1:]] = true
		}
	}
	if _, isCommand := s.planned().(*parser.Command); !isCommand {
		return
	}
	for word := range strings.FieldsSeq(strings.TrimSuffix(s.text, ";")) {
		if strings.IndexByte(sigils, word[0]) >= 0 {
			n.words[word[1:]] = true
		}
	}
	n.texts = append(n.texts, s.text)
}

func (n *scriptNames) check(args []driver.NamedValue) error {
	commands := strings.Join(n.texts, "\n")
	for _, arg := range args {
		if arg.Name == "" {
			continue
		}
		meant := n.words[arg.Name]
		// Within a word, as in user:id, the name is most likely just text, unless nothing else wants the argument.
		for _, sigil := range sigils {
			meant = meant || !n.params[arg.Name] && strings.Contains(commands, string(sigil)+arg.Name)
		}
		if meant {
			return fmt.Errorf("a sorted-set command has no named parameters: :%s is plain text there, so use ?", arg.Name)
		}
	}
	return nil
}
