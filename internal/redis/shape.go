package redis

import (
	"regexp"
	"slices"
	"strings"
)

// A command's plan depends on its options and on how many words it has, but not on its keys, members or numbers.
// So commands that differ only in those can share the plan of one statement, their shape:
//
//	zadd board gt 120 ada    ZADD ? gt ? ?
//	ZUNION 2 may june        ZUNION 2 ? ?
//
// Any word that spells an option stays in the shape, even if it turns out to be a member. So does numkeys,
// which says where the keys end.

const longestOption = len("WITHSCORES")

// options holds each word in capitals that some command's usage has.
var options = func() map[string]bool {
	found, capitals := map[string]bool{}, regexp.MustCompile(`[A-Z]+`)
	for _, command := range commands {
		for _, option := range capitals.FindAllString(command.Usage, -1) {
			found[option] = true
		}
	}
	return found
}()

// numkeysAt has the position of numkeys among the arguments, for the commands that take it.
var numkeysAt = func() map[string]int {
	positions := map[string]int{}
	for _, command := range commands {
		if at := slices.Index(strings.Fields(command.Usage), "numkeys"); at >= 0 {
			positions[command.Name] = at
		}
	}
	return positions
}()

// AppendUpper appends a word with its ASCII letters in upper case. Redis folds no others.
func AppendUpper(to []byte, word string) []byte {
	for i := range len(word) {
		b := word[i]
		if 'a' <= b && b <= 'z' {
			b -= 'a' - 'A'
		}
		to = append(to, b)
	}
	return to
}

func isOption(word string) bool {
	var upper [longestOption]byte
	return len(word) <= longestOption && options[string(AppendUpper(upper[:0], word))]
}

// AppendShape appends the shape of the command with these arguments, and calls parameter with each that has become one.
// There is no shape if numkeys is not a small number.
func (c Command) AppendShape(text []byte, args []string, parameter func(word string)) (_ []byte, ok bool) {
	numkeys, hasNumkeys := numkeysAt[c.Name]
	text = append(text, c.Name...)
	for i, word := range args {
		if hasNumkeys && i == numkeys {
			if word == "" || len(word) > 3 || strings.Trim(word, "0123456789") != "" {
				return text, false
			}
		} else if !isOption(word) {
			parameter(word)
			word = "?"
		}
		text = append(append(text, ' '), word...)
	}
	return text, true
}
