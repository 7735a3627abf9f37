package repl

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// mostChoices are listed at once.
const mostChoices = 100

// A completion is the word before the cursor, and what could stand in its place.
type completion struct {
	word    string
	choices []string
}

// quoteMarks may start a word or a choice, and are no part of the name.
const quoteMarks = "\"'`["

// choose returns the choices that start with the word, from the first source that has any.
func choose(word string, sources ...func() []string) completion {
	c := completion{word: word}
	start := func(text string) string { return strings.ToLower(strings.TrimLeft(text, quoteMarks)) }
	for _, source := range sources {
		for _, choice := range source() {
			if strings.HasPrefix(start(choice), start(word)) && !strings.ContainsFunc(choice, unicode.IsControl) {
				c.choices = append(c.choices, choice)
			}
		}
		if c.choices != nil {
			break
		}
	}
	slices.Sort(c.choices)
	c.choices = slices.Compact(c.choices)
	return c
}

func among(choices ...string) func() []string { return func() []string { return choices } }

// extended returns the only choice, or else the word with as much as all choices share.
func (c completion) extended() string {
	if len(c.choices) == 0 {
		return c.word
	}
	shared := []rune(c.choices[0])
	for _, choice := range c.choices[1:] {
		n := 0
		for _, r := range choice {
			if n == len(shared) || unicode.ToLower(r) != unicode.ToLower(shared[n]) {
				break
			}
			n++
		}
		shared = shared[:n]
	}
	if len(c.choices) > 1 && len(shared) <= len([]rune(c.word)) {
		return c.word
	}
	return string(shared)
}

// list sets the choices in columns.
func (c completion) list(width int) string {
	shown, column := c.choices[:min(len(c.choices), mostChoices)], 0
	for _, choice := range shown {
		column = max(column, uniseg.StringWidth(escape(choice))+2)
	}
	var b strings.Builder
	for row := range slices.Chunk(shown, max(1, width/column)) {
		line := ""
		for _, choice := range row {
			line += escape(choice) + padding(escape(choice), column)
		}
		fmt.Fprintln(&b, strings.TrimRight(line, " "))
	}
	if len(shown) < len(c.choices) {
		fmt.Fprintln(&b, "and more")
	}
	return b.String()
}
