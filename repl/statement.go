package repl

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/settdb/sett"
	"github.com/settdb/sett/parser"
)

var (
	explains    = regexp.MustCompile(`^(?i)EXPLAIN\b`)
	changesRows = regexp.MustCompile(`^(?i)(INSERT|REPLACE|UPDATE|DELETE|WITH)\b`)
	buildsIndex = regexp.MustCompile(`^(?i)(CREATE\s+(UNIQUE\s+)?INDEX|REINDEX)\b`)
)

func (s *shell) runStatement(ctx context.Context, piece parser.Piece) error {
	start := time.Now()
	err := s.withOutput(ctx, func(ctx context.Context) error { return s.printResult(ctx, piece) })
	if s.timer && err == nil {
		fmt.Fprintf(s.stderr, "Run Time: %.3f ms\n", time.Since(start).Seconds()*1000)
	}
	return err
}

func (s *shell) printResult(ctx context.Context, piece parser.Piece) error {
	rows, err := s.query(ctx, piece.Text)
	if err != nil {
		return err
	}
	defer rows.Close()
	var names []string
	for _, column := range rows.Columns() {
		names = append(names, column.Name)
	}
	f := s.format
	forPeople := s.out.terminal && f.modeOn(s.out) == "table"
	if forPeople && explains.MatchString(piece.Text) { // a plan is laid out already
		f, forPeople = format{mode: "list"}, false
	}
	if len(names) == 0 {
		if forPeople && changesRows.MatchString(piece.Text) {
			return s.printChanges(ctx)
		}
		return nil
	}
	count, err := printRows(f.newPrinter(s.out, names, piece.Command), rows)
	if err != nil || !forPeople {
		return err
	}
	return s.out.writeEscaped(s.out.dim(rowCount(count)))
}

func (s *shell) query(ctx context.Context, statement string) (*sett.Rows, error) {
	if buildsIndex.MatchString(statement) && isTerminal(s.stderr) {
		defer s.showIndexBuild(ctx)()
	}
	return s.conn.Query(ctx, statement)
}

func printRows(p printer, rows *sett.Rows) (count int64, _ error) {
	for row, err := range rows.All() {
		if err == nil {
			err = p.row(row.Values())
		}
		if err != nil {
			return count, cmp.Or(err, p.end(false))
		}
		count++
	}
	return count, p.end(true)
}

func (s *shell) printChanges(ctx context.Context) error {
	var count int64
	// The write has happened, so a late Ctrl-C must not report it as interrupted.
	if err := s.conn.QueryRow(context.WithoutCancel(ctx), "SELECT changes()").Scan(&count); err != nil {
		return err
	}
	return s.out.writeEscaped(s.out.dim(rowCount(count) + " changed"))
}

func rowCount(n int64) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), "row", "")
}
