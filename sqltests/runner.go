package sqltests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
)

// A runner checks the records of one file.
type runner struct {
	opts    Options
	file    *file
	db      *database
	summary *Summary
	labels  map[string]labelled
	edits   []edit
	// usualLayout is that of the last result with several columns. A query whose
	// expected result is empty has no layout of its own.
	usualLayout layout
}

// labelled is the first result that had a label.
type labelled struct {
	line int
	hash string
}

func (r *runner) run(ctx context.Context) error {
	for i := range r.file.records {
		rec := &r.file.records[i]
		if r.opts.NoOptimizer && rec.isExplain() {
			continue
		}
		failure := r.check(ctx, rec)
		if err := ctx.Err(); err != nil {
			return err
		}
		if failure == nil {
			r.summary.Passed++
		} else if err := r.report(rec, failure); err != nil {
			return err
		}
	}
	if err := r.db.checkIntegrity(ctx); err != nil {
		return fmt.Errorf("the closing PRAGMA integrity_check failed: %w", err)
	}
	return nil
}

// report writes the failure's first line, the record's SQL, and then any diff.
func (r *runner) report(rec *record, failure error) error {
	r.summary.Failed++
	reason, diff, _ := strings.Cut(failure.Error(), "\n")
	text := fmt.Sprintf("%s:%d: %s\n\t%s\n%s", r.file.path, rec.header.number, reason,
		strings.ReplaceAll(rec.sql, "\n", "\n\t"), diff)
	hideControl := func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return '@'
		}
		return c
	}
	_, err := fmt.Fprintln(r.opts.Output, strings.Map(hideControl, text))
	return err
}

// check runs a record and returns why it fails, if it does.
func (r *runner) check(ctx context.Context, rec *record) error {
	ctx, cancel := context.WithTimeout(ctx, r.opts.Timeout)
	defer cancel()
	conn, err := r.db.connection(ctx, rec.connection)
	if err != nil {
		return err
	}
	var rows result
	var changed sett.Result
	if rec.expect == expectRows {
		rows, err = query(ctx, conn, rec.sql, rec.types)
	} else {
		changed, err = conn.Exec(ctx, rec.sql)
	}

	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("gave up after %v: the record is slow, or waits for another connection", r.opts.Timeout)
	case rec.expect == expectError:
		return checkError(rec, err)
	case err != nil:
		return err
	case rec.expect == expectCount:
		return r.checkCount(rec, changed.RowsAffected)
	case rec.expect == expectRows:
		rows.sort(rec.sort)
		labelErr := r.checkLabel(rec, rows)
		if err := r.checkRows(rec, rows); err != nil {
			return err
		}
		return labelErr
	}
	return nil
}

func checkError(rec *record, err error) error {
	if err == nil {
		return errors.New("expected an error, but the SQL succeeded")
	}
	if !rec.pattern.MatchString(err.Error()) {
		return fmt.Errorf("expected an error matching `%s`, got: %w", rec.pattern, err)
	}
	return nil
}

func (r *runner) checkCount(rec *record, count int64) error {
	switch {
	case count == rec.count:
	case r.opts.Rewrite:
		r.edits = append(r.edits, countEdit(rec, count))
	default:
		return fmt.Errorf("expected %d rows affected, got %d", rec.count, count)
	}
	return nil
}

func (r *runner) checkLabel(rec *record, got result) error {
	if rec.label == "" {
		return nil
	}
	first, seen := r.labels[rec.label]
	if !seen {
		r.labels[rec.label] = labelled{rec.header.number, got.hash()}
	} else if first.hash != got.hash() {
		return fmt.Errorf("the result differs from that of line %d, which also has the label %s", first.line, rec.label)
	}
	return nil
}

func (r *runner) checkRows(rec *record, got result) error {
	want := rec.expectedLines()
	written := r.usualLayout
	if len(want) > 0 {
		written = layoutOf(want, got.columns)
		if written != hashed && got.columns > 1 {
			r.usualLayout = written
		}
	}
	switch {
	case got.matches(want):
	case r.opts.Rewrite:
		r.edits = append(r.edits, resultEdit(rec, r.rewritten(rec, got, written)))
	default:
		return fmt.Errorf("wrong result (-expected +actual)\n%s", cmp.Diff(want, got.lines(written)))
	}
	return nil
}

// rewritten keeps the written layout, unless the hash threshold decides otherwise
// or the lines would not read back as these values.
func (r *runner) rewritten(rec *record, got result, written layout) []string {
	if rec.hashThreshold > 0 {
		if int64(len(got.values)) > rec.hashThreshold {
			written = hashed
		} else if written == hashed {
			written = r.usualLayout
		}
	}
	lines := got.lines(written)
	if slices.ContainsFunc(lines, isBlank) || slices.ContainsFunc(lines, isComment) || isHash(lines) {
		return got.lines(hashed)
	}
	return lines
}
