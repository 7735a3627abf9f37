package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// ALTER TABLE must bind the views that read its table, and should not pay for the others. The
// catalog parses no SQL, so it lists each view under the words of its text. However a name is
// quoted, its words are among those: a view that reads "order lines" has the word order. The
// search may find a view too many, such as one with a column of that name, and never one too few.

// ViewsMentioning returns, oldest first, the session's views that may read a table or view with
// one of these names, directly or through other views.
func (s *Schema) ViewsMentioning(names ...string) []*View {
	found := map[Space]*View{}
	for pending := slices.Clone(names); len(pending) > 0; pending = pending[1:] {
		longest := longestWord(pending[0])
		if longest == "" {
			return s.Views()
		}
		for _, owner := range s.ownersSeen() {
			for view := range s.mentions.Under(nameKey(owner, longest)) {
				if found[view.ID] == nil {
					found[view.ID], pending = view, append(pending, view.Name)
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *View) int { return cmp.Compare(a.ID, b.ID) })
}

// longestWord returns the word of a name that is likely to be the rarest, or "" if it has none.
func longestWord(name string) string {
	return slices.MaxFunc(append(wordsOf(name), ""), func(a, b string) int { return cmp.Compare(len(a), len(b)) })
}

// wordsOf returns the different runs of letters, digits and underscores in a text.
func wordsOf(text string) []string {
	words := strings.FieldsFunc(FoldName(text), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	slices.Sort(words)
	return slices.Compact(words)
}
