package sqlite3

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/sqldriver"
	"github.com/settdb/sett/internal/value"
)

// RegisterAggregator gives this connection's SQL an aggregate function. For each group it calls impl, which takes
// nothing and returns a pointer or an interface. That has a method Step, which gets each row's arguments, and a method
// Done, which returns the result. Values are converted as for RegisterFunc, and all three may also return an error.
// Whether it is pure makes no difference.
func (c *SQLiteConn) RegisterAggregator(name string, impl any, _ bool) error {
	start := reflect.ValueOf(impl)
	step, err := stepOf(start)
	if err != nil {
		return fmt.Errorf("cannot register %s: %w", name, err)
	}
	sqldriver.SessionOf(c.conn).Register(func(set *function.Set) {
		const windowed = false // since Done may use up the state
		set.AddAggregate(name, govalue.RequiredParameters(step), step.IsVariadic(), windowed, func() (function.Accumulator, error) { return newAggregator(start) })
	})
	return nil
}

// stepOf checks an aggregator's constructor, and returns the type of its Step without the receiver.
func stepOf(start reflect.Value) (reflect.Type, error) {
	if start.Kind() != reflect.Func || start.IsNil() {
		return nil, errors.New("its constructor is not a function")
	}
	t := start.Type()
	if n := t.NumOut(); t.NumIn() > 0 || n == 0 || n > 2 || n == 2 && !t.Out(1).Implements(govalue.ErrorType) {
		return nil, fmt.Errorf("a %s does not take nothing and return an aggregator, or one and an error", t)
	}
	step, done := govalue.MethodOf(t.Out(0), "Step"), govalue.MethodOf(t.Out(0), "Done")
	switch {
	case step == nil || done == nil || t.Out(0).Kind() != reflect.Pointer && t.Out(0).Kind() != reflect.Interface:
		return nil, fmt.Errorf("a %s is no pointer or interface with the methods Step and Done", t.Out(0))
	case step.NumOut() > 1 || step.NumOut() == 1 && step.Out(0) != govalue.ErrorType:
		return nil, errors.New("its Step may return only an error")
	case done.NumIn() > 0:
		return nil, errors.New("its Done may take no arguments")
	}
	return step, errors.Join(checkParameters(step), checkResults(done))
}

// An aggregator holds the methods of the program's state for one group.
type aggregator struct{ step, done reflect.Value }

func newAggregator(start reflect.Value) (function.Accumulator, error) {
	out, err := call(start, nil)
	if err != nil {
		return nil, err
	} else if out[0].IsNil() {
		return nil, errors.New("its constructor returned nil")
	}
	return aggregator{out[0].MethodByName("Step"), out[0].MethodByName("Done")}, nil
}

func (a aggregator) Step(args []value.Value) error {
	_, err := call(a.step, args)
	return err
}

func (a aggregator) Result() (value.Value, error) { return resultOf(call(a.done, nil)) }
