package repl

import (
	"context"
	"slices"
	"strings"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/sqltext"
)

// Change feeds and zsets are shown only when they are asked for by name, so that a listing of everything has what sqlite3's would.
const byName = `instr(?1, '%') = 0`

func (s *shell) listTables(ctx context.Context, args []string) error {
	if len(args) > 0 && strings.EqualFold(args[0], "zsets") {
		if err := s.out.writeLine("zsets"); err != nil {
			return err
		}
	}
	const listed = `(type IN ('table', 'view') OR type = 'changefeed' AND ` + byName + `)`
	return s.listNames(ctx, listed+` AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name LIKE ?1 ESCAPE '\'`, args)
}

// setsSchema is a query that stands for the rows which sqlite_schema would have for zsets.
const setsSchema = `(SELECT 'zsets' name, 'zsets' tbl_name, '` + sqltext.SetsTable + `' sql WHERE ` + byName +
	` UNION ALL SELECT 'zsets_by_score', 'zsets', '` + sqltext.SetsIndex + `' WHERE ` + byName + `)`

func (s *shell) listIndexes(ctx context.Context, args []string) error {
	return s.listNames(ctx, `type = 'index' AND tbl_name LIKE ?1 ESCAPE '\'`, args)
}

func (s *shell) showSchema(ctx context.Context, args []string) error {
	const condition = `sql IS NOT NULL AND (tbl_name LIKE ?1 ESCAPE '\' OR name LIKE ?1 ESCAPE '\')`
	for _, schema := range []string{setsSchema, "sqlite_schema", "sqlite_temp_schema"} {
		statements, err := s.readSchema(ctx, "SELECT sql || ';' FROM "+schema+" WHERE "+condition, args)
		if err != nil {
			return err
		}
		if err := s.out.writeLines(statements); err != nil {
			return err
		}
	}
	return nil
}

func (s *shell) listNames(ctx context.Context, condition string, args []string) error {
	stored, err := s.readSchema(ctx, "SELECT name FROM sqlite_schema WHERE "+condition, args)
	if err != nil {
		return err
	}
	temporary, err := s.readSchema(ctx, "SELECT 'temp.' || name FROM sqlite_temp_schema WHERE "+condition, args)
	if err != nil {
		return err
	}
	names := slices.Concat(stored, temporary)
	slices.Sort(names)
	return s.out.writeLines(names)
}

// readSchema runs a query of one column, whose parameter is a command's optional pattern.
func (s *shell) readSchema(ctx context.Context, query string, args []string) ([]string, error) {
	pattern := "%"
	if len(args) > 0 {
		pattern = args[0]
	}
	return queryTexts(ctx, s.conn, query, pattern)
}

func queryTexts(ctx context.Context, conn *sett.Conn, query string, args ...any) ([]string, error) {
	rows, err := conn.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	var texts []string
	for row, err := range rows.All() {
		if err != nil {
			return nil, err
		}
		var text string
		if err := row.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}
