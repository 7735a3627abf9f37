package executor

import "bytes"

// A rowQueue is a container/heap of the rows that a recursive query has yet to step from.
// They leave in the order of their keys, and rows with equal keys in the order that they came.
type rowQueue []*queuedRow

func (q rowQueue) Len() int      { return len(q) }
func (q rowQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *rowQueue) Push(x any)   { *q = append(*q, x.(*queuedRow)) }

func (q rowQueue) Less(i, j int) bool {
	c := bytes.Compare(q[i].key, q[j].key)
	return c < 0 || c == 0 && q[i].number < q[j].number
}

func (q *rowQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
