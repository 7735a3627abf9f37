package systest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/effort"
)

var awkward = []any{
	nil, nil, 0, 1, -1, 2, 255, 256, -257, 1 << 53, 1<<53 + 1, math.MaxInt64, math.MinInt64,
	0.0, math.Copysign(0, -1), 1.0, 1.5, -1.5, float64(1 << 53), 0x1p63, 1e300, math.Inf(1), math.Inf(-1),
	"", " ", "a", "A", "a ", "ab", "aB", "a\x00", "a\x00b", "\x01", "\xff", "é", "1", "1.0", " 2", "a%",
	[]byte{}, []byte{0}, []byte("a"), []byte{0xff, 0xff},
}

// A workload makes random statements on t, whose column k tells its rows apart.
type workload struct {
	*rand.Rand
	args []any
	rows int
}

func pick[T any](w *workload, from ...T) T { return from[w.IntN(len(from))] }

func (w *workload) column() string { return pick(w, "i", "r", "s", "n", "b") }

// operand is a column, or now and then an expression that an index may have too.
func (w *workload) operand() string {
	return pick(w, w.column(), w.column(), w.column(), w.column(), pick(w, "lower(s)", "(i + 1)", "CAST(b AS TEXT)"))
}

// constantCondition is one that a partial index may have, or that may imply it.
func (w *workload) constantCondition() string {
	return pick(w, "i", "s") + pick(w, " IS NOT NULL", " > 0", " >= 0", " > 1", " < 2", " = 1", " IN (1, 2)", " = 'a'")
}

func (w *workload) value() string {
	w.args = append(w.args, pick(w, awkward...))
	return fmt.Sprint("?", len(w.args))
}

func (w *workload) condition() string {
	c := w.operand()
	switch w.IntN(13) {
	case 11, 12:
		return w.constantCondition() + " AND " + w.condition()
	case 0:
		return fmt.Sprintf("%s IN (%s, %s, %s)", c, w.value(), w.value(), w.value())
	case 1:
		return fmt.Sprintf("%s BETWEEN %s AND %s", c, w.value(), w.value())
	case 2:
		return fmt.Sprintf("(%s, %s) %s (%s, %s)", c, w.column(), pick(w, "<", "<=", ">", ">=", "="), w.value(), w.value())
	case 3:
		return fmt.Sprintf("(%s OR %s)", w.condition(), w.condition())
	case 4, 5:
		return fmt.Sprintf("%s = %s AND %s", c, w.value(), w.condition())
	case 6:
		return c + pick(w, " IS NULL", " IS NOT NULL", " LIKE 'a%'", " GLOB 'a*'")
	default:
		return fmt.Sprintf("%s %s %s%s", c, pick(w, "=", "<", "<=", ">", ">=", "IS", "<>"), w.value(), pick(w, "", "", "", " COLLATE NOCASE"))
	}
}

func (w *workload) order() string {
	direction := pick(w, "", " DESC")
	return fmt.Sprintf("%s%s%s, %s%s, k%s", w.operand(), direction, pick(w, "", "", " NULLS LAST"), w.column(), pick(w, direction, ""), direction)
}

func (w *workload) statement() string {
	w.args = nil
	switch w.IntN(20) {
	case 0, 1, 2, 3, 4, 5:
		w.rows++
		return fmt.Sprintf("INSERT %s INTO t VALUES (%d, %s, %s, %s, %s, %s, %d) RETURNING *", pick(w, "", "OR REPLACE", "OR IGNORE"),
			w.rows, w.value(), w.value(), w.value(), w.value(), w.value(), w.IntN(2000))
	case 6, 7:
		return fmt.Sprintf("UPDATE t SET %s = %s, u = u + %d WHERE %s ORDER BY %s LIMIT 9 RETURNING *",
			w.column(), pick(w, w.value(), w.column()), w.IntN(2), w.condition()+" AND ?1 IS ?1", w.order())
	case 8:
		return fmt.Sprintf("DELETE FROM t WHERE %s AND k %% 17 = %d", w.condition(), w.IntN(17))
	case 9:
		return pick(w, "BEGIN", "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s", "RELEASE s")
	case 10:
		return fmt.Sprintf("SELECT count(*), %s(%s) IS NULL FROM t WHERE %s", pick(w, "min", "max"), w.column(), w.condition())
	case 11:
		return fmt.Sprintf("SELECT count(*), min(k) FROM t WHERE %s GROUP BY %s", w.condition(), w.column())
	case 12, 13:
		return fmt.Sprintf("SELECT k, %s FROM t WHERE %s ORDER BY k", w.column(), w.condition())
	default:
		return fmt.Sprintf("SELECT %s FROM t WHERE %s ORDER BY %s LIMIT 20 OFFSET %d",
			pick(w, "*", w.column(), "k"), w.condition(), w.order(), pick(w, 0, 0, 3, 30))
	}
}

