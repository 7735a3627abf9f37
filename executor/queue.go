package executor

import "bytes"

// A rank orders the items of a queue: by key, and equal keys by number.
type rank struct {
	key    []byte
	number int
}

func (r *rank) place() *rank { return r }

// A queue is a container/heap of ranked items.
type queue[T interface{ place() *rank }] []T

func (q queue[T]) Len() int      { return len(q) }
func (q queue[T]) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue[T]) Push(x any)   { *q = append(*q, x.(T)) }

func (q queue[T]) Less(i, j int) bool {
	a, b := q[i].place(), q[j].place()
	c := bytes.Compare(a.key, b.key)
	return c < 0 || c == 0 && a.number < b.number
}

func (q *queue[T]) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
