package repl

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/dsn"
)

// isURL tells an archive from a backup's file. A scheme has two letters or more, unlike a drive on Windows.
var isURL = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`).MatchString

// restoreArchive takes URL DIR [TIME [HISTORY]].
func (s *shell) restoreArchive(ctx context.Context, args []string) (err error) {
	from, database := sett.ArchiveSource{URL: args[0]}, args[1]
	if len(args) > 2 && args[2] != "latest" {
		// The zero time would stand for the latest commit.
		if from.At, err = time.Parse(time.RFC3339, args[2]); err != nil || from.At.IsZero() {
			return fmt.Errorf("expected latest or a time with its zone, such as 2026-03-01T14:30:00Z, not %q", args[2])
		}
	}
	if len(args) > 3 {
		if from.History, err = strconv.Atoi(args[3]); err != nil || from.History < 1 {
			return fmt.Errorf("expected a history's number, from .archive list, not %q", args[3])
		}
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	bar := s.startProgress("Restoring the archive", 0)
	from.Progress = bar.set
	until, err := sett.RestoreArchive(ctx, dataSourceName(database, false), from)
	if bar.Close(); err != nil {
		return withKeyHint(err, database)
	}
	return s.out.writeLine("Restored to the commit of " + moment(until))
}

// showArchive takes list|verify URL [KEY_FILE]. After damage it still prints the spans.
func (s *shell) showArchive(ctx context.Context, args []string) (err error) {
	verb, url := args[0], args[1]
	if verb != "list" && verb != "verify" {
		return errUsage
	}
	var key []byte
	if len(args) > 2 {
		if key, err = dsn.ReadKey(args[2]); err != nil {
			return err
		}
	}
	a, err := archive.Open(url, key)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	ctx, stop := untilSignal(ctx)
	defer stop()
	var spans []archive.Span
	if verb == "list" {
		spans, err = a.Spans(ctx)
	} else {
		bar := s.startProgress("Verifying the archive", 0)
		spans, err = a.Verify(ctx, func(p archive.Progress) { bar.set(p.Done, p.Total) })
		bar.Close()
	}
	switch {
	case errors.Is(err, sett.ErrKey) && key == nil:
		return fmt.Errorf("%w; name the key's file after the URL", err)
	case len(spans) == 0 && err == nil:
		return archive.ErrEmpty
	case len(spans) == 0:
		return err
	}
	return errors.Join(s.printSpans(spans), err)
}

func (s *shell) printSpans(spans []archive.Span) error {
	var rows [][]any
	for _, span := range spans {
		var parent, reason any
		if span.Parent != 0 {
			parent, reason = int64(span.Parent), span.Reason
		}
		rows = append(rows, []any{int64(span.History), moment(span.From), moment(span.To), parent, momentOrNull(span.ForkedAt), reason})
	}
	return s.printRows([]string{"history", "from", "to", "parent", "forked_at", "reason"}, rows)
}

// moment keeps every digit, so that .restore takes the text for just that moment.
func moment(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000000Z") }

func momentOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return moment(t)
}

// withKeyHint says how to give a restore the key that it lacks.
func withKeyHint(err error, database string) error {
	if errors.Is(err, sett.ErrKey) && !strings.Contains(database, "key_file=") {
		return fmt.Errorf("%w; give DIR as %s", err, asWord(withOption(dataSourceName(database, false), "key_file=PATH")))
	}
	return err
}
