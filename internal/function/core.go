package function

import (
	"errors"
	"math"
	"math/rand/v2"

	"github.com/settdb/sett/internal/value"
)

// DialectVersion is the version of SQLite whose results Sett gives.
const DialectVersion = "3.54.1"

func coreScalars() []entry[Scalar] {
	return []entry[Scalar]{
		pure("typeof", 1, 1, typeOf),
		pure("likely", 1, 1, firstArgument),
		pure("unlikely", 1, 1, firstArgument),
		pure("likelihood", 2, 2, likelihood),
		scalar("nullif", 2, 2, Immutable, nullIf),
		scalar("min", 2, many, Immutable, pick(func(order int) bool { return order <= 0 })),
		scalar("max", 2, many, Immutable, pick(func(order int) bool { return order > 0 })),
		scalar("random", 0, 0, Volatile, random),
		counter("last_insert_rowid", func(env *Env) int64 { return env.LastInsertID }),
		counter("changes", func(env *Env) int64 { return env.Changes }),
		counter("total_changes", func(env *Env) int64 { return env.TotalChanges }),
		constant("sqlite_version", value.Text(DialectVersion)),
	}
}

func typeOf(args []value.Value) (value.Value, error) {
	return value.Text(args[0].Kind().String()), nil
}

func firstArgument(args []value.Value) (value.Value, error) { return args[0], nil }

func likelihood(args []value.Value) (value.Value, error) {
	if p := args[1]; p.Kind() != value.KindReal || p.Real() < 0 || p.Real() > 1 {
		return value.Null, errors.New("second argument to likelihood() must be a constant between 0.0 and 1.0")
	}
	return args[0], nil
}

func nullIf(env *Env, args []value.Value) (value.Value, error) {
	if value.Compare(args[0], args[1], env.Collation) == 0 {
		return value.Null, nil
	}
	return args[0], nil
}

// pick returns min or max, by whether a later argument's order beats the best so far.
func pick(beats func(order int) bool) func(*Env, []value.Value) (value.Value, error) {
	return func(env *Env, args []value.Value) (value.Value, error) {
		best := args[0]
		for _, v := range args {
			if v.IsNull() {
				return value.Null, nil
			}
			if beats(value.Compare(v, best, env.Collation)) {
				best = v
			}
		}
		return best, nil
	}
}

// random leaves out the one integer that abs() refuses.
func random(*Env, []value.Value) (value.Value, error) {
	return value.Int(max(int64(rand.Uint64()), -math.MaxInt64)), nil
}

func counter(name string, read func(*Env) int64) entry[Scalar] {
	e := scalar(name, 0, 0, PerStatement, func(env *Env, _ []value.Value) (value.Value, error) {
		return value.Int(read(env)), nil
	})
	e.function.InOrder = true
	return e
}
