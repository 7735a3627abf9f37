package repl

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/parser"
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
	kind := s.describe(ctx, piece.Text)
	rows, err := s.query(ctx, piece.Text, kind)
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
	if forPeople && kind == session.Explain { // a plan is laid out already
		f, forPeople = format{mode: "list"}, false
	}
	if len(names) == 0 {
		if forPeople && kind == session.ChangesRows {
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

// describe asks the session what kind of statement this is. Only what is shown on a terminal
// depends on that, so a script that runs without one is spared the call.
func (s *shell) describe(ctx context.Context, statement string) session.Kind {
	if !s.out.terminal && !isTerminal(s.stderr) {
		return session.Other
	}
	prepared, err := session.Of(s.conn).Prepare(ctx, statement)
	if err != nil {
		return session.Other // running it will report the error
	}
	return prepared.Describe()
}

func (s *shell) query(ctx context.Context, statement string, kind session.Kind) (*sett.Rows, error) {
	if kind == session.BuildsIndex && isTerminal(s.stderr) {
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
