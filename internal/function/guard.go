package function

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/value"
)

// This file stands between the executor and a program's functions, aggregates and collations.
// Those never get borrowed text, and a panic in one fails only the statement.

// blame is deferred around a call of a program's code. It turns a panic into an error, and names the code in any error.
func blame(err *error, format, name string) {
	if recovered := recover(); recovered != nil {
		*err = fmt.Errorf("it panicked: %v", recovered)
	}
	if *err != nil {
		*err = fmt.Errorf(format+": %w", name, *err)
	}
}

const functionFormat = "function %s()"

func guardScalar(name string, f func(args []value.Value) (value.Value, error)) func(*Env, []value.Value) (value.Value, error) {
	return func(_ *Env, args []value.Value) (_ value.Value, err error) {
		defer blame(&err, functionFormat, name)
		return f(args)
	}
}

func guardComparer(name string, compare func(a, b string) int) Comparer {
	return func(a, b string) (_ int, err error) {
		defer blame(&err, "collation %s", name)
		return cmp.Compare(compare(strings.Clone(a), strings.Clone(b)), 0), nil
	}
}

type guardedAccumulator struct {
	name    string
	state   Accumulator
	failure error // of its start
}

type guardedSlider struct{ *guardedAccumulator }

func startGuarded(name string, start func() (Accumulator, error)) Accumulator {
	g := &guardedAccumulator{name: name}
	g.failure = g.call(func() (err error) {
		g.state, err = start()
		return err
	})
	if _, slides := g.state.(Slider); slides {
		return guardedSlider{g}
	}
	return g
}

func (g *guardedAccumulator) call(f func() error) (err error) {
	if g.failure != nil {
		return g.failure
	}
	defer blame(&err, functionFormat, g.name)
	return f()
}

func owned(args []value.Value) []value.Value {
	args = slices.Clone(args)
	value.CopyAll(args, nil)
	return args
}

func (g *guardedAccumulator) Step(args []value.Value) error {
	return g.call(func() error { return g.state.Step(owned(args)) })
}

func (g guardedSlider) Inverse(args []value.Value) error {
	return g.call(func() error { return g.state.(Slider).Inverse(owned(args)) })
}

func (g *guardedAccumulator) Result() (result value.Value, err error) {
	err = g.call(func() (err error) {
		result, err = g.state.Result()
		return err
	})
	return result, err
}

func (g *guardedAccumulator) Finish() {
	_ = g.call(func() error { // its result has been given by now, so a panic here spoils nothing
		Finish(g.state)
		return nil
	})
}
