package compat

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	mattnsqlite "github.com/mattn/go-sqlite3"
	moderncsqlite "modernc.org/sqlite"

	"github.com/settdb/sett/sqlite3"
	"github.com/settdb/sett/sqlite3/sqlite"
)

// A hookedConn is what mattn's SQLiteConn and its stand-in have in common.
type hookedConn interface {
	RegisterFunc(name string, impl any, pure bool) error
	RegisterAggregator(name string, impl any, pure bool) error
	RegisterCollation(name string, compare func(a, b string) int) error
	Exec(query string, args []driver.Value) (driver.Result, error)
	AutoCommit() bool
	GetFilename(schema string) string
}

var registeredDrivers int

// useDriver makes the trial open its databases with d.
func (t *trial) useDriver(d driver.Driver) {
	registeredDrivers++
	t.driver = fmt.Sprint("hooked", registeredDrivers)
	sql.Register(t.driver, d)
}

func (t *trial) useHook(hook func(hookedConn) error) {
	if t.driver == mattn {
		t.useDriver(&mattnsqlite.SQLiteDriver{ConnectHook: func(c *mattnsqlite.SQLiteConn) error { return hook(c) }})
	} else {
		t.useDriver(&sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error { return hook(c) }})
	}
}

// seeValues notes the value of each query, or its error.
func (t *trial) seeValues(db *sql.DB, queries ...string) {
	for _, query := range queries {
		var v any
		err := db.QueryRow(query).Scan(&v)
		t.see(query, fmt.Sprintf("%#v", v), codesOf(err), err)
	}
}

func TestTheRealDriversKeepTheirNames(t *testing.T) {
	for name, want := range map[string]driver.Driver{
		mattn: &mattnsqlite.SQLiteDriver{}, modernc: &moderncsqlite.Driver{}, standIn(mattn): &sqlite3.SQLiteDriver{}, standIn(modernc): &sqlite.Driver{},
	} {
		if got := (&trial{T: t, driver: name}).open(":memory:").Driver(); fmt.Sprintf("%T", got) != fmt.Sprintf("%T", want) {
			t.Errorf("%s is a %T", name, got)
		}
	}
}

func TestAHookPreparesEachConnection(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		var refusal error
		t.useHook(func(c hookedConn) error {
			_, err := c.Exec("PRAGMA foreign_keys = ON; CREATE TEMP TABLE mine (x); INSERT INTO mine VALUES (?)", []driver.Value{int64(7)})
			t.see("hook", c.AutoCommit(), c.GetFilename("") == t.path, c.GetFilename("temp"), c.GetFilename("other"))
			return cmp.Or(err, refusal)
		})
		db := t.open(t.path)
		first := t.conn(db)
		t.seeValues(db, "PRAGMA foreign_keys", "SELECT sum(x) FROM mine")
		_, err := first.ExecContext(t.Context(), "BEGIN")
		t.check(err)
		t.check(first.Raw(func(raw any) error {
			t.see("raw", raw.(hookedConn).AutoCommit())
			return raw.(hookedConn).RegisterFunc("only_here", func() int { return 1 }, true)
		}))
		_, err = first.ExecContext(t.Context(), "SELECT only_here()")
		t.check(err)
		t.seeValues(db, "SELECT only_here()")
		refusal = errors.New("no more")
		t.see("refused", t.open(t.path).Ping())
	})
}

func TestRegisterFunc(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		t.useHook(func(c hookedConn) error {
			for name, f := range map[string]any{
				"regexp": regexp.MatchString, "root": math.Sqrt, "biggest": func() uint64 { return math.MaxUint64 },
				"show": func(args ...any) string { return fmt.Sprintf("%#v", args) }, "same": func(v any) any { return v },
				"narrow": func(n int8, d time.Duration, on bool) string { return fmt.Sprint(n, d, on) }, "bytes": func(b []byte) []byte { return b },
				"fail": func(text string) (int, error) { return 0, errors.New(text) }, "nothing_at_all": func() error { return nil },
				"lower": strings.ToLower,
			} {
				t.check(c.RegisterFunc(name, f, true))
			}
			for _, bad := range []any{7, func() {}, func(chan int) int { return 0 }, func() (int, int) { return 0, 0 }, func() []int { return nil }} {
				t.see("refused", c.RegisterFunc("bad", bad, true) != nil)
			}
			return errors.Join(c.RegisterFunc("arity", func(int) int { return 1 }, true), c.RegisterFunc("arity", func(int, int) int { return 2 }, true))
		})
		db := t.open(":memory:")
		t.exec(db, "CREATE TABLE t (x); CREATE INDEX i ON t (root(x)); INSERT INTO t VALUES (4.0), (9.0)")
		t.seeValues(db, "SELECT 'abc' REGEXP 'b.$'", "SELECT NULL REGEXP 'a'", "SELECT x FROM t WHERE root(x) = 3", "SELECT root(4)", "SELECT biggest()",
			"SELECT show(1, 1.5, 'a', x'00', NULL)", "SELECT show()", "SELECT same(NULL)", "SELECT same('a')", "SELECT narrow(300, 1000, 2)", "SELECT narrow('1', 1, 1)",
			"SELECT bytes('a')", "SELECT bytes('')", "SELECT fail('it broke')", "SELECT nothing_at_all()", "SELECT lower('ÄB')", "SELECT arity(0) || arity(0, 0)")
	})
}

// A joiner is an aggregate that keeps its arguments.
type joiner struct{ words []string }

func (j *joiner) Step(word string) error {
	if j.words = append(j.words, word); word == "stop" {
		return errors.New("stopped")
	}
	return nil
}

func (j *joiner) Done() string { return strings.Join(j.words, "+") }

