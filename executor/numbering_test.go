package executor

import (
	"fmt"
	"testing"

	"github.com/settdb/sett/internal/value"
)

// A worker looks at the size of its buffer only between batches, and a computed key can be far longer than its row.
func TestANumberingKeepsLittleTextHoweverLongTheKeysAre(t *testing.T) {
	var key value.Value
	n := &numbering{keys: []eval{func() value.Value { return key }}, row: make([]value.Value, 1)}
	for i := range 128 {
		key = value.Text(fmt.Sprintf("%20000d", i))
		n.number()
	}
	if n.text.size > smallestBuffer {
		t.Errorf("it keeps %d bytes, for a buffer of %d", n.text.size, smallestBuffer)
	}
	key = value.Text(fmt.Sprintf("%20000d", 0))
	if got := n.number(); got != 0 {
		t.Errorf("the first key now has the number %d", got)
	}
}
