//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett"
)

// errWrong marks an answer that differs from the model. No strike excuses it.
var errWrong = errors.New("wrong answer")

// A row is its values as text, such as (7, "ada"). A long text appears as its
// size and checksum, so that rows are cheap to keep, sort and print.
type row string

func rowOf(values ...any) row {
	words := make([]string, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case string:
			if len(value) > 100 {
				words[i] = fmt.Sprintf("%d bytes with CRC %08x", len(value), crc32.ChecksumIEEE([]byte(value)))
			} else {
				words[i] = strconv.Quote(value)
			}
		case float64:
			words[i] = fmt.Sprintf("%#g", value)
		default:
			words[i] = fmt.Sprint(value)
		}
	}
	return row("(" + strings.Join(words, ", ") + ")")
}

func rowsFor(first, last int, rowAt func(i int) row) (rows []row) {
	for i := first; i <= last; i++ {
		rows = append(rows, rowAt(i))
	}
	return rows
}

// A querier is a database or a transaction.
type querier interface {
	Query(ctx context.Context, statement string, args ...any) (*sett.Rows, error)
}

// query yields the rows of a statement, or at last an error that names it.
func query(ctx context.Context, q querier, statement string) iter.Seq2[sett.Row, error] {
	return func(yield func(sett.Row, error) bool) {
		rows, err := q.Query(ctx, statement)
		if err == nil {
			var next sett.Row
			for next, err = range rows.All() {
				if err == nil && !yield(next, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(sett.Row{}, fmt.Errorf("%s: %w", statement, err))
		}
	}
}

func readRows(ctx context.Context, q querier, statement string) (rows []row, _ error) {
	for next, err := range query(ctx, q, statement) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, rowOf(next.Values()...))
	}
	return rows, nil
}

func expect(ctx context.Context, q querier, statement string, want []row) error {
	got, err := readRows(ctx, q, statement)
	if err != nil {
		return err
	}
	return compare(statement, got, want)
}

func expectInAnyOrder(ctx context.Context, q querier, statement string, want []row) error {
	got, err := readRows(ctx, q, statement)
	if err != nil {
		return err
	}
	return compare(statement, sorted(got), sorted(want))
}

func sorted(rows []row) []row { return slices.Sorted(slices.Values(rows)) }

func compare(what string, got, want []row) error {
	if slices.Equal(got, want) {
		return nil
	}
	return fmt.Errorf("%w: %s gives %d rows and the model %d; missing: %s; unexpected: %s",
		errWrong, what, len(got), len(want), describeExcess(want, got), describeExcess(got, want))
}

// describeExcess counts the rows that a has more often than b, and shows the first few.
func describeExcess(a, b []row) string {
	unmatched := map[row]int{}
	for _, r := range b {
		unmatched[r]++
	}
	var excess []row
	for _, r := range a {
		if unmatched[r]--; unmatched[r] < 0 {
			excess = append(excess, r)
		}
	}
	if len(excess) == 0 {
		return "none"
	}
	return fmt.Sprintf("%d, such as %v", len(excess), excess[:min(len(excess), 3)])
}
