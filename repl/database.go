package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/session"
)

// connect lets go of the present database only once the new one is open.
func (s *shell) connect(database string, readOnly bool) error {
	db, err := sett.Open(dataSourceName(database, readOnly), sett.WithLogger(slog.New(dropWarnings{s.stderr})), session.AsShell(false).(sett.Option))
	if err != nil {
		return err
	}
	err = s.disconnect()
	s.db, s.conn = db, db.Conn()
	return err
}

// sayIfAttached tells a person that the statements will run in another process, beside that one's own.
func (s *shell) sayIfAttached() {
	if owner := session.Of(s.conn).Status().Owner; owner != 0 && isTerminal(s.options.Stdin) {
		fmt.Fprintf(s.stderr, "Attached to process %d, which has this database open.\n", owner)
	}
}

// Serve holds a database open, so that other processes can attach, until the context ends. If another
// program owns it, Serve attaches, and takes over when that ends. Errors of background work go to Stderr.
func Serve(ctx context.Context, opts Options) error {
	logger := slog.New(slog.NewTextHandler(opts.Stderr, nil))
	db, err := sett.Open(dataSourceName(opts.Database, opts.ReadOnly), sett.WithLogger(logger), session.AsShell(true).(sett.Option))
	if err != nil {
		return shownError{err, opts.Stderr}
	}
	conn := db.Conn()
	if owner := session.Of(conn).Status().Owner; owner != 0 {
		fmt.Fprintf(opts.Stderr, "Attached to process %d, and ready to take over.\n", owner)
	} else {
		fmt.Fprintf(opts.Stderr, "Serving as process %d.\n", os.Getpid())
	}
	<-ctx.Done()
	return errors.Join(conn.Close(), db.Close())
}

func (s *shell) disconnect() error {
	if s.db == nil {
		return nil
	}
	return errors.Join(s.conn.Close(), s.db.Close())
}

var hasOptions = regexp.MustCompile(`\?\w+=`)

// dataSourceName keeps a '?' in a folder's name from starting options, unless one follows.
func dataSourceName(database string, readOnly bool) string {
	dsn := cmp.Or(database, ":memory:")
	if dsn != ":memory:" && !strings.HasPrefix(dsn, "file:") && !hasOptions.MatchString(dsn) {
		dsn = "file:" + url.PathEscape(dsn)
	}
	if readOnly {
		return withOption(dsn, "mode=ro")
	}
	return dsn
}

func withOption(dsn, option string) string {
	if strings.Contains(dsn, "?") {
		return dsn + "&" + option
	}
	return dsn + "?" + option
}

func (s *shell) open(_ context.Context, args []string) error {
	args, readOnly := cutFlag(args, "readonly")
	database := strings.Join(args, "")
	if len(args) > 1 || strings.HasPrefix(database, "-") {
		return errUsage
	}
	if s.conn.InTransaction() {
		return errors.New("a transaction is open: COMMIT or ROLLBACK first")
	}
	if err := s.connect(database, readOnly || s.options.ReadOnly); err != nil {
		return err
	}
	s.sayIfAttached()
	return nil
}
