package systest

import (
	"context"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

// repository is the path from these tests to the top of the module.
const repository = "../.."

// A runner is a DB, a Conn or a Tx.
type runner interface {
	Exec(ctx context.Context, script string, args ...any) (sett.Result, error)
	Query(ctx context.Context, statement string, args ...any) (*sett.Rows, error)
}

func openDB(t testing.TB, dsn string) *sett.DB {
	t.Helper()
	db, err := ownertest.Open(t, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

func openConn(t testing.TB, db *sett.DB) *sett.Conn {
	t.Helper()
	conn := db.Conn()
	t.Cleanup(func() { conn.Close() })
	return conn
}

func exec(t testing.TB, r runner, script string, args ...any) sett.Result {
	t.Helper()
	result, err := r.Exec(t.Context(), script, args...)
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return result
}

func tryQuery(ctx context.Context, r runner, statement string, args ...any) (all [][]any, err error) {
	rows, err := r.Query(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	for row, err := range rows.All() {
		if err != nil {
			return nil, err
		}
		all = append(all, row.Values())
	}
	return all, nil
}

func query(t testing.TB, r runner, statement string, args ...any) [][]any {
	t.Helper()
	all, err := tryQuery(t.Context(), r, statement, args...)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	return all
}

// wantRows compares a result with rows in which an int stands for an int64.
func wantRows(t testing.TB, r runner, statement string, want ...[]any) {
	t.Helper()
	for _, row := range want {
		for i, v := range row {
			if n, ok := v.(int); ok {
				row[i] = int64(n)
			}
		}
	}
	// Diff alone would do, but it takes many seconds to find two long blobs equal.
	if got := query(t, r, statement); !reflect.DeepEqual(want, got) {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", statement, diff)
		}
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func explain(t testing.TB, r runner, statement string, args ...any) string {
	t.Helper()
	var plan strings.Builder
	for _, row := range query(t, r, "EXPLAIN "+statement, args...) {
		plan.WriteString(row[0].(string) + "\n")
	}
	return plan.String()
}

var keysReadFigure = regexp.MustCompile(`keys read=(\d+)`)

// keysRead runs a statement and returns how many keys it read.
func keysRead(t testing.TB, r runner, statement string, args ...any) int {
	t.Helper()
	keys, err := strconv.Atoi(keysReadFigure.FindStringSubmatch(explain(t, r, "ANALYZE "+statement, args...))[1])
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
