package redis

import (
	"math"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
)

// Function returns one of the scalar functions that only commands can call, or nil.
func Function(name string) *function.Scalar {
	switch name {
	case "zincr":
		return &function.Scalar{Name: name, Call: increment}
	case "zdeadline":
		return &function.Scalar{Name: name, Call: deadline}
	case "zfound":
		return &function.Scalar{Name: name, Call: requireFound}
	case "zdiffer":
		return &function.Scalar{Name: name, Call: requireDifferent}
	case "zmatch":
		return &function.Scalar{Name: name, Call: func(_ *function.Env, args []value.Value) (value.Value, error) {
			matched, err := matches(args[0].Text(), args[1].Text())
			return value.Bool(matched), err
		}}
	}
	return nil
}

func increment(_ *function.Env, args []value.Value) (value.Value, error) {
	const notANumber = "resulting score is not a number (NaN)"
	sum := args[0].Real() + args[1].Real()
	if math.IsNaN(sum) {
		return value.Null, Refuse(notANumber, notANumber)
	}
	return value.Real(sum), nil
}

// deadline adds milliseconds to a time that is not negative.
func deadline(_ *function.Env, args []value.Value) (value.Value, error) {
	if args[1].Int() > math.MaxInt64-args[0].Int() {
		return refuse(invalidExpireTime, args[1])
	}
	return value.Int(args[0].Int() + args[1].Int()), nil
}

// requireFound takes whether a key exists, and the key.
func requireFound(_ *function.Env, args []value.Value) (value.Value, error) {
	if !args[0].Truth() {
		return refuse("no such key", args[1])
	}
	return args[0], nil
}

func requireDifferent(_ *function.Env, args []value.Value) (value.Value, error) {
	if args[0].Text() == args[1].Text() {
		return refuse("source and destination objects are the same", args[0])
	}
	return value.Bool(true), nil
}

// Aggregate returns SUM, MIN or MAX as Redis folds weighted scores, where NULL stands for NaN.
// SQL's own sum corrects its rounding, and so differs in the last bit.
func Aggregate(name string) *function.Aggregate {
	return &function.Aggregate{Name: "z" + value.Lower(name), New: func(value.Collation) function.Accumulator { return &fold{op: name} }}
}

type fold struct {
	op      string
	started bool
	score   float64
}

func (f *fold) Step(args []value.Value) error {
	next := args[0].Real()
	if args[0].IsNull() {
		next = math.NaN()
	}
	switch {
	case !f.started, f.op == "MIN" && next < f.score, f.op == "MAX" && next > f.score:
		f.score = next
	case f.op == "SUM":
		f.score += next
	}
	if f.started = true; math.IsNaN(f.score) {
		f.score = 0
	}
	return nil
}

func (f *fold) Result() (value.Value, error) { return value.Real(f.score), nil }