func (w *workload) indexes() (script string) {
	for i := range 6 {
		parts := make([]string, 1+w.IntN(3))
		for j := range parts {
			parts[j] = w.operand() + pick(w, "", "", "", " COLLATE NOCASE") + pick(w, "", " DESC")
		}
		script += fmt.Sprintf("DROP INDEX IF EXISTS x%d; CREATE INDEX x%[1]d ON t (%s) %s %s %s %s;", i, strings.Join(parts, ", "),
			pick(w, "", "RANKED"), pick(w, "", "INCLUDE (k, "+w.column()+")"), pick(w, "", "", "GLOBAL"), pick(w, "", "", "WHERE "+w.constantCondition()))
	}
	return script
}

func TestIndexesChangeNoResultOfARandomWorkload(t *testing.T) {
	steps := effort.Pick(400, 1000, 4000)
	const columns = "k INTEGER, i INTEGER, r REAL, s TEXT, n TEXT COLLATE NOCASE, b, u UNIQUE"
	for seed, layout := range []string{
		")", ", PRIMARY KEY (k))", ", PRIMARY KEY (n DESC, k))", ", PRIMARY KEY (b, r, k))", ", PRIMARY KEY (k)) HEAP",
		", PRIMARY KEY (k)) PARTITION BY HASH (k) PARTITIONS 3",
		", PRIMARY KEY (n DESC, b, k)) PARTITION BY HASH (b, n) PARTITIONS 5",
		", PRIMARY KEY (k, r)) HEAP PARTITION BY HASH (r) PARTITIONS 2",
	} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			w := &workload{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}
			indexed, plain := openConn(t, openDB(t, ":memory:")), openConn(t, openDB(t, ":memory:?optimizer=off"))
			unpartitioned, _, _ := strings.Cut(layout, " PARTITION")
			exec(t, indexed, "CREATE TABLE t ("+columns+layout)
			exec(t, plain, "CREATE TABLE t ("+columns+unpartitioned)
			byIndex := 0
			for step := range steps {
				if step%200 == 0 {
					exec(t, indexed, w.indexes())
				}
				statement := w.statement()
				want, wantErr := tryQuery(t.Context(), plain, statement, w.args...)
				got, gotErr := tryQuery(t.Context(), indexed, statement, w.args...)
				if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || !slices.EqualFunc(got, want, sameBits) {
					t.Fatalf("step %d: %s %#v\nerrors %v and %v\n%s%s", step, statement, w.args, wantErr, gotErr,
						cmp.Diff(want, got), explain(t, indexed, statement, w.args...))
				}
				if strings.HasPrefix(statement, "SELECT") && len(got) > 0 && strings.Contains(explain(t, indexed, statement, w.args...), "Index") {
					byIndex++
				}
				if step%100 == 99 {
					wantRows(t, indexed, "PRAGMA integrity_check", []any{"ok"})
				}
			}
			if byIndex < steps/20 {
				t.Errorf("only %d queries found rows through an index", byIndex)
			}
		})
	}
}

// sameBits tells 0.0 from -0.0, and 1 from 1.0.
func sameBits(a, b []any) bool {
	return slices.EqualFunc(a, b, func(x, y any) bool { return fmt.Sprintf("%T %#[1]v", x) == fmt.Sprintf("%T %#[1]v", y) })
}
