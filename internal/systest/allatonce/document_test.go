//go:build linux

package allatonce

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/settdb/sett"
)

// withNumberOrder orders texts of digits by their value, so '07' equals '7' and comes before '10'.
var withNumberOrder = sett.WithCollation("number", func(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(len(a)-len(b), strings.Compare(a, b))
})

// A latest is an aggregate that gives the last text that it got.
type latest struct{ text string }

func (l *latest) Step(text string) { l.text = text }

func (l *latest) Value() string { return l.text }

var withLatest = sett.WithAggregate("latest", func() *latest { return new(latest) })

// documents keeps 21 rows of JSONB under a key that has the program's collation. Each step
// adds one, and then finds it by another spelling of its key and edits it.
var documents = feature{
	name: "documents", pause: 20 * time.Millisecond,
	schema: `CREATE TABLE documents (code TEXT COLLATE number PRIMARY KEY, body BLOB CHECK (json_valid(body, 8)));
		CREATE INDEX documents_by_n ON documents (body ->> 'n') RANKED;
		INSERT INTO documents SELECT i, jsonb_object('n', i) FROM ` + series(1, 21),
	step: script(`DELETE FROM documents WHERE code <= '0' || $n;
		INSERT INTO documents VALUES ($n + 21, jsonb('{n: 0}'));
		INSERT INTO documents VALUES ('00' || ($n + 21), NULL) ON CONFLICT DO UPDATE SET body = jsonb_set(body, '$.n', $n + 21)`),
	model: func(n int) state {
		body := func(i int) []byte {
			digits := fmt.Sprint(i)
			const object, text, integer = 0xc, 0x7, 0x3 // the low half of a header, whose high half is the payload's size
			return append([]byte{byte(3+len(digits))<<4 | object, 1<<4 | text, 'n', byte(len(digits))<<4 | integer}, digits...)
		}
		return state{
			tables:  results{"documents": rowsFor(n+1, n+21, func(i int) row { return rowOf(fmt.Sprint(i), body(i)) })},
			indexes: []string{"documents_by_n"},
			queries: results{
				"SELECT latest(code ORDER BY code), median(body ->> 'n') FROM documents": {rowOf(fmt.Sprint(n+21), float64(n+11))},
			},
		}
	},
}
