package repl

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"regexp"
	"strings"

	"github.com/settdb/sett"
)

// connect lets go of the present database only once the new one is open.
func (s *shell) connect(database string, readOnly bool) error {
	db, err := sett.Open(dataSourceName(database, readOnly), sett.WithLogger(slog.New(dropWarnings{s.stderr})))
	if err != nil {
		return err
	}
	err = s.disconnect()
	s.db, s.conn = db, db.Conn()
	return err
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
	return s.connect(database, readOnly || s.options.ReadOnly)
}
