package repl

import (
	"context"
	"slices"

	"github.com/settdb/sett"
)

func (s *shell) listTables(ctx context.Context, args []string) error {
	return s.listNames(ctx, `type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name LIKE ?1 ESCAPE '\'`, args)
}

func (s *shell) listIndexes(ctx context.Context, args []string) error {
	return s.listNames(ctx, `type = 'index' AND tbl_name LIKE ?1 ESCAPE '\'`, args)
}

func (s *shell) showSchema(ctx context.Context, args []string) error {
	const condition = `sql IS NOT NULL AND (tbl_name LIKE ?1 ESCAPE '\' OR name LIKE ?1 ESCAPE '\')`
	for _, schema := range []string{"sqlite_schema", "sqlite_temp_schema"} {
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