func byLength(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

const wordTable = "CREATE TABLE t (g, w TEXT); INSERT INTO t VALUES (1, 'ccc'), (1, 'dd'), (2, 'aaaa'), (3, 'stop')"

func TestRegisterAggregatorAndCollation(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		t.useHook(func(c hookedConn) error {
			for _, bad := range []any{7, func() joiner { return joiner{} }, func(int) *joiner { return nil }, func() *int { return nil }} {
				t.see("refused", c.RegisterAggregator("bad", bad, true) != nil)
			}
			return errors.Join(c.RegisterAggregator("joined", func() *joiner { return &joiner{} }, true), c.RegisterCollation("by_length", byLength))
		})
		db := t.open(":memory:")
		t.exec(db, wordTable)
		t.seeRows(db, "SELECT g, joined(w) FROM t WHERE g < 3 GROUP BY g")
		t.seeRows(db, "SELECT w FROM t ORDER BY w COLLATE by_length")
		t.seeValues(db, "SELECT joined(w) FROM t WHERE 0", "SELECT joined(w) FROM t", "SELECT joined(g) FROM t", "SELECT 'b' < 'aa' COLLATE by_length")
	})
}

// A totalLength is a window function for modernc's driver or its stand-in, whose context is a C.
type totalLength[C any] struct{ n int64 }

func (l *totalLength[C]) Step(_ *C, args []driver.Value) error {
	l.n += int64(len(args[0].(string)))
	return nil
}

func (l *totalLength[C]) WindowInverse(_ *C, args []driver.Value) error {
	l.n -= int64(len(args[0].(string)))
	return nil
}

func (l *totalLength[C]) WindowValue(*C) (driver.Value, error) { return l.n, nil }
func (*totalLength[C]) Final(*C)                               { unfinished-- }

// unfinished counts the totalLengths whose Final has not been called.
var unfinished int

func newTotalLength[C any]() *totalLength[C] {
	unfinished++
	return &totalLength[C]{}
}

func describe[C any](_ *C, args []driver.Value) (driver.Value, error) {
	if len(args) == 0 {
		return nil, errors.New("nothing to describe")
	}
	return fmt.Sprintf("%#v", args), nil
}

func TestModerncsRegistrations(t *testing.T) {
	standsIn(t, modernc, func(t *trial) {
		hook := func(c driver.ExecerContext) error {
			_, err := c.ExecContext(t.Context(), wordTable, nil)
			return err
		}
		if t.driver == modernc {
			d := &moderncsqlite.Driver{}
			d.RegisterConnectionHook(func(c moderncsqlite.ExecQuerierContext, _ string) error { return hook(c) })
			t.check(errors.Join(d.RegisterScalarFunction("describe", -1, describe), d.RegisterCollationUtf8("by_length", byLength),
				d.RegisterFunction("total_length", &moderncsqlite.FunctionImpl{NArgs: 1, MakeAggregate: func(moderncsqlite.FunctionContext) (moderncsqlite.AggregateFunction, error) {
					return newTotalLength[moderncsqlite.FunctionContext](), nil
				}})))
			t.see("again", d.RegisterDeterministicScalarFunction("describe", 1, describe))
			t.useDriver(d)
		} else {
			d := &sqlite.Driver{}
			d.RegisterConnectionHook(func(c sqlite.ExecQuerierContext, _ string) error { return hook(c) })
			t.check(errors.Join(d.RegisterScalarFunction("describe", -1, describe), d.RegisterCollationUtf8("by_length", byLength),
				d.RegisterFunction("total_length", &sqlite.FunctionImpl{NArgs: 1, MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) {
					return newTotalLength[sqlite.FunctionContext](), nil
				}})))
			t.see("again", d.RegisterDeterministicScalarFunction("describe", 1, describe))
			t.useDriver(d)
		}
		db := t.open(":memory:")
		t.seeValues(db, "SELECT describe(1, 1.5, 'a', x'00', NULL)", "SELECT describe()", "SELECT total_length(w) FROM t", "SELECT total_length(w) FROM t WHERE 0")
		t.seeRows(db, "SELECT w, total_length(w) OVER (ORDER BY w COLLATE by_length ROWS 1 PRECEDING) FROM t ORDER BY 1")
		t.see("unfinished", unfinished)
	})
}

// A migration tool lacks the functions of the program whose database it changes.
func TestATableIsAlteredWithoutItsFunctions(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		tool := t.open(t.path)
		t.useHook(func(c hookedConn) error { return c.RegisterFunc("twice", func(n int64) int64 { return 2 * n }, true) })
		program := t.open(t.path)
		t.exec(program, `CREATE TABLE t (a CHECK (twice(a) < 99), b DEFAULT (twice(4)), g AS (twice(a)) STORED, spare);
			CREATE INDEX doubled ON t (twice(a));
			CREATE TABLE log (n);
			CREATE VIEW v AS SELECT twice(a) AS d FROM t;
			CREATE TRIGGER logs AFTER INSERT ON t BEGIN INSERT INTO log VALUES (twice(new.a)); END;
			INSERT INTO t (a) VALUES (1)`)
		t.exec(tool, "ALTER TABLE log RENAME TO journal; ALTER TABLE t ADD c; ALTER TABLE t RENAME a TO n; ALTER TABLE t RENAME TO u")
		_, err := tool.Exec("ALTER TABLE journal ADD x CHECK (twice(x) > 0)")
		t.see("a new call", codesOf(err))
		t.exec(program, "INSERT INTO u (n) VALUES (2)")
		for _, query := range []string{"SELECT * FROM u WHERE twice(n) = 4", "SELECT * FROM v ORDER BY d", "SELECT * FROM journal", "PRAGMA integrity_check"} {
			t.seeRows(program, query)
		}
	})
}
